"""Reads the WARC files in a WACZ, which is a zip file that has them under `archive/`.

A WACZ may also hold other WACZ files, as Browsertrix's download of several crawls does. This is a
module of its own so that only a worker that meets a WACZ imports zipfile.
"""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO

from webstudy.pages.file_types import ZIP_MAGIC
from webstudy.studies.census.archives import formats
from webstudy.studies.census.archives.records import (
    Content,
    Damage,
    check_download_is_complete,
    read_archive,
)
from webstudy.studies.census.archives.sources import ARCHIVE_SUFFIXES
from webstudy.studies.census.archives.zip_members import ZIP_ERRORS, open_member

MAX_DEPTH = 4
"""How many WACZ files may lie one within the other, the outermost included."""
MAX_EXPANSION = 200
"""All members, at every depth, may be this many times as large as the file, or `MIN_ALLOWANCE`."""
MIN_ALLOWANCE = 1024**3


def read_wacz(file: IO[bytes], max_bytes: int, start: bytes, is_remote: bool) -> Iterator[Content]:
    """Yields the contents of each WARC file, by name. `start` has been read of `file` already."""
    if not is_remote and file.seekable():
        yield from _WaczReader(file, max_bytes).contents(file)
        return
    with tempfile.TemporaryFile() as copy:  # a zip file's directory is at its end
        copy.write(start)
        shutil.copyfileobj(file, copy)
        if not zipfile.is_zipfile(copy):
            check_download_is_complete(file)
        yield from _WaczReader(copy, max_bytes).contents(copy)


class _WaczReader:
    """The state of one pass over a WACZ and those within it."""

    def __init__(self, outermost: IO[bytes], max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._allowance = max(MIN_ALLOWANCE, MAX_EXPANSION * outermost.seek(0, os.SEEK_END))

    def contents(self, file: IO[bytes], within: tuple[str, ...] = ()) -> Iterator[Content]:
        """Reads a WACZ. If it lies in another, `within` has the members that lead to it."""
        try:
            package = zipfile.ZipFile(file)
        except ZIP_ERRORS:
            yield Damage(
                "a WACZ or zip file that is damaged or cut short: its directory is missing"
            )
            return
        with package:
            members = [each for each in package.infolist() if not _is_folder_or_macos_file(each)]
            if not any(map(_is_read, members)):
                yield Damage(formats.unsupported_message("zip"))
                return
            for member in sorted(members, key=lambda each: each.filename):
                name = member.filename
                if _is_read(member):
                    for each in self._read_member(package, member, (*within, name)):
                        yield Damage(f"{name}: {each.what}") if isinstance(each, Damage) else each
                elif name.lower().endswith(ARCHIVE_SUFFIXES):
                    yield Damage(f"{name}: not read, as it lies outside archive/")

    def _read_member(
        self, package: zipfile.ZipFile, member: zipfile.ZipInfo, names: tuple[str, ...]
    ) -> Iterator[Content]:
        if member.file_size > self._allowance:
            yield Damage(f"not read, as the WACZ unpacks to over {MAX_EXPANSION} times its size")
            return
        self._allowance -= member.file_size
        try:
            with open_member(package, member) as file:
                start = file.read(4)
                if start in ZIP_MAGIC:
                    yield from self._read_inner_wacz(file, start, names)
                else:
                    yield from read_archive(file, self._max_bytes, start, "/".join(names))
        except ZIP_ERRORS as error:
            yield Damage(f"cannot be unpacked: {str(error) or 'it is cut short'}")

    def _read_inner_wacz(
        self, file: IO[bytes], start: bytes, names: tuple[str, ...]
    ) -> Iterator[Content]:
        if len(names) >= MAX_DEPTH:
            yield Damage(f"not read, as WACZ files are nested over {MAX_DEPTH} deep")
            return
        with tempfile.TemporaryFile() as copy:
            copy.write(start)
            shutil.copyfileobj(file, copy)
            yield from self.contents(copy, names)


def _is_read(member: zipfile.ZipInfo) -> bool:
    return member.filename.startswith("archive/") or member.filename.lower().endswith(".wacz")


def _is_folder_or_macos_file(member: zipfile.ZipInfo) -> bool:
    name = member.filename.rpartition("/")[2]
    return not name or name.startswith(("._", ".DS_Store"))
