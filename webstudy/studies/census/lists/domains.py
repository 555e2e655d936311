"""Reads `domains=`, which is a file, the URL of one, or the names themselves."""

import hashlib
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from scrapy.settings import BaseSettings

from webstudy.pages.urls import (
    evident_address,
    has_known_tld,
    host_of,
    is_private,
    web_url,
    without_port,
)
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.runs.limits import read_limited
from webstudy.runs.secrets import without_secrets
from webstudy.runs.store import disk_errors
from webstudy.runs.user_files import decode_text
from webstudy.studies.census.lists.columns import BadColumn
from webstudy.studies.census.lists.packed import unpacked
from webstudy.studies.census.lists.rows import DomainList, read_domain_list
from webstudy.studies.census.names import Target, read_target

MAX_LIST_BYTES = 200_000_000

_ATTEMPTS = 4
# These are top-level domains too, but a value that ends in one is more likely a mistyped file.
_FILE_ENDINGS = (".zip", ".md", ".data", ".py", ".sh")
# Two URLs, or a URL that ends after its host, make a list of names. Any other comma is the URL's.
_URLS_AS_NAMES = re.compile(r"^\w+://[^/?,]*/?,|^[^?]*[,\s]\w+://")


def read_domains(text: str, download: Callable[[str], bytes], column: str = "") -> DomainList:
    """Reads the list that the value of `domains=` stands for. `download` fetches a URL.

    Raises `OSError` or `ValueError` if the value is of no use.
    """
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for ~nobody)
    url = list_url(text)
    if url:
        name = url.partition("?")[0].rpartition("/")[2] or host_of(url)
        return read_domain_list(_downloaded_text(download(url)), name, column)
    if os.path.lexists(path) or _is_meant_as_a_file(text):
        data = unpacked(path.read_bytes(), MAX_LIST_BYTES)
        return read_domain_list(decode_text(data), path.name, column)
    if column:
        raise BadColumn("only a list in a file or at a URL has columns")
    return DomainList(iter(_typed_names(text)))


def list_url(text: str) -> str | None:
    """Returns the URL from which the list is to be downloaded, if `domains=` is one."""
    return web_url(text) if "://" in text and not _URLS_AS_NAMES.search(text) else None


def is_from_the_web(text: str) -> bool:
    """True if `domains=` is a list on another host, whose names the user has not typed."""
    url = list_url(text)
    if url is None:
        return False
    address = evident_address(without_port(host_of(url)))
    return not (address and is_private(address))


class ListDownload:
    """Downloads a list once for a census. A resume reads the copy in the census's folder."""

    def __init__(self, settings: BaseSettings, earlier_folder: Path | None) -> None:
        self._settings = settings
        self._earlier_folder = earlier_folder
        self._unsaved: dict[str, bytes] = {}
        self.has_read_the_copy = False

    def read(self, url: str) -> bytes:
        """Returns the list. Raises `OSError` or `ValueError`, or `CannotContinue` for an outage."""
        digest = hashlib.sha256(without_secrets(url).encode()).hexdigest()
        name = f".domains-{digest[:16]}"
        if self._earlier_folder and (self._earlier_folder / name).is_file():
            self.has_read_the_copy = True
            return (self._earlier_folder / name).read_bytes()
        with ThreadPoolExecutor(1) as thread:  # this thread's event loop is busy starting the crawl
            self._unsaved[name] = thread.submit(self._download, url).result()
        return self._unsaved[name]

    def save_in(self, folder: Path) -> None:
        """Keeps the copy, once the folder's census has accepted the list."""
        with disk_errors(folder):
            while self._unsaved:
                name, data = self._unsaved.popitem()
                draft = folder / f"{name}.part"
                draft.write_bytes(data)
                draft.replace(folder / name)

    def _download(self, url: str) -> bytes:
        from webstudy.fetching.client.streams import UrlOpener  # other runs start sooner without it
        from webstudy.fetching.transport import client_options

        opener = UrlOpener.from_settings(self._settings, client_options(self._settings))
        try:
            with replace(opener, attempts=_ATTEMPTS).open(url) as stream:
                data = read_limited(stream, MAX_LIST_BYTES)
        except Unreachable as error:
            raise CannotContinue(f"cannot fetch domains={without_secrets(url)}: {error}") from None
        if len(data) > MAX_LIST_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_LIST_BYTES // 10**6} MB")
        return data


def _downloaded_text(data: bytes) -> str:
    text = decode_text(unpacked(data, MAX_LIST_BYTES))
    # A login page or a file's preview has host names in it too.
    if re.match(r"\s*<[!?a-z]", text, re.IGNORECASE):
        raise ValueError(
            "it is a web page, not a list: give the URL of the file itself, "
            "or to survey that site its bare name"
        )
    return text


def _is_meant_as_a_file(text: str) -> bool:
    if "," in text or "\n" in text or "://" in text:
        return False
    return text.lower().endswith(_FILE_ENDINGS) or not all(map(_typed_name, text.split()))


def _typed_names(text: str) -> list[Target]:
    """Reads names with commas between them. Unlike in a file, one that is wrong is an error."""
    targets = []
    for word in text.replace(",", " ").split():
        target = _typed_name(word)
        if target is None:
            raise ValueError(
                f"there is no such file, and {without_secrets(word)} is neither a host name "
                "nor an http(s) URL"
            )
        targets.append(target)
    return targets


def _typed_name(word: str) -> Target | None:
    """Reads a name that cannot be a file's. `list.csv` has the form of a host name, but is none."""
    target = read_target(word)
    if target is None or "://" in word:
        return target
    hostname = without_port(target.name)
    is_a_host = has_known_tld(hostname) or evident_address(hostname) or hostname != target.name
    return target if is_a_host and "/" not in word.removesuffix("/") else None
