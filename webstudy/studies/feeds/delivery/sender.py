"""Sends archives to any kind of destination, and retries after a transient failure."""

import asyncio
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from webstudy.fetching.retrying import Backoff
from webstudy.runs.launching.program import install_command
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.ftp import ftp_folder
from webstudy.studies.feeds.delivery.jobs import DeliveryError, DeliveryJob, Receipt
from webstudy.studies.feeds.delivery.s3 import S3Uploader
from webstudy.studies.feeds.delivery.uploading import RemoteFolder, upload

_BACKOFF = Backoff(attempts=3, first_pause=0.5)
_UPLOADS_PER_LOGIN = 4
_PERMANENT_OS_ERRORS = (PermissionError, FileExistsError, NotADirectoryError)

Result = TypeVar("Result")


class ArchiveSender:
    """Delivers the archives of a run concurrently, a few at a time for each login."""

    def __init__(self, timeout: float, s3_options: Mapping[str, str | None]) -> None:
        """`timeout` is for each answer of a server. `s3_options` are for botocore's client."""
        self._timeout = timeout
        self._s3 = S3Uploader(timeout, s3_options)
        self._slots_by_login = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_UPLOADS_PER_LOGIN)
        )

    async def send(self, job: DeliveryJob, address: Address) -> Receipt:
        """Delivers an archive, or raises the `DeliveryError` of the last attempt."""
        login = address.name.split("/")[2] if address.is_remote else address.name
        attempt = 1
        while True:
            try:
                async with self._slots_by_login[login]:
                    return await _in_daemon_thread(lambda: self.send_once(job, address))
            except DeliveryError as error:
                if not (error.is_transient and _BACKOFF.allows_retry(attempt)):
                    raise
            await asyncio.sleep(_BACKOFF.pause(attempt))
            attempt += 1

    def send_once(self, job: DeliveryJob, address: Address) -> Receipt:
        """Makes one attempt, and raises `DeliveryError` if it fails. This blocks."""
        try:
            if not address.is_remote:
                _copy_to_folder(job, address.path)
            elif address.scheme == "s3":
                self._s3.upload(job, address.url())
            else:
                with self._remote_folder(address) as folder:
                    return upload(job, folder)
        except ValueError as error:  # a bad certificate is a ValueError too
            raise DeliveryError(str(error), is_transient=False) from None
        except OSError as error:
            why = error.strerror or str(error) or "the server hung up"
            is_transient = not isinstance(error, _PERMANENT_OS_ERRORS)
            raise DeliveryError(why, is_transient=is_transient) from None
        return Receipt(job.archive.name)

    def _remote_folder(self, address: Address) -> AbstractContextManager[RemoteFolder]:
        if address.scheme != "sftp":
            return ftp_folder(address.url(), self._timeout)
        try:
            from webstudy.studies.feeds.delivery.sftp import sftp_folder
        except ImportError:
            why = f"sftp:// needs AsyncSSH: {install_command('asyncssh[bcrypt]')}"
            raise DeliveryError(why, is_transient=False) from None
        return sftp_folder(address, self._timeout)


def _copy_to_folder(job: DeliveryJob, folder: Path) -> None:
    """Writes under a hidden name and then renames, so that the customer never sees half a file."""
    folder.mkdir(parents=True, exist_ok=True)
    part_file = folder / f".{job.part_name}"
    try:
        with job.archive.open("rb") as data, part_file.open("wb") as copy:
            shutil.copyfileobj(data, copy)
            copy.flush()
            os.fsync(copy.fileno())
        part_file.replace(folder / job.archive.name)
    finally:
        part_file.unlink(missing_ok=True)


def _in_daemon_thread(call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Runs a blocking call in a daemon thread of its own.

    With a pool, the process would wait for the thread at exit, however long a server drags on.
    """
    result = Future[Result]()

    def run() -> None:
        try:
            if result.set_running_or_notify_cancel():
                result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
