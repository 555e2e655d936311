"""Turns `source=` into a list of archives and HTML files."""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote_to_bytes

from webstudy.pages.compression import StreamEnd, gunzip_if_gzipped
from webstudy.pages.headers import XHTML
from webstudy.pages.urls import origin_of, web_url
from webstudy.runs.formatting import printable
from webstudy.studies.census.archives import folders, forms
from webstudy.studies.census.archives.folders import LISTINGS, Kind, has_ending
from webstudy.studies.census.archives.manifests import read_manifest

SAMPLE = "sample"
MAX_LISTING_BYTES = 64 * 1024 * 1024

_MANIFESTS = (".csv", ".tsv")
_FINGERPRINTED_BYTES = 65536


class Source(NamedTuple):
    """One archive, HTML file or listing of archives, on disk or on the web."""

    location: str
    """It is `sample`, or an http, https or file URL."""
    site: str = ""
    """The site that an HTML file is a page of. It is empty for any other source."""
    facts: str = ""
    """What else is known of it, such as its row of a manifest, as JSON. The store keeps it.

    A manifest gives `url`, `captured_at` and the user's `columns`. A `problem` is reported when the
    source is read, and with `is_left_out` nothing else is done.
    """

    @property
    def path(self) -> Path | None:
        if not self.location.startswith("file://"):
            return None
        # A file's name is bytes, which need not be UTF-8.
        return Path(os.fsdecode(unquote_to_bytes(self.location.removeprefix("file://"))))

    @property
    def media_type(self) -> str:
        """The type that a web server would give to this HTML file."""
        return XHTML if has_ending(self.location, (".xhtml",)) else "text/html"

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def is_listing(self) -> bool:
        """Whether it is a list of archives on the web, which is yet to be replaced by them."""
        return not self.path and self.location.partition("?")[0].endswith(LISTINGS)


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
    if by_folder and (text == SAMPLE or "://" in text or Path(text).expanduser().is_file()):
        raise ValueError("with sites=folders it must be a folder that has a folder for each site")
    if text == SAMPLE:
        return [Source(SAMPLE)], SAMPLE
    if "://" in text:
        url = web_url(text)
        if url is None:
            raise ValueError("a URL must start with http:// or https://")
        return [Source(url)], url
    path = Path(text).expanduser()
    if path.is_file() and has_ending(path.name, _MANIFESTS):
        return _manifest(_absolute(path))
    if path.exists():
        matches = [_absolute(path)]
    else:
        matches = sorted(_absolute(Path(found)) for found in glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not matches:
            raise ValueError("there is no such file or folder")
    root = Path(
        os.path.commonpath([match if match.is_dir() else match.parent for match in matches])
    )
    is_alone = len(matches) == 1
    kinds = dict(x for match in matches for x in folders.files_of(match, is_alone, by_folder))
    if by_folder:
        kinds = {file: x for file, x in kinds.items() if not folders.is_of_httrack(file, root)}
    if not kinds:
        raise ValueError("there is no WARC, ARC or HTML file in it")
    sources: list[Source] = []
    fingerprint = hashlib.sha256(b"sites=folders\0" if by_folder else b"")
    # The usual files come first, so that they have the ids that earlier releases gave them.
    for file in sorted(
        kinds, key=lambda x: (not folders.is_usual(x), kinds[x] is Kind.OTHER_FORM, x)
    ):
        if kinds[file] is not Kind.OTHER_FORM:
            fingerprint.update(os.fsencode(file.relative_to(root)) + _fingerprint(file))
        if kinds[file] is Kind.LISTING:
            sources += _local_listing(file, common_crawl_url)
        elif kinds[file] is Kind.PAGE:
            sources.append(_saved_page(file, root, by_folder))
        elif kinds[file] is Kind.OTHER_FORM:
            sources.append(_left_out(file, forms.other_form_by_name(file.name)))
        else:
            sources.append(Source(file.as_uri()))
    return list(dict.fromkeys(sources)), fingerprint.hexdigest()


def _saved_page(file: Path, root: Path, by_folder: bool) -> Source:
    if by_folder and file.parent == root:
        return _left_out(file, "not counted: with sites=folders a page must lie in a site's folder")
    folder = file.relative_to(root).parts[0] if by_folder else root.name
    if by_folder:
        try:
            folder.encode()
        except UnicodeEncodeError:  # two names in Latin-1 must not become one
            folder = os.fsencode(folder).decode("latin-1")
    return Source(file.as_uri(), printable(folder) or "pages")


def _left_out(file: Path, why: str) -> Source:
    return Source(file.as_uri(), facts=json.dumps({"problem": why, "is_left_out": True}))


def _manifest(path: Path) -> tuple[list[Source], str]:
    sources = []
    fingerprint = hashlib.sha256(b"manifest\0" + path.read_bytes())
    for entry in read_manifest(path):
        if entry.file is None:
            sources.append(_left_out(path, entry.problem))
            continue
        facts = {"url": entry.url, "captured_at": entry.captured_at, "columns": entry.columns}
        if entry.problem:
            facts["problem"] = entry.problem
        sources.append(Source(entry.file.as_uri(), printable(entry.site), json.dumps(facts)))
        fingerprint.update(_fingerprint(entry.file))
    if not sources:
        raise ValueError("the manifest has no rows")
    return sources, fingerprint.hexdigest()


def manifest_headings(sources: list[Source]) -> list[str]:
    """Gives the headings of the user's own columns, if the sources are from a manifest."""
    rows = (json.loads(source.facts).get("columns") for source in sources if source.facts)
    return [heading for heading, _ in next(filter(None, rows), ())]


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
    data, end = gunzip_if_gzipped(body.read(MAX_LISTING_BYTES + 1), MAX_LISTING_BYTES)
    if end is StreamEnd.TOO_LARGE:
        raise ValueError("the listing is larger than 64 MiB")
    if end is not StreamEnd.COMPLETE:
        raise ValueError(f"the listing is damaged: {end.value}")
    lines = map(str.strip, data.decode("utf-8-sig", errors="replace").splitlines())
    entries = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    if not entries:
        raise ValueError("the listing is empty")
    return entries


def _absolute(path: Path) -> Path:
    """A link to a file keeps its own name, which says what kind of file it is."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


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
