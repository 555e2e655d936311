"""Wire files: a headline and a text, among lines of metadata that start with a period."""

import re
from collections import defaultdict
from itertools import pairwise

from webstudy.feeds.body import from_paragraphs
from webstudy.feeds.cleanup import plain
from webstudy.feeds.story import Story, Unreadable, date_of, headline_of, language_of
from webstudy.pages.urls import web_url

HEADER = re.compile(r"^[ \t]*\.begin[ \t]*\(header\)", re.IGNORECASE | re.MULTILINE)

# A letter must follow, or ".5 percent" and "...and" would be lost.
_METADATA = re.compile(r"\.([A-Za-z][\w-]*)[ \t]*[:=]?(.*)|\.[ \t]*")
_END = re.compile(r"^\.end\b.*\n", re.IGNORECASE | re.MULTILINE)
_WIDEST_WRAPPED = 100
_BROKEN_SENTENCE = re.compile(r"^.{45,}[\w,]\n\w", re.MULTILINE)
_CATEGORY_KEYS = ("category", "categories", "topic", "topics", "keywords")


def split(text: str) -> list[str]:
    """Cuts a file into its stories. Lines after a story's last `.end` belong to the next."""
    headers = [header.start() for header in HEADER.finditer(text)]
    cuts = [
        max((end.end() for end in _END.finditer(text, previous, header)), default=header)
        for previous, header in pairwise(headers)
    ]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def read(text: str) -> Story:
    """Reads one story, or raises `Unreadable` if it lacks its headline or its text."""
    sections, metadata = _parts(text)
    headline = plain(" ".join(sections.get("header", ())))
    if "text" not in sections or not headline:
        raise Unreadable("there is no headline between .begin (header) and .begin (text)")

    def value(*keys: str) -> str:
        return next((metadata[key][0] for key in keys if metadata[key]), "")

    body = from_paragraphs(map(plain, _paragraphs(sections["text"])))
    lists = (line for key in _CATEGORY_KEYS for line in metadata[key])
    return Story(
        headline=headline_of(headline, body),
        body=body,
        guid=value("id"),
        link=web_url(value("url", "link")) or "",
        byline=value("byline", "author"),
        supplier=value("source", "supplier"),
        language=language_of(value("language")),
        categories=tuple(name.strip() for line in lists for name in re.split("[,;]", line) if name),
        published=date_of(value("date")),
    )


def _parts(text: str) -> tuple[dict[str, list[str]], defaultdict[str, list[str]]]:
    sections: dict[str, list[str]] = {}
    metadata = defaultdict[str, list[str]](list)
    section: list[str] = []
    for line in text.split("\n"):
        is_indented_marker = line.lstrip().lower().startswith((".begin", ".end"))
        found = _METADATA.fullmatch(line.lstrip() if is_indented_marker else line)
        if not found:
            section.append(line)
            continue
        key, value = (found[1] or "").lower(), plain(found[2] or "")
        if key == "begin":
            name, _, rest = value.removeprefix("(").partition(")")
            section = sections.setdefault(name.strip().lower(), [])
            section.append(rest)
        elif key == "end":
            section = []
        elif value:
            metadata[key].append(value[1:-1] if value[0] + value[-1] == "()" else value)
    return sections, metadata


def _paragraphs(lines: list[str]) -> list[str]:
    """Finds the paragraphs: one for each line, unless the text is wrapped.

    In wrapped text, a blank line or an indent begins a paragraph.
    """
    lines = [line.rstrip() for line in lines]
    text = "\n".join(lines).strip()
    is_wrapped = max(map(len, lines)) <= _WIDEST_WRAPPED and _BROKEN_SENTENCE.search(text)
    return re.split(r"\n\s+", text) if is_wrapped else lines
