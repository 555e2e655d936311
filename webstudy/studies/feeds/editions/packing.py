"""Aggregate: an edition's files become one archive."""

import io
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from webstudy.studies.feeds.editions.files import File
from webstudy.studies.feeds.editions.media import MediaFile

_COMPRESSION = 6
_READABLE_FILE = 0o100644


def _zip(path: Path, files: Iterable[File | MediaFile], moment: datetime) -> Iterator[None]:
    when = moment.timetuple()[:6]
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            member = zipfile.ZipInfo(file.path, when)
            member.external_attr = _READABLE_FILE << 16
            # Pictures, sound and video are compressed already.
            method = zipfile.ZIP_DEFLATED if isinstance(file, File) else zipfile.ZIP_STORED
            archive.writestr(member, file.data, method, _COMPRESSION)
            yield


def _tar(path: Path, files: Iterable[File | MediaFile], moment: datetime) -> Iterator[None]:
    with tarfile.open(path, "w:gz", compresslevel=_COMPRESSION) as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            data = file.data
            member.size = len(data)
            member.mtime = int(moment.timestamp())
            archive.addfile(member, io.BytesIO(data))
            yield


ARCHIVES = {"zip": _zip, "tar.gz": _tar}
