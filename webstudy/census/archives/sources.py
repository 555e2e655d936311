"""Turns `source=` into a list of archives and HTML files."""

import glob
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.request import url2pathname

from webstudy.pages.headers import XHTML
from webstudy.pages.urls import origin_of, web_url
from webstudy.reporting.text import printable

SAMPLE = "sample"
MAX_LISTING_BYTES = 64 * 1024 * 1024

_ARCHIVES = (".warc", ".warc.gz", ".arc", ".arc.gz")
_PAGES = (".html", ".htm", ".xhtml", ".shtml")
_LISTINGS = (".paths", ".paths.gz")
_FINGERPRINTED_BYTES = 65536


class Source(NamedTuple):
    """One archive, HTML file or listing of archives, on disk or on the web."""

    location: str
    """It is `sample`, or an http, https or file URL."""
    site: str = ""
    """The site that an HTML file is a page of. It is empty for any other source."""
    facts: str = ""
    """What else is known of it, such as its row of a manifest, as JSON. The store keeps it."""

    @property
    def path(self) -> Path | None:
        is_file = self.location.startswith("file://")
        return Path(url2pathname(self.location.removeprefix("file://"))) if is_file else None

    @property
    def media_type(self) -> str:
        """The type that a web server would give to this HTML file."""
        return XHTML if _is(self.location, (".xhtml",)) else "text/html"

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def is_listing(self) -> bool:
        """Whether it is a list of archives on the web, which is yet to be replaced by them."""
        return not self.path and self.location.partition("?")[0].endswith(_LISTINGS)


class PendingSource(NamedTuple):
    """A source that is not finished. `checkpoint` is the position to go on from."""

    id: int
    source: Source
    checkpoint: int


def find_sources(
    text: str, common_crawl_url: str, by_folder: bool = False
) -> tuple[list[Source], str]:
    """Finds the sources that a file, folder, glob pattern, URL or `sample` stands for.

    It also gives their fingerprint, by which a resume knows that it has the same input. If the text
    cannot be used, it raises ValueError or OSError with the reason.
    """
    if text == SAMPLE:
        return [Source(SAMPLE)], SAMPLE
    if "://" in text:
        url = web_url(text)
        if url is None:
            raise ValueError("a URL must start with http:// or https://")
        return [Source(url)], url
    path = Path(text).expanduser()
    if path.exists():
        matches = [_absolute(path)]
    else:
        matches = sorted(_absolute(Path(found)) for found in glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not matches:
            raise ValueError("there is no such file or folder")
    files = sorted({file for match in matches for file in _files(match, len(matches) == 1)})
    if not files:
        raise ValueError("there is no WARC, ARC or HTML file in it")
    root = Path(
        os.path.commonpath([match if match.is_dir() else match.parent for match in matches])
    )
    sources: list[Source] = []
    fingerprint = hashlib.sha256()
    for file in files:
        fingerprint.update(os.fsencode(file.relative_to(root)) + _fingerprint(file))
        if file.name.endswith(_LISTINGS):
            sources += _local_listing(file, common_crawl_url)
        else:
            site = printable(root.name) or "pages"
            sources.append(Source(file.as_uri(), site if _is(file.name, _PAGES) else ""))
    return list(dict.fromkeys(sources)), fingerprint.hexdigest()


def remote_listing(url: str, body: IO[bytes]) -> list[Source]:
    """Reads a listing that was fetched from `url`. Its archives must be on the same server.

    Common Crawl's paths start at the root of its server, or at the root of a mirror's copy.
    """
    root, marker, _ = url.partition("/crawl-data/")
    base = f"{root if marker else origin_of(url)}/"
    sources = []
    for entry in _entries(body):
        location = web_url(entry, base)
        if location is None or origin_of(location) != origin_of(url):
            raise ValueError(f"the listing leads away from its own server: {entry}")
        sources.append(Source(location))
    return sources


def _local_listing(listing: Path, common_crawl_url: str) -> Iterator[Source]:
    with listing.open("rb") as body:
        entries = _entries(body)
    for entry in entries:
        copies = (folder / entry for folder in listing.parents)
        copy = next(filter(Path.is_file, copies), None)
        if copy:
            yield Source(copy.resolve().as_uri())
        elif "://" in entry or entry.startswith("crawl-data/"):
            url = web_url(entry, common_crawl_url.rstrip("/") + "/")
            if url is None:
                raise ValueError(f"the listing has a URL that is not http or https: {entry}")
            yield Source(url)
        else:
            yield Source((listing.parent / entry).as_uri())


def _entries(body: IO[bytes]) -> list[str]:
    data = body.read(MAX_LISTING_BYTES + 1)
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_LISTING_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the listing is damaged: {error}") from None
    if len(data) > MAX_LISTING_BYTES:
        raise ValueError("the listing is larger than 64 MiB")
    lines = map(str.strip, data.decode("utf-8-sig", errors="replace").splitlines())
    entries = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    if not entries:
        raise ValueError("the listing is empty")
    return entries


def _files(path: Path, named_alone: bool) -> Iterator[Path]:
    if not path.is_dir():
        if named_alone or _is(path.name, _ARCHIVES + _PAGES + _LISTINGS):
            yield path
        return
    for folder, _, names in os.walk(path, onerror=_raise):
        if "census.sqlite" in names and "report.html" in names:
            names.remove("report.html")  # out= may lie inside the folder
        for name in names:
            # macOS leaves a "._" twin beside each file that it copies.
            if _is(name, _ARCHIVES + _PAGES) and not name.startswith("._"):
                yield Path(folder, name)


def _absolute(path: Path) -> Path:
    """A link to a file keeps its own name, which says what kind of file it is."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _raise(error: OSError) -> None:
    raise ValueError(f"cannot list {error.filename}: {error.strerror}")


def _is(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings)


def _fingerprint(path: Path) -> bytes:
    """Gives a file's size and both its ends, which tell files apart without reading gigabytes."""
    if not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            start = file.read(_FINGERPRINTED_BYTES)
            size = file.seek(0, os.SEEK_END)
            file.seek(max(len(start), size - _FINGERPRINTED_BYTES))
            return b"%d:%b%b" % (size, start, file.read())
    except OSError:  # it is reported when the file is read to be counted
        return b""
