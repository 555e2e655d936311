"""Writes records of a RIS file, and finds those that a file has already.

Some readers of RIS split an organisation's name, in spite of the comma at its end.
"""

import re

from webstudy.items import Author, Hit
from webstudy.studies.search.references.kinds import abstract_of, kind_of
from webstudy.studies.search.works import arxiv_id, doi_in

_IDENTIFYING_LINE = re.compile(r"^(UR|DO|AN)  - +(\S+)", re.MULTILINE)
_ARXIV = "arXiv:"


class Ris:
    """Writes the records of one file."""

    line_end = "\r\n"

    def __init__(self, earlier: str) -> None:
        """`earlier` is the text that the file has already."""
        self.earlier_works = list(map(_identifiers_in, re.split(r"(?m)^ER  -", earlier)))

    def lines(self, work: Hit) -> list[str]:
        """Returns the lines of a work's record."""
        paper = arxiv_id(work)
        page_range = re.fullmatch(r"(\w+)\s*[-–]+\s*(\w+)", work.pages)
        first_page, last_page = page_range.groups() if page_range else (work.pages, "")
        fields = [
            ("TY", kind_of(work).ris),
            *(("AU", _name(author)) for author in work.authors),
            ("TI", work.title),
            ("T2", work.venue),
            ("PY", str(work.year or "")),
            ("VL", work.volume),
            ("IS", work.issue),
            ("SP", first_page),
            ("EP", last_page),
            ("PB", work.publisher),
            ("DO", work.doi),
            ("AN", _ARXIV + paper if paper else ""),
            ("UR", work.url),
            ("AB", abstract_of(work)),
        ]
        return [*(f"{tag}  - {value}" for tag, value in fields if value), "ER  - "]


def _identifiers_in(record: str) -> tuple[str, str, str]:
    """Returns the URL, the DOI and the arXiv identifier of a record, where it has them."""
    fields = dict(reversed(_IDENTIFYING_LINE.findall(record)))
    paper = fields.get("AN", "").partition(_ARXIV)[2]
    return fields.get("UR", ""), doi_in(fields.get("DO", "")), paper


def _name(author: Author) -> str:
    """Writes `Family, Given, Suffix`. RIS cannot escape a comma, so those within a part go."""
    parts = (" ".join(part.replace(",", " ").split()) for part in author)
    name = ", ".join(filter(None, parts))
    # A comma at its end keeps EndNote from reading an organisation as given names and a family.
    return f"{name}," if " " in name and not author.given else name
