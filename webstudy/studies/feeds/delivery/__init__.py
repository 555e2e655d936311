"""Puts an archive into a folder, an FTP or SFTP server, or an S3 bucket. See docs/delivery.md.

All of this blocks, and is run in threads.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.ftp import ftp_folder
from webstudy.studies.feeds.delivery.parcels import Parcel, Receipt, Undeliverable, parcel_for
from webstudy.studies.feeds.delivery.s3 import Buckets
from webstudy.studies.feeds.delivery.uploading import RemoteFolder, upload

__all__ = ["Courier", "Parcel", "Receipt", "Undeliverable", "parcel_for"]


class Courier:
    """Delivers archives to any kind of destination. Several threads may share one."""

    def __init__(self, timeout: float, s3_options: Mapping[str, str | None]) -> None:
        self._timeout = timeout
        self._buckets = Buckets(timeout, s3_options)

    def deliver(self, parcel: Parcel, address: Address) -> Receipt:
        """Tries once to deliver the parcel, and raises `Undeliverable` if that fails."""
        try:
            if not address.is_remote:
                _copy(parcel, address.path)
            elif address.scheme == "s3":
                self._buckets.put(parcel, address.url())
            else:
                with self._folder_at(address) as folder:
                    return upload(parcel, folder)
        except ValueError as error:  # a bad certificate is a ValueError too
            raise Undeliverable(str(error), may_pass=False) from None
        except OSError as error:
            why = error.strerror or str(error) or "the server hung up"
            lasting = PermissionError | FileExistsError | NotADirectoryError
            raise Undeliverable(why, may_pass=not isinstance(error, lasting)) from None
        return Receipt(parcel.archive.name)

    def _folder_at(self, address: Address) -> AbstractContextManager[RemoteFolder]:
        if address.scheme != "sftp":
            return ftp_folder(address.url(), self._timeout)
        try:
            from webstudy.studies.feeds.delivery.sftp import sftp_folder
        except ImportError:
            why = "sftp:// needs the extra sftp: pip install 'PATH/TO/CHECKOUT[sftp]'"
            raise Undeliverable(why, may_pass=False) from None
        return sftp_folder(address, self._timeout)


def _copy(parcel: Parcel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{parcel.draft_name}"
    try:
        with parcel.archive.open("rb") as data, draft.open("wb") as copy:
            shutil.copyfileobj(data, copy)
            copy.flush()
            os.fsync(copy.fileno())
        draft.replace(folder / parcel.archive.name)
    finally:
        draft.unlink(missing_ok=True)
