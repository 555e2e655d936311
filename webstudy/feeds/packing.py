"""Aggregate: an edition's files become one archive."""

import io
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from webstudy.feeds.files import File

_COMPRESSION = 6
_READABLE_FILE = 0o100644


def _zip(path: Path, files: Iterable[File], moment: datetime) -> Iterator[None]:
    when = moment.timetuple()[:6]
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            member = zipfile.ZipInfo(file.path, when)
            member.external_attr = _READABLE_FILE << 16
            archive.writestr(member, file.data, zipfile.ZIP_DEFLATED, _COMPRESSION)
            yield


def _tar(path: Path, files: Iterable[File], moment: datetime) -> Iterator[None]:
    with tarfile.open(path, "w:gz", compresslevel=_COMPRESSION) as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            member.size, member.mtime = len(file.data), int(moment.timestamp())
            archive.addfile(member, io.BytesIO(file.data))
            yield


ARCHIVES = {"zip": _zip, "tar.gz": _tar}
