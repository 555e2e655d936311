"""Puts an archive into a folder, an FTP server or an S3 bucket: whole, or not at all.

All of this blocks, and is run in threads.
"""

import ftplib
import logging
import os
import shutil
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote

from webstudy.feeds.addresses import Address

_BLOCK = 64 * 1024
_S3_CLIENTS_LOCK = threading.Lock()


class Undeliverable(Exception):
    """A delivery has failed. `may_pass` says whether another try might succeed."""

    def __init__(self, why: str, *, may_pass: bool) -> None:
        super().__init__(why)
        self.may_pass = may_pass


@dataclass(frozen=True)
class Parcel:
    """An archive to deliver, and the name that it has at its destination until it is whole."""

    archive: Path
    draft_name: str
    """It is the same for each edition of a feed, so that broken-off uploads do not pile up."""


class Courier:
    """Delivers archives to any kind of destination. Several threads may share one."""

    def __init__(self, timeout: float, s3_options: Mapping[str, str | None]) -> None:
        self._timeout, self._s3_options = timeout, s3_options
        self._s3_clients: dict[tuple[str | None, ...], Any] = {}

    def deliver(self, parcel: Parcel, address: Address) -> None:
        """Tries once to deliver the parcel, and raises `Undeliverable` if that fails."""
        try:
            if not address.is_remote:
                _copy(parcel, address.path)
                return
            url = address.url()
            if url.scheme == "s3":
                self._put(parcel, url)
            else:
                self._upload(parcel, url)
        except (ValueError, ftplib.error_perm) as error:  # a bad certificate is a ValueError too
            raise Undeliverable(str(error), may_pass=False) from None
        except (OSError, EOFError, ftplib.Error) as error:
            why = getattr(error, "strerror", None) or str(error) or "the server hung up"
            lasting = PermissionError | FileExistsError | NotADirectoryError
            raise Undeliverable(why, may_pass=not isinstance(error, lasting)) from None

    def _upload(self, parcel: Parcel, url: SplitResult) -> None:
        is_secure = url.scheme == "ftps"
        client = _SecureFtp(context=ssl.create_default_context()) if is_secure else ftplib.FTP()
        with closing(client) as ftp, parcel.archive.open("rb") as data:
            ftp.connect(url.hostname or "", url.port or ftplib.FTP_PORT, self._timeout)
            ftp.login(unquote(url.username or ""), unquote(url.password or ""))
            if isinstance(ftp, _SecureFtp):
                ftp.prot_p()
            for folder in Path(unquote(url.path[1:])).parts:
                _enter(ftp, folder)
            ftp.storbinary(f"STOR {parcel.draft_name}", data, _BLOCK)
            try:
                ftp.rename(parcel.draft_name, parcel.archive.name)
            except ftplib.error_perm:
                # Some servers refuse to rename over a file. Deleting it loses nothing, as an
                # archive of this name has the same stories.
                with suppress(ftplib.error_perm):
                    ftp.delete(parcel.archive.name)
                ftp.rename(parcel.draft_name, parcel.archive.name)
            with suppress(*ftplib.all_errors):
                ftp.putcmd("QUIT")

    def _put(self, parcel: Parcel, url: SplitResult) -> None:
        """Uploads to S3. No draft is needed, as S3 shows an object only once it is whole."""
        try:
            from botocore import exceptions
        except ImportError:
            raise ValueError("s3:// needs boto3: pip install boto3") from None
        key = f"{unquote(url.path).strip('/')}/{parcel.archive.name}".lstrip("/")
        try:
            with parcel.archive.open("rb") as data:
                self._s3(url).put_object(Bucket=url.hostname, Key=key, Body=data)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise Undeliverable(str(error), may_pass=status >= 500 or status == 429) from None
        except exceptions.BotoCoreError as error:
            passing = exceptions.ConnectionError, exceptions.HTTPClientError
            raise Undeliverable(str(error), may_pass=isinstance(error, passing)) from None

    def _s3(self, url: SplitResult) -> Any:
        from botocore import config, session

        logging.getLogger("botocore").setLevel(logging.WARNING)  # it logs signed headers
        options = dict(self._s3_options)
        if url.username:
            options["aws_access_key_id"] = unquote(url.username)
            options["aws_secret_access_key"] = unquote(url.password or "")
            options["aws_session_token"] = None
        limits = config.Config(
            connect_timeout=self._timeout,
            read_timeout=self._timeout,
            retries={"total_max_attempts": 1},
        )
        login = url.username, url.password
        with _S3_CLIENTS_LOCK:
            if login not in self._s3_clients:
                client = session.get_session().create_client("s3", config=limits, **options)
                self._s3_clients[login] = client
        return self._s3_clients[login]


class _SecureFtp(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Sends the data in the TLS session of the commands, as vsftpd and FileZilla demand."""
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        secure = self.context.wrap_socket(
            plain, server_hostname=self.host, session=self.sock.session
        )
        return secure, size


def _enter(ftp: ftplib.FTP, folder: str) -> None:
    try:
        ftp.cwd(folder)
    except ftplib.error_perm:
        with suppress(ftplib.error_perm):  # another feed may just have made it
            ftp.mkd(folder)
        ftp.cwd(folder)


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
