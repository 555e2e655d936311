"""A folder on an SFTP server. It needs the extra `sftp`."""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import BinaryIO, TypeVar

import asyncssh

from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.parcels import Undeliverable
from webstudy.studies.feeds.delivery.ssh_login import log_in
from webstudy.studies.feeds.delivery.uploading import Refused, folder_of

_BLOCK = 256 * 1024
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.ConnectionLost)
_FORBIDDEN = (asyncssh.SFTPPermissionDenied, asyncssh.SFTPOpUnsupported)
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)

Answer = TypeVar("Answer")

logging.getLogger("asyncssh").setLevel(logging.WARNING)  # it logs each step of each session


@contextmanager
def sftp_folder(address: Address, timeout: float) -> Iterator["SftpFolder"]:
    """Logs in, and gives the address's folder, which is made if need be."""
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            connection = runner.run(log_in(address, timeout))
            try:
                yield SftpFolder(connection, folder_of(address.url()), runner, timeout)
            finally:
                connection.abort()
                runner.run(connection.wait_closed())
    except TimeoutError:
        why = f"the server did not answer within {timeout:g} s (DOWNLOAD_TIMEOUT)"
        raise Undeliverable(why, may_pass=True) from None
    except ConnectionRefusedError:  # asyncio's own words do not say what has happened
        raise Undeliverable("Connection refused", may_pass=True) from None
    except asyncssh.Error as error:
        may_pass = not isinstance(error, asyncssh.KeyExchangeFailed)
        raise Undeliverable(error.reason or "the server hung up", may_pass=may_pass) from None


class SftpFolder:
    """A folder in an SFTP session. Each request blocks, for `timeout` seconds at most."""

    def __init__(
        self,
        connection: asyncssh.SSHClientConnection,
        path: PurePosixPath,
        runner: asyncio.Runner,
        timeout: float,
    ) -> None:
        self._path = path
        self._runner = runner
        self._timeout = timeout
        try:
            self._sftp = self._wait(connection.start_sftp_client())
        except (asyncssh.ChannelOpenError, asyncssh.SFTPError):
            why = "the login works, but the server starts no SFTP session for this user"
            raise Undeliverable(why, may_pass=True) from None
        self._obstacle = ""
        self._make(path)

    def store(self, name: str, data: BinaryIO) -> None:
        try:
            file = self._ask(self._sftp.open(self._path / name, "wb"))
        except Refused as refusal:
            why = self._obstacle if refusal.is_missing else ""
            raise Refused(f"{why or 'the upload is refused'}: {refusal}") from None
        try:
            while block := data.read(_BLOCK):
                self._ask(file.write(block))
            self._ask(file.close())
        except Refused as refusal:
            why = f"the server could not write the file, and its disk may be full: {refusal}"
            raise Undeliverable(why, may_pass=not refusal.is_forbidden) from None

    def rename(self, name: str, new_name: str) -> None:
        old = self._path / name
        new = self._path / new_name
        try:
            self._ask(self._sftp.posix_rename(old, new))  # which replaces a file in one step
        except Refused as refusal:
            if refusal.is_missing:
                raise
            self._ask(self._sftp.rename(old, new))

    def delete(self, name: str) -> None:
        self._ask(self._sftp.remove(self._path / name))

    def size(self, name: str) -> int | None:
        return self._ask(self._sftp.stat(self._path / name)).size

    def _make(self, folder: PurePosixPath) -> None:
        """Makes a folder and its parents. A drop box may refuse all this, and yet take files."""
        if folder == folder.parent:
            return
        with suppress(Refused):
            self._ask(self._sftp.stat(folder))
            return
        self._make(folder.parent)
        try:
            self._ask(self._sftp.mkdir(folder))
        except Refused as refusal:
            if not refusal.is_missing:  # or else it is a parent that could not be made
                self._obstacle = f"the folder {folder} cannot be made ({refusal})"

    def _ask(self, request: Awaitable[Answer]) -> Answer:
        try:
            return self._wait(request)
        except _LOST:
            raise
        except asyncssh.SFTPError as error:
            is_forbidden = isinstance(error, _FORBIDDEN)
            is_missing = isinstance(error, _MISSING)
            raise Refused(error.reason, is_forbidden=is_forbidden, is_missing=is_missing) from None

    def _wait(self, request: Awaitable[Answer]) -> Answer:
        return self._runner.run(asyncio.wait_for(request, self._timeout))
