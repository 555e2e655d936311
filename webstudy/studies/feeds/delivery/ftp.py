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

from webstudy.studies.feeds.delivery.parcels import Undeliverable
from webstudy.studies.feeds.delivery.uploading import Refused, folder_of

_BLOCK = 64 * 1024
# A missing file and a missing right have the same code, 550, so only the words tell them apart.
_MISSING = re.compile(r"no such|not found|not exist|n't exist|cannot find", re.IGNORECASE)
_FORBIDDEN = re.compile(r"^50[02]|denied|privilege|permi[st]|not allowed|forbid", re.IGNORECASE)


@contextmanager
def ftp_folder(url: SplitResult, timeout: float) -> Iterator["FtpFolder"]:
    """Logs in, and gives the URL's folder, which is made if need be."""
    client = _SecureFtp(context=ssl.create_default_context()) if url.scheme == "ftps" else _Ftp()
    try:
        with closing(client) as ftp:
            ftp.connect(url.hostname or "", url.port or ftplib.FTP_PORT, timeout)
            ftp.login(unquote(url.username or ""), unquote(url.password or ""))
            if isinstance(ftp, _SecureFtp):
                ftp.prot_p()
            yield FtpFolder(ftp, folder_of(url))
            with suppress(*ftplib.all_errors):
                ftp.putcmd("QUIT")
    except ftplib.Error as error:
        raise _failure(error) from None
    except EOFError:
        raise Undeliverable("the server hung up", may_pass=True) from None


class FtpFolder:
    """The folder in which an FTP session works."""

    def __init__(self, ftp: ftplib.FTP, path: PurePosixPath) -> None:
        self._ftp = ftp
        self._rest = PurePosixPath()
        """The part of the path that could not be entered. A drop box may take files even so."""
        self._obstacle = ""
        for part in path.parts:
            self._enter(self._rest / part)

    def store(self, name: str, data: BinaryIO) -> None:
        try:
            self._ftp.storbinary(f"STOR {self._rest / name}", data, _BLOCK)
        except Refused as refusal:
            raise Refused(f"{self._obstacle or 'the upload is refused'}: {refusal}") from None
        except (ftplib.error_perm, ftplib.error_temp) as error:
            raise _failure(error) from None

    def rename(self, name: str, new_name: str) -> None:
        with _refusals():
            self._ftp.rename(str(self._rest / name), str(self._rest / new_name))

    def delete(self, name: str) -> None:
        with _refusals():
            self._ftp.delete(str(self._rest / name))

    def size(self, name: str) -> int | None:
        with suppress(ftplib.Error, ValueError):  # not every server has this command
            return self._ftp.size(str(self._rest / name))
        return None

    def _enter(self, folder: PurePosixPath) -> None:
        self._rest = PurePosixPath()
        self._obstacle = ""
        with suppress(ftplib.error_perm):
            self._ftp.cwd(str(folder))
            return
        obstacle = ""
        try:
            self._ftp.mkd(str(folder))
        except ftplib.error_perm as error:  # another feed may just have made it
            obstacle = f"the folder {folder} can be neither entered nor made ({error})"
        try:
            self._ftp.cwd(str(folder))
        except ftplib.error_perm:
            self._rest = folder
            self._obstacle = obstacle


class _Ftp(ftplib.FTP):
    def makepasv(self) -> tuple[str, int]:
        """Falls back on EPSV, which ftplib uses only with IPv6."""
        with suppress(ftplib.Error):
            return super().makepasv()
        assert self.sock
        try:
            answer = self.sendcmd("EPSV")
        except ftplib.error_perm as error:
            why = f"the server allows neither PASV nor EPSV: {error}"
            raise Undeliverable(why, may_pass=False) from None
        return ftplib.parse229(answer, self.sock.getpeername())

    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Tells a transfer that is refused at its start from one that fails on the way."""
        with _refusals():
            return ftplib.FTP.ntransfercmd(self, cmd, rest)


class _SecureFtp(_Ftp, ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        """Sends the data in the TLS session of the commands, as vsftpd and FileZilla demand."""
        plain, size = super().ntransfercmd(cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        secure = self.context.wrap_socket(
            plain, server_hostname=self.host, session=self.sock.session
        )
        return secure, size


@contextmanager
def _refusals() -> Iterator[None]:
    """Raises `Refused` for a permanent error, and for a temporary one that speaks of rights."""
    try:
        yield
    except (ftplib.error_perm, ftplib.error_temp) as error:
        is_missing = bool(_MISSING.search(str(error)))
        is_forbidden = bool(_FORBIDDEN.search(str(error))) and not is_missing
        if isinstance(error, ftplib.error_temp) and not (is_missing or is_forbidden):
            raise
        raise Refused(str(error), is_forbidden=is_forbidden, is_missing=is_missing) from None


def _failure(error: Exception) -> Undeliverable:
    return Undeliverable(str(error), may_pass=not isinstance(error, ftplib.error_perm))
