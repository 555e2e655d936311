"""Finds the archives and the saved pages in a folder."""

import os
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from webstudy.studies.census.archives import forms

PAGES = (".html", ".htm", ".xhtml", ".shtml")
LISTINGS = (".paths", ".paths.gz")
_USUAL_ARCHIVES = (".warc", ".warc.gz", ".arc", ".arc.gz")
ARCHIVES = (
    ".wacz",
    *(
        kind + packing + state
        for kind in (".warc", ".arc")
        for packing in ("", ".gz", ".zst", ".zstd")
        for state in ("", ".open")
    ),
)
# A server would not give these as HTML, whatever they begin with. wget -K leaves the .orig.
_NO_PAGES = (".txt", ".md", ".js", ".css", ".svg", ".json", ".orig")
_OF_HTTRACK = ("hts-cache", "hts-log.txt")


class Kind(Enum):
    """What a file is taken for."""

    PAGE = auto()
    ARCHIVE = auto()
    LISTING = auto()
    OTHER_FORM = auto()
    """It looks like an archive of a form that is not read, and is only reported."""


def has_ending(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings)


def is_usual(file: Path) -> bool:
    """Says whether a file has one of the names that every release has looked for."""
    return has_ending(file.name, _USUAL_ARCHIVES + PAGES + LISTINGS)


def files_of(path: Path, is_alone: bool, by_folder: bool) -> Iterator[tuple[Path, Kind]]:
    """Yields the files of a folder that matter to a census, or else the file itself."""
    if path.is_dir():
        for file in _walk(path, by_folder):
            kind = _kind_of(file, by_folder)
            if kind:
                yield file, kind
    elif has_ending(path.name, LISTINGS):
        yield path, Kind.LISTING
    elif is_alone:
        yield path, Kind.PAGE if has_ending(path.name, PAGES) else Kind.ARCHIVE
    else:
        kind = _kind_of(path, by_folder)
        if kind:
            yield path, kind


def is_of_httrack(file: Path, root: Path) -> bool:
    """Says whether a file is the cache or the list of sites that HTTrack leaves beside them."""
    top = file.relative_to(root).parts[0]
    is_its_index = top == "index.html" and any((root / name).exists() for name in _OF_HTTRACK)
    return is_its_index or top in _OF_HTTRACK


def _walk(path: Path, follows_top_links: bool) -> Iterator[Path]:
    for folder, inner, names in os.walk(path, onerror=_raise):
        if "census.sqlite" in names:  # out= may lie inside the folder
            names = [name for name in names if name != "report.html"]
            inner[:] = [name for name in inner if name != "labelled"]
        # macOS leaves a "._" twin beside each file that it copies.
        yield from (Path(folder, name) for name in names if not name.startswith("._"))
    if follows_top_links:
        for link in path.iterdir():
            if link.is_symlink() and link.is_dir():
                yield from _walk(link, False)


def _kind_of(file: Path, by_content: bool) -> Kind | None:
    if has_ending(file.name, PAGES):
        return Kind.PAGE
    by_name = None
    if has_ending(file.name, ARCHIVES):
        by_name = Kind.ARCHIVE
    elif forms.other_form_by_name(file.name):
        by_name = Kind.OTHER_FORM
    # wget names a page after its URL, which may end in anything: get.php?file=a.zip
    may_be_a_page = by_content and not has_ending(file.name.partition("?")[0], _NO_PAGES)
    if by_name and not (may_be_a_page and "?" in file.name):
        return by_name
    try:
        start = _start_of(file)
    except OSError:
        return Kind.PAGE if may_be_a_page else by_name  # so that it is reported
    if may_be_a_page and forms.is_html(start):
        return Kind.PAGE
    return by_name or (Kind.ARCHIVE if forms.is_an_archive(start) else None)


def _start_of(file: Path) -> bytes:
    if not file.is_file():  # a pipe would never answer
        return b""
    with file.open("rb") as opened:
        return opened.read(forms.START_BYTES)


def _raise(error: OSError) -> None:
    raise ValueError(f"cannot list {error.filename}: {error.strerror}")
