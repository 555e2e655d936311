"""The kinds of work that a reference manager tells apart."""

import re
from typing import NamedTuple

from webstudy.items import Hit
from webstudy.studies.search.works import arxiv_id


class Kind(NamedTuple):
    """A kind of work in both formats, and the fields that BibTeX has for its venue and issuer."""

    bibtex: str
    ris: str
    venue_field: str = "howpublished"
    publisher_field: str = "publisher"


_ARTICLE = Kind("article", "JOUR", "journal")
_CONFERENCE_PAPER = Kind("inproceedings", "CONF", "booktitle")
_CHAPTER = Kind("incollection", "CHAP", "booktitle")
_BOOK = Kind("book", "BOOK", "series")
_PREPRINT = Kind("misc", "UNPB")
_OTHER = Kind("misc", "GEN")
_WEB_PAGE = Kind("misc", "ELEC")
_BY_TYPE = {
    **dict.fromkeys(("journal-article", "article-journal", "article"), _ARTICLE),
    **dict.fromkeys(("proceedings-article", "paper-conference"), _CONFERENCE_PAPER),
    **dict.fromkeys(("book-chapter", "book-section", "book-part", "chapter"), _CHAPTER),
    **dict.fromkeys(("book", "monograph", "edited-book", "reference-book", "book-set"), _BOOK),
    **dict.fromkeys(("dissertation", "thesis"), Kind("phdthesis", "THES", "series", "school")),
    **dict.fromkeys(("journal", "journal-issue", "component", "peer-review", "other"), _OTHER),
    "proceedings": Kind("proceedings", "BOOK", "series"),
    "reference-entry": Kind("incollection", "ENCYC", "booktitle"),
    "report": Kind("techreport", "RPRT", "series", "institution"),
    "dataset": Kind("misc", "DATA"),
    "standard": Kind("misc", "STAND"),
    "posted-content": _PREPRINT,
}
_MEETING = re.compile(r"\b(?:conference|workshops?|symposium)\b", re.IGNORECASE)


def kind_of(work: Hit) -> Kind:
    """Gives the kind that an engine has named, or else the one that the venue suggests."""
    if work.type.lower() in _BY_TYPE:
        return _BY_TYPE[work.type.lower()]
    if work.venue:  # which a preprint has once it is published
        return _CONFERENCE_PAPER if _MEETING.search(work.venue) else _ARTICLE
    if work.type == "preprint" or arxiv_id(work):
        return _PREPRINT
    return _OTHER if work.doi else _WEB_PAGE


def abstract_of(work: Hit) -> str:
    """Gives the snippet of a paper. That of a web page is no abstract, but words near the query."""
    return work.snippet if work.authors or work.doi else ""
