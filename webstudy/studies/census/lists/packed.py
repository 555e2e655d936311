"""Unpacks a list that comes as `.zip`, as Tranco's does, or as `.gz`."""

import io
import re
import zipfile

from webstudy.pages.compression import StreamEnd, decompress
from webstudy.pages.file_types import GZIP_MAGIC, ZIP_MAGIC
from webstudy.runs.formatting import printable
from webstudy.runs.limits import read_limited
from webstudy.studies.census.archives.zip_members import open_member

_NO_LIST = re.compile(r"(?:^|/)(?:\.[^/]*|(?:readme|licen[cs]e)[^/]*|)$", re.IGNORECASE)
_MEMBERS_NAMED = 3


def unpacked(data: bytes, max_bytes: int) -> bytes:
    """Gives the list itself, or raises `ValueError`. A part of a list is never given."""
    if data.startswith(GZIP_MAGIC):
        data, end = decompress(data, "gzip", max_bytes, needs_checksum=True)
        if end not in (StreamEnd.COMPLETE, StreamEnd.TOO_LARGE):
            raise ValueError(f"it cannot be unpacked: {end.value}")
    elif data.startswith(ZIP_MAGIC):
        data = _only_member(data, max_bytes)
    else:
        return data
    if len(data) > max_bytes:
        raise ValueError(f"unpacked, it is larger than the limit of {max_bytes // 10**6} MB")
    return data


def _only_member(data: bytes, max_bytes: int) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [name for name in archive.namelist() if not _NO_LIST.search(name)]
            if len(members) == 1:
                with open_member(archive, archive.getinfo(members[0])) as member:
                    return read_limited(member, max_bytes)
    except Exception as error:  # each method of compression has errors of its own
        raise ValueError(f"it cannot be unpacked: {error}") from None
    if {"[Content_Types].xml", "mimetype"} & set(members):
        raise ValueError("it is a workbook or a document: save it as CSV")
    names = "".join(f", {printable(name)}" for name in members[:_MEMBERS_NAMED])
    raise ValueError(f"a zip file must hold one list, and this holds {len(members)} files{names}")
