"""Lays out a copy: which file each URL gets, and how one file refers to another."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from urllib.parse import quote, unquote

from webstudy.pages.urls import absolute_url
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.checking.resolving import PARSED_TYPES, resolve_link
from webstudy.studies.links.mirror.file_names import file_names
from webstudy.studies.links.mirror.rewriting import Destination, Sprite
from webstudy.studies.links.mirror.store import MirrorStore, StoredResponse

_MASK_OR_VARIABLE = re.compile(
    rb"(mask[\w-]{0,20}|--(?<![\w-]--)[\w-]{1,100})\s*:([^;{}<>]{0,200})"
)
_VARIABLE = re.compile(rb"var\(\s*(--[\w-]+)")


class MirrorLayout:
    """The files of one copy and their paths. It is the `LinkResolver` for rewriting them."""

    def __init__(
        self, store: MirrorStore, responses: Mapping[str, StoredResponse], start: str
    ) -> None:
        self._store = store
        self._responses = responses
        files = {url: response for url, response in responses.items() if not response.location}
        self._duplicates = self._find_duplicates(files, start)
        self.files = {url: file for url, file in files.items() if url not in self._duplicates}
        """The URLs that get a file, each with its response."""
        self.names = file_names({url: file.media_type for url, file in self.files.items()}, start)
        """The path of each of those files within the copy."""
        self._sprites: dict[str, Sprite] = {}

    def destination(self, own: str, base: str, written: str) -> Destination:
        """Points a reference in the file of `own` at the copied file, or else at the original."""
        link = resolve_link(written, base, 0, "", False)
        if link is None or link.flaw:
            return Destination(written)
        file, redirect_fragment = self._follow_redirects(link.target)
        fragment = redirect_fragment or link.fragment
        suffix = f"#{fragment}" if fragment else ""
        if file is None:
            is_absolute = absolute_url(written) == absolute_url(written, base)
            return Destination(written if is_absolute else link.target + suffix)
        if file.url == own and written.strip()[:1] in ("", "#"):
            return Destination(written, file)
        folder = posixpath.dirname(f"/{self.names[own]}")
        path = posixpath.relpath(f"/{self.names[file.url]}", folder)
        # Beyond ASCII, what a page's own spelling means depends on the encoding it is read in.
        written_path = unquote(written.partition("#")[0]).removeprefix("./")
        is_right = written.isascii() and written_path == path and "%2f" not in written.lower()
        if is_right and not redirect_fragment:
            return Destination(written, file)
        return Destination(quote(path) + suffix, file)

    def has(self, url: str) -> bool:
        """True if the copy has a file for this very URL."""
        return url in self.files or url in self._duplicates

    def _follow_redirects(self, url: str) -> tuple[StoredResponse | None, str]:
        """Follows a URL's redirects, and returns its file and the fragment that they have added."""
        fragment = ""
        for _step in range(MAX_REDIRECTS + 1):
            response = self._responses.get(url)
            if response is None or not response.location:
                break
            url, _, added = response.location.partition("#")
            fragment = added or fragment
        file = self.files.get(self._duplicates.get(url, url))
        return file, fragment if file else ""

    def body(self, file: StoredResponse) -> bytes:
        return self._store.body(file.url)

    def sprite(self, file: StoredResponse) -> Sprite:
        if file.url not in self._sprites:
            self._sprites[file.url] = Sprite(self.body(file))
        return self._sprites[file.url]

    def is_used_as_mask(self, variable: str) -> bool:
        return variable.startswith("--") and variable in self._mask_variables

    @cached_property
    def _mask_variables(self) -> set[str]:
        texts = (self.body(file) for file in self.files.values() if file.media_type in PARSED_TYPES)
        return _find_mask_variables(texts)

    def _find_duplicates(self, files: Mapping[str, StoredResponse], start: str) -> dict[str, str]:
        """Where a directory and its index.html are the same page, maps one URL to the other."""
        duplicates = {}
        for url, file in files.items():
            index = f"{url}index.html"
            if url.endswith("/") and index in files and self.body(file) == self.body(files[index]):
                if index == start:
                    duplicates[url] = index
                else:
                    duplicates[index] = url
        return duplicates


def _find_mask_variables(texts: Iterable[bytes]) -> set[str]:
    """Returns the CSS variables that a mask uses, directly or through other variables.

    A browser refuses a mask's picture from disk, so a URL in such a variable must be embedded.
    """
    uses: dict[bytes, set[bytes]] = defaultdict(set)
    for text in texts:
        for name, value in _MASK_OR_VARIABLE.findall(text):
            uses[name.lower()].update(_VARIABLE.findall(value.lower()))
    stack = [name for name in uses if name.startswith(b"mask")]
    found: set[bytes] = set()
    while stack:
        new = uses[stack.pop()] - found
        found |= new
        stack += new
    return {name.decode() for name in found}
