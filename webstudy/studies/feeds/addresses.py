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

from webstudy.runs.secrets import VARIABLE, expand_variables, variables_in

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/+")
_LOGIN = re.compile(r"[^/\\]*:[^/\\]*@")
_SCP_SYNTAX = re.compile(r"[\w.-]+@[\w.-]+:")
_FINGERPRINT = re.compile(r"(?i:SHA256):([A-Za-z0-9+/]{43})(?![A-Za-z0-9+/])")
_PUBLIC_KEY = re.compile(r"(?:ssh|ecdsa)-[\w-]+\s+(AAAA(?:[A-Za-z0-9+/]{4})+[A-Za-z0-9+/=]{4})")
_PASSWORD = re.compile(r"(?<=//)([^/:@]*):.*@")


def resolve_path(folder: Path, written: str) -> Path:
    """Resolves a path from a configuration in `folder`. It may have `~` and backslashes."""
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
    def parse(cls, text: str, folder: Path, schemes: tuple[str, ...], key: str) -> Self:
        """Parses a path relative to `folder`, or a URL with one of the `schemes`.

        For anything else it raises `ValueError`. The message never repeats the text, which may hold
        a password.
        """
        scheme = _SCHEME.match(text)
        if not scheme:
            if VARIABLE.search(text) or _LOGIN.match(text):
                raise ValueError(f"only a URL, such as {schemes[0]}://…, has a login or ${{NAME}}")
            if _SCP_SYNTAX.match(text):
                raise ValueError("a folder on an SSH server is written as sftp://user@host/folder/")
            path = resolve_path(folder, text)
            is_absolute = resolve_path(Path(), text).is_absolute()
            is_elsewhere = is_absolute and not path.is_relative_to(folder)
            shown = path if is_elsewhere else Path(os.path.relpath(path, folder))
            return cls(shown.as_posix(), key, path)
        if scheme[1].lower() not in schemes:
            choices = ", ".join(f"{name}://" for name in schemes)
            raise ValueError(f"it is a path or one of {choices}, not {scheme[1]}://")
        parts = _split_url_template(text)
        if parts is None:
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

    def contains(self, name: str) -> bool:
        """True if `name` is this address, or a file in this folder."""
        if self.name == ".":
            return not (_SCHEME.match(name) or name.startswith(("/", "../")))
        return name == self.name or (not self.is_remote and name.startswith(f"{self.name}/"))

    def name_of(self, file: Path) -> str:
        """Returns the name under which a file in this folder is shown and remembered."""
        return posixpath.normpath(f"{self.name}/{file.relative_to(self.path).as_posix()}")

    def url(self) -> SplitResult:
        """Returns the URL with its variables filled in, or raises `ValueError` if one is unset."""
        try:
            expanded = expand_variables(self._url, os.environ, lambda text: quote(text, safe=""))
        except ValueError as error:
            raise ValueError(f"{self.key}: {error}") from None
        return urlsplit(expanded)

    def secrets(self) -> Iterator[str]:
        """Yields the values that no log, report or feed may show.

        They are the password, and what the environment gives for the path, the query, or a user
        without a password.
        """
        # The question mark of `${NAME?}` must not be taken for the start of the query.
        parts = urlsplit(VARIABLE.sub(r"${\g<name>}", self._url))
        user, _, password = parts.netloc.rpartition("@")[0].partition(":")
        yield VARIABLE.sub(lambda match: os.environ.get(match["name"], ""), unquote(password))
        for name in variables_in(f"{'' if password else user}{parts.path}{parts.query}"):
            yield os.environ.get(name, "")


def _split_url_template(text: str) -> SplitResult | None:
    """Splits a URL with a stand-in for each variable, or returns None if it is malformed."""
    try:
        parts = urlsplit(VARIABLE.sub("1", text))
        has_a_server = parts.hostname and parts.port != 0
    except ValueError:
        return None
    has_a_slash_in_the_password = "@" in parts.path and _PASSWORD.search(text)
    return parts if has_a_server and not has_a_slash_in_the_password else None


def parse_host_key(text: str) -> str:
    """Returns the fingerprint of a host key, given as OpenSSH prints a key or a fingerprint."""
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
