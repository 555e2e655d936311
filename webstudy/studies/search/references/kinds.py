"""The kinds of work that a reference manager tells apart."""

import re
from typing import NamedTuple

from webstudy.items import Hit
from webstudy.studies.search.works import arxiv_id


class ReferenceKind(NamedTuple):
    """A kind of work in both formats, and the fields that BibTeX has for its venue and issuer."""

    bibtex: str
    ris: str
    venue_field: str = "howpublished"
    publisher_field: str = "publisher"


_ARTICLE = ReferenceKind("article", "JOUR", "journal")
_CONFERENCE_PAPER = ReferenceKind("inproceedings", "CONF", "booktitle")
_CHAPTER = ReferenceKind("incollection", "CHAP", "booktitle")
_BOOK = ReferenceKind("book", "BOOK", "series")
_PREPRINT = ReferenceKind("misc", "UNPB")
_OTHER = ReferenceKind("misc", "GEN")
_WEB_PAGE = ReferenceKind("misc", "ELEC")
_BY_TYPE = {
    **dict.fromkeys(("journal-article", "article-journal", "article"), _ARTICLE),
    **dict.fromkeys(("proceedings-article", "paper-conference"), _CONFERENCE_PAPER),
    **dict.fromkeys(("book-chapter", "book-section", "book-part", "chapter"), _CHAPTER),
    **dict.fromkeys(("book", "monograph", "edited-book", "reference-book", "book-set"), _BOOK),
    **dict.fromkeys(
        ("dissertation", "thesis"), ReferenceKind("phdthesis", "THES", "series", "school")
    ),
    **dict.fromkeys(("journal", "journal-issue", "component", "peer-review", "other"), _OTHER),
    "proceedings": ReferenceKind("proceedings", "BOOK", "series"),
    "reference-entry": ReferenceKind("incollection", "ENCYC", "booktitle"),
    "report": ReferenceKind("techreport", "RPRT", "series", "institution"),
    "dataset": ReferenceKind("misc", "DATA"),
    "standard": ReferenceKind("misc", "STAND"),
    "posted-content": _PREPRINT,
}
_MEETING = re.compile(r"\b(?:conference|workshops?|symposium)\b", re.IGNORECASE)


def kind_of(work: Hit) -> ReferenceKind:
    """Returns the kind that an engine has named, or else the one that the venue suggests."""
    if work.type.lower() in _BY_TYPE:
        return _BY_TYPE[work.type.lower()]
    if work.venue:  # which a preprint has once it is published
        return _CONFERENCE_PAPER if _MEETING.search(work.venue) else _ARTICLE
    if work.type == "preprint" or arxiv_id(work):
        return _PREPRINT
    return _OTHER if work.doi else _WEB_PAGE


def abstract_of(work: Hit) -> str:
    """Returns the snippet of a paper. A web page's snippet is only an excerpt near the query."""
    return work.snippet if work.authors or work.doi else ""
