"""Detects the format of a file or a response from its content, and reads its stories."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from webstudy.items import Problem
from webstudy.pages.file_types import file_type
from webstudy.runs.formatting import printable
from webstudy.studies.feeds.cleanup import repair_xml, without_controls
from webstudy.studies.feeds.readers import jsonfeed, newsml, ninjs, nitf, records, syndication, wire
from webstudy.studies.feeds.readers.collector import StoryCollector
from webstudy.studies.feeds.story import Story, Unreadable

_SNIFFED_BYTES = 100_000
_MAX_REMARKS = 5
_ROOT = re.compile(r"<(?:[\w.-]+:)?([A-Za-z][\w.-]*)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_JSON = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_XML_READERS = (
    ("nitf", ("nitf",), nitf.read),
    ("newsml", newsml.ROOTS, newsml.read),
    ("feed", syndication.ROOTS, syndication.read),
)

_SUPPORTED = (
    "RSS, Atom, JSON Feed, NITF, NewsML-G2 or ninjs, nor a wire file with a line .begin (header)"
)
# The control characters of these formats are often lost on the way to a file.
_TELETYPE_FORMATS = {
    rb"[\s\0\x16]*\x01?[A-Za-z]\d{4}(?:\x1f[^\r\n]*\s+|[^\r\n]{0,12}\s+[a-z] [a-z][\x11-\x14 ])": (
        "ANPA 1312"
    ),
    rb"[\s\0\x16]*\x01? ?[A-Za-z]{1,5} ?\d{3,4} [1-6] [A-Za-z]{1,3} +\d{1,4}\b": "IPTC 7901",
    rb"[\s\0\x16]*(?:\x01[ -~]{4}|ZCZC)": "a teletype format like ANPA 1312 or IPTC 7901",
}
_UNSUPPORTED_ROOTS = {"newsml": "NewsML 1", "html": "an HTML page", "sports-content": "SportsML"}


class Document(NamedTuple):
    """The stories of one file or URL, and what went wrong in reading it."""

    origin: str
    """Its path from the configuration's folder, or its URL as written there."""
    scope: str
    """Where its stories' guids are unique: in this feed, or in a source's files of one format."""
    stories: list[Story]
    problems: list[Problem]
    file_time: float = math.inf
    """When it was last changed, if that is known."""
    remarks: Sequence[Problem] = ()
    """Details that were left out of its stories, such as a date. They do not fail a run."""
    kills_in_words: Sequence[Story] = ()
    """Those of its kills that have no status in the file, and so may not name their story."""
    held_unless_aimed: Mapping[Story, Story] = {}
    """For each of those that may be news, the story that it is if it fits no earlier one."""

    @property
    def is_a_feed(self) -> bool:
        """True for RSS, Atom and JSON Feed, where one document has all of a publisher's stories."""
        return self.scope == self.origin


def unreadable_document(origin: str, why: str) -> Document:
    """Returns a document without stories, whose one problem says why."""
    return Document(origin, origin, [], _as_problems(origin, [why]))


def read_document(
    data: bytes,
    origin: str,
    source: str,
    content_type: str = "",
    url: str = "",
    zone: tzinfo | None = None,
    is_released: Callable[[str], bool] | None = None,
) -> Document:
    """Reads the stories of a document in any format. `url` is the base of its relative links.

    Times that name no zone are in `zone`, if that is given. It never raises: whatever cannot be
    read becomes a problem or a remark of the document.
    """
    collector = StoryCollector(url, zone, is_released)
    scope = origin
    with collector.item():
        kind, read = _choose_reader(data, content_type, collector)
        # A feed is a file of many stories; an agency's folder has many files of one.
        scope = origin if kind == "feed" else f"{kind} {source}"
        read(collector)
    remarks = collector.remarks[:_MAX_REMARKS]
    if len(collector.remarks) > len(remarks):
        remarks[-1] = f"{len(collector.remarks) - len(remarks) + 1:,} more details are left out"
    problems = _as_problems(origin, collector.problems)
    return Document(
        origin,
        scope,
        collector.stories,
        problems,
        remarks=_as_problems(origin, remarks),
        kills_in_words=collector.kills_in_words,
        held_unless_aimed=collector.held_unless_aimed,
    )


def _as_problems(origin: str, messages: list[str]) -> list[Problem]:
    return [Problem(printable(origin), printable(message)) for message in messages]


def _choose_reader(
    data: bytes, content_type: str, collector: StoryCollector
) -> tuple[str, Callable[[StoryCollector], None]]:
    """Returns the kind of a document, and what reads it. The kinds are part of stored digests."""
    _, start = html_to_unicode("charset=latin-1", data[:_SNIFFED_BYTES])
    start = without_controls(start).strip()
    if not start:
        raise Unreadable("it is empty")
    if not start.startswith("<") and wire.is_wire_file(start.replace("\r", "\n")):
        # Not `decode_text`: it takes the bells and NULs of a wire for signs of a binary file.
        text = without_controls(_decode(data, "charset=latin-1", collector))
        return "wire", partial(wire.read, re.sub("\r+\n?", "\n", text))
    if _JSON.match(start):
        declared = content_type if "charset" in content_type.lower() else "charset=utf-8"
        content = records.parse_json(_decode(data, declared, collector))
        if isinstance(content, dict) and jsonfeed.is_json_feed(content):
            return "feed", partial(jsonfeed.read, content)
        items = ninjs.items_in(content)
        if not items:
            raise Unreadable(_why_unsupported(data, is_json=True))
        return "ninjs", partial(ninjs.read, items)
    first_tag = _ROOT.search(_COMMENT.sub("", start)) if start.startswith("<") else None
    root = first_tag[1] if first_tag else ""
    for kind, roots, read in _XML_READERS:
        if root.lower() in roots:
            return kind, partial(read, repair_xml(_decode(data, content_type, collector)))
    raise Unreadable(_why_unsupported(data, root))


def _decode(data: bytes, content_type: str, collector: StoryCollector) -> str:
    """Decodes a document as it declares, but repairs a mix-up of UTF-8 and Latin-1 either way."""
    encoding, text = html_to_unicode(content_type, data)
    if encoding == "cp1252":
        with suppress(UnicodeDecodeError):  # text in Latin-1 is hardly ever valid UTF-8
            return data.decode()
    elif encoding == "utf-8" and "\ufffd" in text:
        escaped = data.decode("utf-8-sig", "surrogateescape")
        text, count = _STRAY_BYTE.subn(lambda byte: chr(ord(byte[0]) & 0xFF), escaped)
        if count:
            collector.remark("some of its bytes are not UTF-8, and are read as Windows-1252")
    return text


def _why_unsupported(data: bytes, root: str = "", is_json: bool = False) -> str:
    """Tells the user what a file is that no reader takes. `root` is its first tag, if it is XML."""
    name = _name_by_first_bytes(data) or _UNSUPPORTED_ROOTS.get(root.lower())
    if name and not name.startswith(("a ", "an ")):
        return f"it is {name}, a format that is not read"
    if not name and (root or is_json):
        name = "JSON of another kind" if is_json else f"XML whose root is <{root[:60]}>"
    return f"it is not {_SUPPORTED}: it is {name}" if name else f"it is not {_SUPPORTED}"


def _name_by_first_bytes(data: bytes) -> str:
    for pattern, name in _TELETYPE_FORMATS.items():
        if re.match(pattern, data[:200]):
            return name
    binary = file_type(data)
    return binary.name if binary else ""
