"""A folder on an FTP server, with or without TLS."""

import ftplib
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import SplitResult, unquote

from webstudy.studies.feeds.delivery.jobs import DeliveryError
from webstudy.studies.feeds.delivery.uploading import RequestRefused, remote_path

_BLOCK = 64 * 1024
# A missing file and a missing right have the same code, 550, so only the words tell them apart.
_MISSING = re.compile(r"no such|not found|not exist|n't exist|cannot find", re.IGNORECASE)
_FORBIDDEN = re.compile(r"^50[02]|denied|privilege|permi[st]|not allowed|forbid", re.IGNORECASE)


@contextmanager
def ftp_folder(url: SplitResult, timeout: float) -> Iterator["FtpFolder"]:
    """Logs in, and gives the URL's folder, which is made if need be."""
    client = (
        _SecureFtp(context=ssl.create_default_context()) if url.scheme == "ftps" else _PlainFtp()
    )
    try:
        with closing(client) as ftp:
            ftp.connect(url.hostname or "", url.port or ftplib.FTP_PORT, timeout)
            ftp.login(unquote(url.username or ""), unquote(url.password or ""))
            if isinstance(ftp, _SecureFtp):
                ftp.prot_p()
            yield FtpFolder(ftp, remote_path(url))
            with suppress(*ftplib.all_errors):
                ftp.putcmd("QUIT")
    except ftplib.Error as error:
        raise _delivery_error(error) from None
    except EOFError:
        raise DeliveryError("the server hung up", is_transient=True) from None


class FtpFolder:
    """A `RemoteFolder` in an FTP session."""

    def __init__(self, ftp: ftplib.FTP, path: PurePosixPath) -> None:
        self._ftp = ftp
        self._unentered = PurePosixPath()
        """The part of the path that could not be entered. A drop box may take files even so."""
        self._folder_error = ""
        for part in path.parts:
            self._enter(self._unentered / part)

    def store(self, name: str, data: BinaryIO) -> None:
        try:
            self._ftp.storbinary(f"STOR {self._unentered / name}", data, _BLOCK)
        except RequestRefused as refusal:
            raise RequestRefused(
                f"{self._folder_error or 'the upload is refused'}: {refusal}"
            ) from None
        except (ftplib.error_perm, ftplib.error_temp) as error:
            raise _delivery_error(error) from None

    def rename(self, name: str, new_name: str) -> None:
        with _raising_refusals():
            self._ftp.rename(str(self._unentered / name), str(self._unentered / new_name))

    def delete(self, name: str) -> None:
        with _raising_refusals():
            self._ftp.delete(str(self._unentered / name))

    def size(self, name: str) -> int | None:
        with suppress(ftplib.Error, ValueError):  # not every server has this command
            return self._ftp.size(str(self._unentered / name))
        return None

    def _enter(self, folder: PurePosixPath) -> None:
        """Changes into a folder, making it if need be. If that fails, files are named by path."""
        self._unentered = PurePosixPath()
        self._folder_error = ""
        with suppress(ftplib.error_perm):
            self._ftp.cwd(str(folder))
            return
        folder_error = ""
        try:
            self._ftp.mkd(str(folder))
        except ftplib.error_perm as error:  # another feed may just have made it
            folder_error = f"the folder {folder} can be neither entered nor made ({error})"
        try:
            self._ftp.cwd(str(folder))
        except ftplib.error_perm:
            self._unentered = folder
            self._folder_error = folder_error


class _PlainFtp(ftplib.FTP):
    def makepasv(self) -> tuple[str, int]:
        """Falls back on EPSV, which ftplib uses only with IPv6."""
        with suppress(ftplib.Error):
            return super().makepasv()
        assert self.sock
        try:
            answer = self.sendcmd("EPSV")
        except ftplib.error_perm as error:
            why = f"the server allows neither PASV nor EPSV: {error}"
            raise DeliveryError(why, is_transient=False) from None
        return ftplib.parse229(answer, self.sock.getpeername())

    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Tells a transfer that is refused at its start from one that fails on the way."""
        with _raising_refusals():
            return ftplib.FTP.ntransfercmd(self, cmd, rest)


class _SecureFtp(_PlainFtp, ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Sends the data in the TLS session of the commands, as vsftpd and FileZilla demand."""
        plain, size = super().ntransfercmd(cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        secure = self.context.wrap_socket(
            plain, server_hostname=self.host, session=self.sock.session
        )
        return secure, size


@contextmanager
def _raising_refusals() -> Iterator[None]:
    """Raises `RequestRefused` for a 5xx reply, and for a 4xx about rights or a missing file."""
    try:
        yield
    except (ftplib.error_perm, ftplib.error_temp) as error:
        is_missing = bool(_MISSING.search(str(error)))
        is_forbidden = bool(_FORBIDDEN.search(str(error))) and not is_missing
        if isinstance(error, ftplib.error_temp) and not (is_missing or is_forbidden):
            raise
        raise RequestRefused(str(error), is_forbidden=is_forbidden, is_missing=is_missing) from None


def _delivery_error(error: Exception) -> DeliveryError:
    """In FTP a 5xx reply is permanent, and a 4xx reply is transient."""
    return DeliveryError(str(error), is_transient=not isinstance(error, ftplib.error_perm))
