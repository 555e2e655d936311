"""Finds the files of a source, and reads the stories of a file by what is in it."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from webstudy.feeds import nitf, syndication, wire
from webstudy.feeds.cleanup import mended_xml, without_controls
from webstudy.feeds.story import Story, Unreadable
from webstudy.items import Problem
from webstudy.reporting.text import printable

_ROOT = re.compile(r"<(?:[\w.-]+:)?([A-Za-z][\w.-]*)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_PROLOG = 100_000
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
    """Reads RSS, Atom, NITF or a wire file, telling which by the content.

    Whatever cannot be read becomes a problem of the document, and is not raised.
    """
    document = Document(origin, origin, [], [])
    try:
        kind, results = _read(data, content_type, url)
        # A feed is a file of many stories; an agency's folder has many files of one.
        document = document._replace(scope=origin if kind == "feed" else f"{kind} {source}")
        for result in results:
            if isinstance(result, Story):
                document.stories.append(result)
            else:
                document.problems.extend(set_aside(origin, str(result)).problems)
    except Exception as error:  # whatever a parser raises costs this file alone
        why = str(error) if isinstance(error, Unreadable) else f"{type(error).__name__}: {error}"
        document.problems.extend(set_aside(origin, why).problems)
    return document


def _read(data: bytes, content_type: str, url: str) -> tuple[str, Iterator[Story | Unreadable]]:
    start = without_controls(_text(data[:_PROLOG], "charset=latin-1")).strip()
    if not start:
        raise Unreadable("it is empty")
    if not start.startswith("<") and wire.HEADER.search(start.replace("\r", "\n")):
        text = re.sub("\r+\n?", "\n", without_controls(_text(data, "charset=latin-1")))
        return "wire", _wire_stories(wire.split(text))
    root = _ROOT.search(_COMMENT.sub("", start)) if start.startswith("<") else None
    if root and root[1] == "nitf":
        return "nitf", nitf.read(mended_xml(_text(data, content_type)))
    if root and root[1] in ("rss", "RDF", "feed", "entry"):
        return "feed", syndication.read(mended_xml(_text(data, content_type)), url)
    raise Unreadable("it is not RSS, Atom or NITF, nor a wire file with a line .begin (header)")


def _text(data: bytes, content_type: str) -> str:
    return html_to_unicode(content_type, data)[1]


def _wire_stories(texts: list[str]) -> Iterator[Story | Unreadable]:
    for number, text in enumerate(texts, 1):
        try:
            yield wire.read(text)
        except Unreadable as error:
            yield Unreadable(f"story {number}: {error}") if len(texts) > 1 else error
