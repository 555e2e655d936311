"""Logs in to an SSH server, once its host key is seen to be the right one."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

import asyncssh

from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.parcels import Undeliverable

_PORT = 22
_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")
# The kinds of host key, each as the signatures that it makes.
_KINDS = (
    ("ssh-ed25519",),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    ("rsa-sha2-512", "rsa-sha2-256"),
)


class _HostCheck(asyncssh.SSHClient):
    """Judges a host key that is not in known_hosts, and keeps those that it has turned down."""

    def __init__(self, fingerprints: tuple[str, ...]) -> None:
        self._fingerprints = fingerprints
        self.strangers: list[asyncssh.SSHKey] = []

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        if key.get_fingerprint() in self._fingerprints:
            return True
        self.strangers.append(key)
        return False


async def log_in(address: Address, timeout: float) -> asyncssh.SSHClientConnection:
    """Connects and logs in. It raises `Undeliverable` if the host or the login is not accepted."""
    url = address.url()
    check = _HostCheck(address.host_keys)
    host = url.hostname or ""
    port = url.port or _PORT
    known = asyncssh.SSHKnownHosts() if address.host_keys else _known_hosts()
    credentials, described = _credentials(address)
    options = {"client_factory": lambda: check, "known_hosts": known, **credentials}
    # ~/.ssh/config is not read, as it could switch the check off or name another host.
    options |= {"config": None, "connect_timeout": timeout, "gss_host": None}
    is_listed = any(known.match(host, "", None if port == _PORT else port)[:3])
    # A server has a key of each kind and shows only one, while a fingerprint may be of any.
    kinds = _KINDS if address.host_keys else ()
    failure: asyncssh.Error
    for algorithms in ((), *kinds):
        try:
            return await asyncssh.connect(host, port, server_host_key_algs=algorithms, **options)
        except asyncssh.PermissionDenied:
            raise Undeliverable(f"the server refuses {described}", may_pass=False) from None
        except asyncssh.HostKeyNotVerifiable as error:
            failure = error
        except asyncssh.KeyExchangeFailed as error:
            if not check.strangers and not (is_listed and "host key" in error.reason):
                raise
            failure = error
    shown = f"it shows {check.strangers[0].get_fingerprint()}" if check.strangers else ""
    raise Undeliverable(_advice(address, is_listed, shown or failure.reason), may_pass=False)


def _advice(address: Address, is_listed: bool, shown: str) -> str:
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
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise Undeliverable(f"{path}: {error.strerror}", may_pass=False) from None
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
        key, is_locked = _private_key(address, address.ssh_key, password)
        options |= {"client_keys": [key], "agent_path": None}
        if is_locked:  # the password was the key's, and is not for the server to see
            options["password"] = None
        return options, f"this user with the key {address.ssh_key}"
    if password:  # each key that is offered in vain would use up one of the server's few tries
        return options | {"client_keys": None}, "this user and password"
    return options, "the keys in ~/.ssh and the agent: give a password in the URL, or an ssh_key"


def _private_key(
    address: Address, path: Path, password: str | None
) -> tuple[asyncssh.SSHKey, bool]:
    """Reads a private key, and says whether it took the password to unlock it."""
    try:
        text = path.read_bytes().replace(b"\r\n", b"\n")
        try:
            return asyncssh.import_private_key(text), False
        except asyncssh.KeyImportError:
            if not password:
                raise
            return asyncssh.import_private_key(text, password), True
    except OSError as error:
        why = error.strerror
    except (asyncssh.KeyImportError, asyncssh.KeyEncryptionError) as error:
        why = (
            f"{error}. It must be a private key in OpenSSH's or PEM format;"
            " if it has a passphrase, give that as the URL's password"
        )
    key = address.key.removesuffix("deliver") + "ssh_key"
    raise Undeliverable(f"{key}: {path}: {why}", may_pass=False)
