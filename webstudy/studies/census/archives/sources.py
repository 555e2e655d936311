"""Turns one item of `source=` into a list of archives and HTML files.

It may name a file, a folder, a glob pattern, a URL, a manifest, or a *listing*: a text file such as
Common Crawl's `warc.paths.gz`, with one archive a line.
"""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from webstudy.pages.compression import StreamEnd, gunzip_if_gzipped
from webstudy.pages.headers import XHTML
from webstudy.pages.urls import origin_of, web_url
from webstudy.runs.formatting import printable
from webstudy.runs.secrets import without_logins, without_secrets
from webstudy.runs.user_files import decode_text
from webstudy.studies.census.archives import formats
from webstudy.studies.census.archives.manifests import read_manifest

SAMPLE = "sample"
COPY_SUFFIX = ".webstudy-copy.html"
"""Marks a report's copy of a page, so that no census counts it, wherever it has been put."""
MAX_LISTING_BYTES = 64 * 1024 * 1024

_MANIFEST_SUFFIXES = (".csv", ".tsv")
_FINGERPRINTED_BYTES = 65536

_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
LISTING_SUFFIXES = (".paths", ".paths.gz")
# Stores identify a source by its place in the list, so this order must never change.
_FIRST_IN_ORDER = (".warc", ".warc.gz", ".arc", ".arc.gz", *_PAGE_SUFFIXES, *LISTING_SUFFIXES)
ARCHIVE_SUFFIXES = (
    ".wacz",
    *(
        kind + packing + state
        for kind in (".warc", ".arc")
        for packing in ("", ".gz", ".zst", ".zstd")
        for state in ("", ".open")
    ),
)
# A server would not give these as HTML, whatever they begin with. wget -K leaves the .orig.
_NEVER_PAGES = (".txt", ".md", ".js", ".css", ".svg", ".json", ".orig")
_HTTRACK_FILES = ("hts-cache", "hts-log.txt")


class ArchiveSource(NamedTuple):
    """One archive, HTML file or listing of archives, on disk or on the web."""

    location: str
    """`sample`, or an http, https or file URL."""
    site: str = ""
    """The site that an HTML file is a page of. It is empty for any other source."""
    facts: str = ""
    """What else is known of it, such as its row of a manifest, as JSON. The store keeps it.

    A manifest gives `url`, `captured_at` and the user's `columns`. A `problem` is reported when the
    source is read, and with `is_left_out` nothing else is done.
    """

    @property
    def path(self) -> Path | None:
        """The file on disk, or None for a URL and for the sample."""
        return _path_of(self.location) if self.location.startswith("file:") else None

    @property
    def name(self) -> str:
        """Its path, or its URL without any password or key, for reports and messages."""
        return printable(str(self.path or self.without_secrets().location))

    def without_secrets(self) -> "ArchiveSource":
        return self._replace(location=without_secrets(self.location)) if self.is_remote else self

    @property
    def media_type(self) -> str:
        """The type that a web server would give to this HTML file."""
        return XHTML if _has_suffix(self.location, (".xhtml",)) else "text/html"

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def is_listing(self) -> bool:
        """True for a listing on the web, which the run replaces by the archives in it."""
        return not self.path and self.location.partition("?")[0].endswith(LISTING_SUFFIXES)


class PendingSource(NamedTuple):
    """A source that is not finished. `checkpoint` is how many of its contents are stored."""

    id: int
    source: ArchiveSource
    checkpoint: int


class FileKind(Enum):
    """What a file is taken for."""

    PAGE = auto()
    ARCHIVE = auto()
    LISTING = auto()
    UNSUPPORTED = auto()
    """An archive in a format that is not read. It is only reported."""


def find_sources(
    text: str, common_crawl_url: str, by_folder: bool = False
) -> tuple[list[ArchiveSource], str]:
    """Finds the sources that a file, folder, glob pattern, URL or `sample` stands for.

    It also gives their fingerprint, by which a resume knows that it has the same input. If the text
    cannot be used, it raises ValueError or OSError with the reason.
    """
    if text == SAMPLE:
        return [ArchiveSource(SAMPLE)], SAMPLE
    if "://" in text:
        url = web_url(text)
        if url is None:
            raise ValueError("a URL must start with http:// or https://")
        return [ArchiveSource(url)], url_fingerprint(url)
    path = Path(text).expanduser()
    if path.is_file() and _has_suffix(path.name, _MANIFEST_SUFFIXES):
        return _sources_of_manifest(_absolute(path))
    return _sources_on_disk(_matches(path), common_crawl_url, by_folder and not path.is_file())


def url_fingerprint(url: str) -> str:
    """A new password leaves a source the same. A key may tell files apart, so it is hashed."""
    url = without_logins(url)
    return url if without_secrets(url) == url else hashlib.sha256(url.encode()).hexdigest()


def _path_of(file_url: str) -> Path:
    """Undoes `Path.as_uri`. `url2pathname` would lose a share's host, and a name not in UTF-8."""
    parts = urlsplit(file_url)
    path = os.fsdecode(unquote_to_bytes(parts.path))
    if parts.netloc:
        return Path(f"//{os.fsdecode(unquote_to_bytes(parts.netloc))}{path}")
    without_slash = Path(path.removeprefix("/"))
    return without_slash if without_slash.drive else Path(path)


def _matches(path: Path) -> list[Path]:
    """Gives the path itself if it exists, and else what it matches as a glob pattern."""
    if path.exists():
        return [_absolute(path)]
    found = glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not found:
        raise ValueError("there is no such file or folder")
    return sorted(_absolute(Path(name)) for name in found)


def _sources_on_disk(
    matches: list[Path], common_crawl_url: str, by_folder: bool
) -> tuple[list[ArchiveSource], str]:
    folders = [match if match.is_dir() else match.parent for match in matches]
    root = Path(os.path.commonpath(folders))
    kinds: dict[Path, FileKind] = {}
    for match in matches:
        kinds.update(_files_of(match, is_alone=len(matches) == 1, by_folder=by_folder))
    kinds = {file: kind for file, kind in kinds.items() if not _is_our_copy(file)}
    if by_folder:
        kinds = {file: kind for file, kind in kinds.items() if not _belongs_to_httrack(file, root)}
    if not kinds:
        raise ValueError("there is no WARC, ARC or HTML file in it")

    def order(file: Path) -> tuple[bool, bool, Path]:
        comes_first = _has_suffix(file.name, _FIRST_IN_ORDER)
        return not comes_first, kinds[file] is FileKind.UNSUPPORTED, file

    sources: list[ArchiveSource] = []
    fingerprint = hashlib.sha256(b"sites=folders\0" if by_folder else b"")
    for file in sorted(kinds, key=order):
        if kinds[file] is FileKind.UNSUPPORTED:
            sources.append(_left_out(file, formats.unsupported_by_name(file.name)))
            continue
        fingerprint.update(os.fsencode(file.relative_to(root)) + _fingerprint(file))
        if kinds[file] is FileKind.LISTING:
            sources += _local_listing(file, common_crawl_url)
        elif kinds[file] is FileKind.PAGE:
            sources.append(_saved_page(file, root, by_folder))
        else:
            sources.append(ArchiveSource(file.as_uri()))
    return list(dict.fromkeys(sources)), fingerprint.hexdigest()


def _saved_page(file: Path, root: Path, by_folder: bool) -> ArchiveSource:
    """Makes the source for an HTML file, whose site is named after its folder."""
    if by_folder and file.parent == root:
        return _left_out(file, "not counted: with sites=folders a page must lie in a site's folder")
    folder = file.relative_to(root).parts[0] if by_folder else root.name
    if by_folder:
        try:
            folder.encode()
        except UnicodeEncodeError:  # two names in Latin-1 must not become one
            folder = os.fsencode(folder).decode("latin-1")
    return ArchiveSource(file.as_uri(), printable(folder) or "pages")


def _left_out(file: Path, why: str) -> ArchiveSource:
    """Makes a source that is never opened, and only reports a problem."""
    return ArchiveSource(file.as_uri(), facts=json.dumps({"problem": why, "is_left_out": True}))


def _sources_of_manifest(path: Path) -> tuple[list[ArchiveSource], str]:
    sources = []
    fingerprint = hashlib.sha256(b"manifest\0" + path.read_bytes())
    for entry in read_manifest(path):
        if entry.file is None:
            sources.append(_left_out(path, entry.problem))
            continue
        facts = {"url": entry.url, "captured_at": entry.captured_at, "columns": entry.columns}
        if entry.problem:
            facts["problem"] = entry.problem
        sources.append(ArchiveSource(entry.file.as_uri(), printable(entry.site), json.dumps(facts)))
        fingerprint.update(_fingerprint(entry.file))
    if not sources:
        raise ValueError("the manifest has no rows")
    return sources, fingerprint.hexdigest()


def remote_listing(url: str, body: bytes) -> list[ArchiveSource]:
    """Reads a listing that was fetched from `url`. Its archives must be on the same server.

    Common Crawl's paths start at the root of its server, or at the root of a mirror's copy.
    """
    root, marker, _ = url.partition("/crawl-data/")
    base = f"{root if marker else origin_of(url)}/"
    sources = []
    for entry in _listing_entries(body):
        location = web_url(entry, base)
        if location is None or origin_of(location) != origin_of(url):
            raise ValueError(f"the listing leads away from its own server: {entry}")
        sources.append(ArchiveSource(location))
    return sources


def _local_listing(listing: Path, common_crawl_url: str) -> Iterator[ArchiveSource]:
    """Yields the archives of a listing on disk: the local copy of each, or else its URL."""
    with listing.open("rb") as file:
        entries = _listing_entries(file.read(MAX_LISTING_BYTES + 1))
    for entry in entries:
        copies = (folder / entry for folder in listing.parents)
        copy = next(filter(Path.is_file, copies), None)
        if copy:
            yield ArchiveSource(copy.resolve().as_uri())
        elif "://" in entry or entry.startswith("crawl-data/"):
            url = web_url(entry, common_crawl_url.rstrip("/") + "/")
            if url is None:
                raise ValueError(f"the listing has a URL that is not http or https: {entry}")
            yield ArchiveSource(url)
        else:
            yield ArchiveSource((listing.parent / entry).as_uri())


def _listing_entries(body: bytes) -> list[str]:
    data, end = gunzip_if_gzipped(body, MAX_LISTING_BYTES)
    if end is StreamEnd.TOO_LARGE:
        raise ValueError("the listing is larger than 64 MiB")
    if end is not StreamEnd.COMPLETE:
        raise ValueError(f"the listing is damaged: {end.value}")
    lines = map(str.strip, decode_text(data).splitlines())
    entries = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    if not entries:
        raise ValueError("the listing is empty")
    return entries


def _absolute(path: Path) -> Path:
    """Resolves a path. A link to a file keeps its own name, which says what kind of file it is."""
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


def _has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().endswith(suffixes)


def _files_of(path: Path, is_alone: bool, by_folder: bool) -> Iterator[tuple[Path, FileKind]]:
    """Yields the files of a folder that matter to a census, or else the file itself.

    A file that the user named alone is read as an archive whatever it is called.
    """
    if path.is_dir():
        for file in _walk(path, by_folder):
            kind = _kind_of(file, by_folder)
            if kind:
                yield file, kind
    elif _has_suffix(path.name, LISTING_SUFFIXES):
        yield path, FileKind.LISTING
    elif is_alone:
        yield path, FileKind.PAGE if _has_suffix(path.name, _PAGE_SUFFIXES) else FileKind.ARCHIVE
    else:
        kind = _kind_of(path, by_folder)
        if kind:
            yield path, kind


def _is_our_copy(file: Path) -> bool:
    """True for a page that a census has copied, for its report or for labelling."""
    if file.parts[-3:-1] == ("labelled", "pages"):
        return (file.parents[2] / "census.sqlite").exists()
    return file.name.endswith(COPY_SUFFIX)


def _belongs_to_httrack(file: Path, root: Path) -> bool:
    """True for the cache and the list of sites that HTTrack leaves beside its mirrors."""
    top = file.relative_to(root).parts[0]
    is_its_index = top == "index.html" and any((root / name).exists() for name in _HTTRACK_FILES)
    return is_its_index or top in _HTTRACK_FILES


def _walk(path: Path, follows_top_links: bool) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(path, onerror=_refuse_unlistable):
        if "census.sqlite" in names:  # out= may lie inside the folder
            names = [name for name in names if name != "report.html"]
            subfolders[:] = [name for name in subfolders if name != "labelled"]
        # macOS leaves a "._" twin beside each file that it copies.
        yield from (Path(folder, name) for name in names if not name.startswith("._"))
    if follows_top_links:
        for link in path.iterdir():
            if link.is_symlink() and link.is_dir():
                yield from _walk(link, False)


def _kind_of(file: Path, by_content: bool) -> FileKind | None:
    """Classifies a file, or gives None to ignore it. `by_content` sniffs for HTML too."""
    if _has_suffix(file.name, _PAGE_SUFFIXES):
        return FileKind.PAGE
    by_name = None
    if _has_suffix(file.name, ARCHIVE_SUFFIXES):
        by_name = FileKind.ARCHIVE
    elif formats.unsupported_by_name(file.name):
        by_name = FileKind.UNSUPPORTED
    # wget names a page after its URL, which may end in anything: get.php?file=a.zip
    may_be_a_page = by_content and not _has_suffix(file.name.partition("?")[0], _NEVER_PAGES)
    if by_name and not (may_be_a_page and "?" in file.name):
        return by_name
    try:
        start = _start_of(file)
    except OSError:
        return FileKind.PAGE if may_be_a_page else by_name  # so that it is reported
    if may_be_a_page and formats.is_html(start):
        return FileKind.PAGE
    return by_name or (FileKind.ARCHIVE if formats.is_an_archive(start) else None)


def _start_of(file: Path) -> bytes:
    if not file.is_file():  # a pipe would never answer
        return b""
    with file.open("rb") as opened:
        return opened.read(formats.START_BYTES)


def _refuse_unlistable(error: OSError) -> None:
    raise ValueError(f"cannot list {error.filename}: {error.strerror}")
