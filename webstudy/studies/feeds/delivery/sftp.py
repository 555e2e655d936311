"""A folder on an SFTP server, and the SSH login. It needs the extra `sftp`."""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TypeVar
from urllib.parse import unquote

import asyncssh

from webstudy.runs.user_files import read_text
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.jobs import DeliveryError
from webstudy.studies.feeds.delivery.uploading import RequestRefused, remote_path

_BLOCK = 256 * 1024
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.ConnectionLost)
_FORBIDDEN = (asyncssh.SFTPPermissionDenied, asyncssh.SFTPOpUnsupported)
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)

Result = TypeVar("Result")

logging.getLogger("asyncssh").setLevel(logging.WARNING)  # it logs each step of each session

_PORT = 22
_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")
# For each type of host key, the signature algorithms that use it.
_HOST_KEY_ALGORITHMS = (
    ("ssh-ed25519",),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    ("rsa-sha2-512", "rsa-sha2-256"),
)


@contextmanager
def sftp_folder(address: Address, timeout: float) -> Iterator["SftpFolder"]:
    """Logs in, and gives the address's folder, which is made if need be."""
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            connection = runner.run(_log_in(address, timeout))
            try:
                yield SftpFolder(connection, remote_path(address.url()), runner, timeout)
            finally:
                connection.abort()
                runner.run(connection.wait_closed())
    except TimeoutError:
        why = f"the server did not answer within {timeout:g} s (DOWNLOAD_TIMEOUT)"
        raise DeliveryError(why, is_transient=True) from None
    except ConnectionRefusedError:  # asyncio's own words do not say what has happened
        raise DeliveryError("Connection refused", is_transient=True) from None
    except asyncssh.Error as error:
        is_transient = not isinstance(error, asyncssh.KeyExchangeFailed)
        raise DeliveryError(
            error.reason or "the server hung up", is_transient=is_transient
        ) from None


class SftpFolder:
    """A `RemoteFolder` in an SFTP session. Each request blocks, for `timeout` seconds at most."""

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
            raise DeliveryError(why, is_transient=True) from None
        self._folder_error = ""
        self._make_folders(path)

    def store(self, name: str, data: BinaryIO) -> None:
        try:
            file = self._request(self._sftp.open(self._path / name, "wb"))
        except RequestRefused as refusal:
            why = self._folder_error if refusal.is_missing else ""
            raise RequestRefused(f"{why or 'the upload is refused'}: {refusal}") from None
        try:
            while block := data.read(_BLOCK):
                self._request(file.write(block))
            self._request(file.close())
        except RequestRefused as refusal:
            why = f"the server could not write the file, and its disk may be full: {refusal}"
            raise DeliveryError(why, is_transient=not refusal.is_forbidden) from None

    def rename(self, name: str, new_name: str) -> None:
        old = self._path / name
        new = self._path / new_name
        try:
            self._request(self._sftp.posix_rename(old, new))  # which replaces a file in one step
        except RequestRefused as refusal:
            if refusal.is_missing:
                raise
            self._request(self._sftp.rename(old, new))

    def delete(self, name: str) -> None:
        self._request(self._sftp.remove(self._path / name))

    def size(self, name: str) -> int | None:
        return self._request(self._sftp.stat(self._path / name)).size

    def _make_folders(self, folder: PurePosixPath) -> None:
        """Makes a folder and its parents. A drop box may refuse all this, and yet take files."""
        if folder == folder.parent:
            return
        with suppress(RequestRefused):
            self._request(self._sftp.stat(folder))
            return
        self._make_folders(folder.parent)
        try:
            self._request(self._sftp.mkdir(folder))
        except RequestRefused as refusal:
            if not refusal.is_missing:  # or else it is a parent that could not be made
                self._folder_error = f"the folder {folder} cannot be made ({refusal})"

    def _request(self, request: Awaitable[Result]) -> Result:
        try:
            return self._wait(request)
        except _LOST:
            raise
        except asyncssh.SFTPError as error:
            is_forbidden = isinstance(error, _FORBIDDEN)
            is_missing = isinstance(error, _MISSING)
            raise RequestRefused(
                error.reason, is_forbidden=is_forbidden, is_missing=is_missing
            ) from None

    def _wait(self, request: Awaitable[Result]) -> Result:
        return self._runner.run(asyncio.wait_for(request, self._timeout))


class _HostKeyCheck(asyncssh.SSHClient):
    """Accepts a host key that is not in known_hosts if it has one of the given fingerprints."""

    def __init__(self, fingerprints: tuple[str, ...]) -> None:
        self._fingerprints = fingerprints
        self.rejected_keys: list[asyncssh.SSHKey] = []

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        if key.get_fingerprint() in self._fingerprints:
            return True
        self.rejected_keys.append(key)
        return False


async def _log_in(address: Address, timeout: float) -> asyncssh.SSHClientConnection:
    """Verifies the host key, and only then logs in. Raises `DeliveryError` if either fails."""
    url = address.url()
    check = _HostKeyCheck(address.host_keys)
    host = url.hostname or ""
    port = url.port or _PORT
    known = asyncssh.SSHKnownHosts() if address.host_keys else _known_hosts()
    credentials, described = _credentials(address)
    options = {"client_factory": lambda: check, "known_hosts": known, **credentials}
    # ~/.ssh/config is not read, as it could switch the check off or name another host.
    options |= {"config": None, "connect_timeout": timeout, "gss_host": None}
    is_listed = any(known.match(host, "", None if port == _PORT else port)[:3])
    # A server has a key of each kind and shows only one, while a fingerprint may be of any.
    kinds = _HOST_KEY_ALGORITHMS if address.host_keys else ()
    failure: asyncssh.Error
    for algorithms in ((), *kinds):
        try:
            return await asyncssh.connect(host, port, server_host_key_algs=algorithms, **options)
        except asyncssh.PermissionDenied:
            raise DeliveryError(f"the server refuses {described}", is_transient=False) from None
        except asyncssh.HostKeyNotVerifiable as error:
            failure = error
        except asyncssh.KeyExchangeFailed as error:
            if not check.rejected_keys and not (is_listed and "host key" in error.reason):
                raise
            failure = error
    shown = f"it shows {check.rejected_keys[0].get_fingerprint()}" if check.rejected_keys else ""
    raise DeliveryError(
        _host_key_message(address, is_listed, shown or failure.reason), is_transient=False
    )


def _host_key_message(address: Address, is_listed: bool, shown: str) -> str:
    url = address.url()
    feed = address.key.removesuffix(".deliver")
    if address.host_keys or is_listed:
        where = f"{feed}.host_key" if address.host_keys else "known_hosts"
        return (
            f"the host key of {url.hostname} has changed, or this is another server: {shown},"
            f" which does not match {where}. Nothing was sent. Ask the customer for the"
            f' fingerprint of their key, and set host_key = "SHA256:…" in [{feed}] to that'
        )
    return (
        f"the host key of {url.hostname} is unknown: {shown}. Nothing was sent. If the customer"
        f' confirms that fingerprint, set host_key = "SHA256:…" in [{feed}] to it, or add the'
        " server to ~/.ssh/known_hosts"
    )


def _known_hosts() -> asyncssh.SSHKnownHosts:
    known = asyncssh.SSHKnownHosts()
    for path in (Path(name).expanduser() for name in _KNOWN_HOSTS):
        try:
            lines = read_text(path).splitlines()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise DeliveryError(f"{path}: {error.strerror}", is_transient=False) from None
        except ValueError as error:
            raise DeliveryError(f"{path}: {error}", is_transient=False) from None
        for line in lines:
            try:
                known.load(line)
            except ValueError:  # OpenSSH also passes over a damaged line
                continue
    return known


def _credentials(address: Address) -> tuple[dict[str, Any], str]:
    """Returns the options of the login, and what a message may call them."""
    url = address.url()
    password = unquote(url.password) if url.password else None
    options: dict[str, Any] = {"username": unquote(url.username or "") or (), "password": password}
    if address.ssh_key:
        key, is_encrypted = _private_key(address, address.ssh_key, password)
        options |= {"client_keys": [key], "agent_path": None}
        if is_encrypted:  # the password was the key's, and is not for the server to see
            options["password"] = None
        return options, f"this user with the key {address.ssh_key}"
    if password:  # each key that is offered in vain would use up one of the server's few attempts
        return options | {"client_keys": None}, "this user and password"
    return options, "the keys in ~/.ssh and the agent: give a password in the URL, or an ssh_key"


def _private_key(
    address: Address, path: Path, password: str | None
) -> tuple[asyncssh.SSHKey, bool]:
    """Reads a private key, and says whether the password was needed to decrypt it."""
    try:
        text = read_text(path).encode()
        try:
            return asyncssh.import_private_key(text), False
        except asyncssh.KeyImportError:
            if not password:
                raise
            return asyncssh.import_private_key(text, password), True
    except OSError as error:
        why = error.strerror
    except ValueError as error:  # asyncssh's errors about a key are of this class too
        why = (
            f"{error}. It must be a private key in OpenSSH's or PEM format;"
            " if it has a passphrase, give that as the URL's password"
        )
    key = address.key.removesuffix("deliver") + "ssh_key"
    raise DeliveryError(f"{key}: {path}: {why}", is_transient=False)
