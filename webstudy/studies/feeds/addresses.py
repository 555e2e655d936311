"""Where stories come from and feeds go: a path, or a URL with parts from `${VARIABLES}`."""

import base64
import hashlib
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, quote, unquote, urlsplit

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/+")
_LOGIN = re.compile(r"[^/\\]*:[^/\\]*@")
_AS_FOR_SCP = re.compile(r"[\w.-]+@[\w.-]+:")
_FINGERPRINT = re.compile(r"(?i:SHA256):([A-Za-z0-9+/]{43})(?![A-Za-z0-9+/])")
_PUBLIC_KEY = re.compile(r"(?:ssh|ecdsa)-[\w-]+\s+(AAAA(?:[A-Za-z0-9+/]{4})+[A-Za-z0-9+/=]{4})")
_PASSWORD = re.compile(r"(?<=//)([^/:@]*):.*@")


def path_from(folder: Path, written: str) -> Path:
    """Gives the path that a configuration in a folder means, also if it is written with `\\`."""
    return Path(os.path.normpath(folder / Path(written.replace("\\", "/")).expanduser()))


@dataclass(frozen=True, slots=True)
class Address:
    """A source or a destination from the configuration, on disk or on the network."""

    name: str
    """What is shown: a path from the configuration's folder, or the URL without its password."""
    key: str = field(compare=False)
    """Its key in the configuration, such as `feeds.acme.deliver`."""
    path: Path = Path()
    _url: str = ""
    ssh_key: Path | None = None
    """The private key with which to log in to an SFTP server."""
    host_keys: tuple[str, ...] = ()
    """The fingerprints that an SFTP server's key may have. Without any, known_hosts decides."""

    @classmethod
    def read(cls, text: str, folder: Path, schemes: tuple[str, ...], key: str) -> Self:
        """Reads a path relative to `folder`, or a URL with one of the `schemes`.

        For anything else it raises `ValueError`, with a message for the user.
        """
        scheme = _SCHEME.match(text)
        if not scheme:
            if _VARIABLE.search(text) or _LOGIN.match(text):
                raise ValueError(f"only a URL, such as {schemes[0]}://…, has a login or ${{NAME}}")
            if _AS_FOR_SCP.match(text):
                raise ValueError("a folder on an SSH server is written as sftp://user@host/folder/")
            path = path_from(folder, text)
            is_elsewhere = path_from(Path(), text).is_absolute() and not path.is_relative_to(folder)
            shown = path if is_elsewhere else Path(os.path.relpath(path, folder))
            return cls(shown.as_posix(), key, path)
        if scheme[1].lower() not in schemes:
            choices = ", ".join(f"{name}://" for name in schemes)
            raise ValueError(f"it is a path or one of {choices}, not {scheme[1]}://")
        try:
            parts = urlsplit(_VARIABLE.sub("1", text))
            is_good = parts.hostname and parts.port != 0
            is_good = is_good and not ("@" in parts.path and _PASSWORD.search(text))
        except ValueError:
            is_good = False
        if not is_good:
            example = f"{schemes[0]}://user:${{PASSWORD}}@example.org/news/"
            raise ValueError(f"it cannot be read as a URL, such as {example}")
        name = _PASSWORD.sub(r"\1@", text) if parts.password is not None else text
        return cls(name, key, _url=text)

    def __repr__(self) -> str:
        return self.name

    @property
    def is_remote(self) -> bool:
        return bool(self._url)

    @property
    def scheme(self) -> str:
        return self._url.partition(":")[0].lower()

    def holds(self, name: str) -> bool:
        """Says whether `name` is this address, or a file in this folder."""
        if self.name == ".":
            return not (_SCHEME.match(name) or name.startswith(("/", "../")))
        return name == self.name or (not self.is_remote and name.startswith(f"{self.name}/"))

    def name_of(self, file: Path) -> str:
        """Returns the name under which a file in this folder is shown and remembered."""
        return posixpath.normpath(f"{self.name}/{file.relative_to(self.path).as_posix()}")

    def url(self) -> SplitResult:
        """Returns the URL with its variables filled in, or raises `ValueError` if one is unset."""

        def value(variable: re.Match[str]) -> str:
            if not os.environ.get(variable[1]):
                raise ValueError(f"{self.key}: the environment has no {variable[1]}")
            return quote(os.environ[variable[1]], safe="")

        return urlsplit(_VARIABLE.sub(value, self._url))

    def secrets(self) -> Iterator[str]:
        """Yields the values that no log, report or feed may show.

        They are the password, and what the environment gives for the path, the query, or a user
        without a password.
        """
        parts = urlsplit(self._url)
        user, _, password = parts.netloc.rpartition("@")[0].partition(":")
        yield _VARIABLE.sub(lambda name: os.environ.get(name[1], ""), unquote(password))
        for name in _VARIABLE.findall(f"{'' if password else user}{parts.path}{parts.query}"):
            yield os.environ.get(name, "")


def fingerprint_in(text: str) -> str:
    """Reads a host key's fingerprint or the key itself, as OpenSSH's programs print them."""
    fingerprint = _FINGERPRINT.search(text)
    key = _PUBLIC_KEY.search(text)
    if fingerprint:
        return f"SHA256:{fingerprint[1]}"
    if not key:
        raise ValueError(
            'it must be a fingerprint such as "SHA256:…", which ssh-keygen -l prints,'
            ' or a public key such as "ssh-ed25519 AAAA…"'
        )
    digest = hashlib.sha256(base64.b64decode(key[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"
