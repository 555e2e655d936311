"""Finds the files of a source, and reads the stories of a file by what is in it."""

import math
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from webstudy.items import Problem
from webstudy.runs.formatting import printable
from webstudy.studies.feeds.cleanup import mended_xml, without_controls
from webstudy.studies.feeds.readers import (
    jsonfeed,
    newsml,
    ninjs,
    nitf,
    records,
    syndication,
    unread,
    wire,
)
from webstudy.studies.feeds.readers.findings import Findings
from webstudy.studies.feeds.story import Story, Unreadable

_ROOT = re.compile(r"<(?:[\w.-]+:)?([A-Za-z][\w.-]*)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_JSON = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_XML_READERS = (
    ("nitf", ("nitf",), nitf.read),
    ("newsml", newsml.ROOTS, newsml.read),
    ("feed", syndication.ROOTS, syndication.read),
)
_PROLOG = 100_000
_MOST_REMARKS = 5
_NO_STORIES = re.compile(r"[.~#].*|.*(?:~|\.(?:part|tmp|swp|bak))|thumbs\.db|desktop\.ini", re.I)


class Document(NamedTuple):
    """The stories of one file or URL, and what had to be set aside in it."""

    origin: str
    """Its path from the configuration's folder, or its URL as written there."""
    scope: str
    """The feed or source within which its stories' own ids are unique."""
    stories: list[Story]
    problems: list[Problem]
    written: float = math.inf
    """When it was last changed, if that is known."""
    remarks: Sequence[Problem] = ()
    """Details that were left out of its stories, such as a date. They do not fail a run."""


def files_in(
    source: Path, own: Collection[Path], unlisted: Callable[[OSError], None]
) -> list[Path]:
    """Lists a source's files, the oldest first.

    Hidden and unfinished files are left out, and so are our `own` files and folders. `unlisted`
    gets the error for each folder that cannot be listed.
    """
    if not source.is_dir():
        return [source]
    found: list[Path] = []
    for folder, folders, files in os.walk(source, onerror=unlisted):
        for names in (folders, files):
            wanted = (name for name in names if not _NO_STORIES.fullmatch(name))
            names[:] = sorted(name for name in wanted if Path(folder, name) not in own)
        found += (Path(folder, name) for name in files)
    return sorted(found, key=_written)


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # reading it will say why
        return 0


def read_file(path: Path, origin: str, source: str, max_bytes: int) -> Document:
    """Reads the stories of a file. One that cannot be read gives a document with a problem."""
    try:
        if not path.is_file():
            why = "it is not a file" if path.exists() else "there is no such file or folder"
        elif max_bytes < path.stat().st_size:
            why = f"it has over {max_bytes:,} bytes (DOWNLOAD_MAXSIZE)"
        else:
            return read_document(path.read_bytes(), origin, source)._replace(written=_written(path))
    except OSError as error:
        why = error.strerror or str(error)
    return set_aside(origin, why)


def set_aside(origin: str, why: str) -> Document:
    """Returns a document without stories, whose one problem says why."""
    return Document(origin, origin, [], [Problem(printable(origin), printable(why))])


def read_document(
    data: bytes, origin: str, source: str, content_type: str = "", url: str = ""
) -> Document:
    """Reads the stories of a document in any format, telling which by the content.

    Whatever cannot be read becomes a problem or a remark of the document, and is not raised.
    """
    found = Findings(url)
    scope = origin
    with found.item():
        kind, read = _reader(data, content_type, found)
        # A feed is a file of many stories; an agency's folder has many files of one.
        scope = origin if kind == "feed" else f"{kind} {source}"
        read(found)
    remarks = found.remarks[:_MOST_REMARKS]
    if len(found.remarks) > len(remarks):
        remarks[-1] = f"{len(found.remarks) - len(remarks) + 1:,} more details are left out"

    def placed(messages: list[str]) -> list[Problem]:
        return [Problem(printable(origin), printable(message)) for message in messages]

    return Document(origin, scope, found.stories, placed(found.problems), remarks=placed(remarks))


def _reader(
    data: bytes, content_type: str, found: Findings
) -> tuple[str, Callable[[Findings], None]]:
    """Returns the kind of a document, and what reads it. The kinds are part of stored digests."""
    start = without_controls(html_to_unicode("charset=latin-1", data[:_PROLOG])[1]).strip()
    if not start:
        raise Unreadable("it is empty")
    if not start.startswith("<") and wire.is_one(start.replace("\r", "\n")):
        text = without_controls(_decoded(data, "charset=latin-1", found))
        return "wire", partial(wire.read, re.sub("\r+\n?", "\n", text))
    if _JSON.match(start):
        declared = content_type if "charset" in content_type.lower() else "charset=utf-8"
        content = records.parsed(_decoded(data, declared, found))
        if isinstance(content, dict) and jsonfeed.is_one(content):
            return "feed", partial(jsonfeed.read, content)
        items = ninjs.items_in(content)
        if not items:
            raise Unreadable(unread.why_not(data, is_json=True))
        return "ninjs", partial(ninjs.read, items)
    first_tag = _ROOT.search(_COMMENT.sub("", start)) if start.startswith("<") else None
    root = first_tag[1] if first_tag else ""
    for kind, roots, read in _XML_READERS:
        if root.lower() in roots:
            return kind, partial(read, mended_xml(_decoded(data, content_type, found)))
    raise Unreadable(unread.why_not(data, root))


def _decoded(data: bytes, content_type: str, found: Findings) -> str:
    """Decodes a document as it declares, unless it mixes up UTF-8 and Latin-1."""
    encoding, text = html_to_unicode(content_type, data)
    if encoding == "cp1252":
        with suppress(UnicodeDecodeError):  # text in Latin-1 is hardly ever valid UTF-8
            return data.decode()
    elif encoding == "utf-8" and "\ufffd" in text:
        escaped = data.decode("utf-8-sig", "surrogateescape")
        text, count = _STRAY_BYTE.subn(lambda byte: chr(ord(byte[0]) & 0xFF), escaped)
        if count:
            found.remark("some of its bytes are not UTF-8, and are read as Windows-1252")
    return text
