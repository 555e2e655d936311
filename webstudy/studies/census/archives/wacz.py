"""Reads the WARC files in a WACZ, which is a zip file that has them under `archive/`.

It is a module of its own so that only a worker that meets a WACZ imports zipfile.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from webstudy.studies.census.archives import formats
from webstudy.studies.census.archives.records import (
    Content,
    Damage,
    check_download_is_complete,
    read_archive,
)
from webstudy.studies.census.archives.sources import ARCHIVE_SUFFIXES

# zipfile raises RuntimeError for a password, and NotImplementedError for a rare compression.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)


def read_wacz(file: IO[bytes], max_bytes: int, start: bytes, is_remote: bool) -> Iterator[Content]:
    """Yields the contents of each WARC file, by name. `start` has been read of `file` already."""
    if not is_remote and file.seekable():
        yield from _read_zip(file, max_bytes)
        return
    with tempfile.TemporaryFile() as copy:  # a zip file's directory is at its end
        copy.write(start)
        shutil.copyfileobj(file, copy)
        if not zipfile.is_zipfile(copy):
            check_download_is_complete(file)
        yield from _read_zip(copy, max_bytes)


def _read_zip(file: IO[bytes], max_bytes: int) -> Iterator[Content]:
    try:
        package = zipfile.ZipFile(file)
    except _ZIP_ERRORS:
        yield Damage("a WACZ or zip file that is damaged or cut short: its directory is missing")
        return
    with package:
        members = [each for each in package.infolist() if not _is_folder_or_macos_file(each)]
        if not any(each.filename.startswith("archive/") for each in members):
            yield Damage(formats.unsupported_message("zip"))
            return
        for member in sorted(members, key=lambda each: each.filename):
            if member.filename.startswith("archive/"):
                yield from _read_member(package, member, max_bytes)
            elif member.filename.lower().endswith(ARCHIVE_SUFFIXES):
                yield Damage(f"{member.filename}: not read, as it lies outside archive/")


def _is_folder_or_macos_file(member: zipfile.ZipInfo) -> bool:
    return member.is_dir() or member.filename.rpartition("/")[2].startswith(("._", ".DS_Store"))


def _read_member(
    package: zipfile.ZipFile, member: zipfile.ZipInfo, max_bytes: int
) -> Iterator[Content]:
    name = member.filename
    try:
        if member.header_offset < 0:  # zipfile would seek there
            raise zipfile.BadZipFile("a part of the file is missing")
        with package.open(member) as file:
            for content in read_archive(file, max_bytes, member=name):
                if isinstance(content, Damage):
                    yield Damage(f"{name}: {content.what}")
                else:
                    yield content
    except _ZIP_ERRORS as error:
        yield Damage(f"{name}: cannot be unpacked: {str(error) or 'it is cut short'}")
