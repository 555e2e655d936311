"""Lays out a copy: which file each URL gets, and how one file refers to another."""

import posixpath
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import quote, unquote

from webstudy.pages.urls import absolute_url
from webstudy.studies.links.checking.extraction import READABLE, link_to
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.mirror.file_names import file_names
from webstudy.studies.links.mirror.masks import mask_variables
from webstudy.studies.links.mirror.rewriting import Destination
from webstudy.studies.links.mirror.sprites import Sprite
from webstudy.studies.links.mirror.store import MirrorStore, Original


class Layout:
    """The files of one copy, given the answers of a run. These are a file's `Surroundings`."""

    def __init__(self, store: MirrorStore, answers: Mapping[str, Original], start: str) -> None:
        self._store = store
        self._answers = answers
        files = {url: answer for url, answer in answers.items() if not answer.location}
        self._twins = self._twins_among(files, start)
        self.files = {url: file for url, file in files.items() if url not in self._twins}
        self.names = file_names({url: file.media_type for url, file in self.files.items()}, start)
        self._sprites: dict[str, Sprite] = {}

    def destination(self, own: str, base: str, written: str) -> Destination:
        """Leads a reference in the file of `own` to the copy, or without one to the original."""
        link = link_to(written, base, 0, "", False)
        if link is None or link.flaw:
            return Destination(written)
        file, fragment = self._ending(link.target)
        ending = f"#{fragment or link.fragment}" if fragment or link.fragment else ""
        if file is None:
            is_absolute = absolute_url(written) == absolute_url(written, base)
            return Destination(written if is_absolute else link.target + ending)
        if file.url == own and written.strip()[:1] in ("", "#"):
            return Destination(written, file)
        folder = posixpath.dirname(f"/{self.names[own]}")
        path = posixpath.relpath(f"/{self.names[file.url]}", folder)
        # Beyond ASCII, what a page's own spelling means depends on the encoding it is read in.
        written_path = unquote(written.partition("#")[0]).removeprefix("./")
        is_right = written.isascii() and written_path == path and "%2f" not in written.lower()
        return Destination(written if is_right and not fragment else quote(path) + ending, file)

    def has(self, url: str) -> bool:
        return url in self.files or url in self._twins

    def _ending(self, url: str) -> tuple[Original | None, str]:
        """Follows a URL's redirects, and gives its file and the fragment that they have added."""
        fragment = ""
        for _step in range(MAX_REDIRECTS + 1):
            answer = self._answers.get(url)
            if answer is None or not answer.location:
                break
            url, _, added = answer.location.partition("#")
            fragment = added or fragment
        file = self.files.get(self._twins.get(url, url))
        return file, fragment if file else ""

    def body(self, file: Original) -> bytes:
        return self._store.body(file.url)

    def sprite(self, file: Original) -> Sprite:
        if file.url not in self._sprites:
            self._sprites[file.url] = Sprite(self.body(file))
        return self._sprites[file.url]

    def is_used_as_mask(self, variable: str) -> bool:
        return variable.startswith("--") and variable in self._mask_variables

    @cached_property
    def _mask_variables(self) -> set[str]:
        texts = (self.body(file) for file in self.files.values() if file.media_type in READABLE)
        return mask_variables(texts)

    def _twins_among(self, files: Mapping[str, Original], start: str) -> dict[str, str]:
        """Finds each directory that is the same page as its index.html, so they share a file."""
        twins = {}
        for url, file in files.items():
            index = f"{url}index.html"
            if url.endswith("/") and index in files and self.body(file) == self.body(files[index]):
                twins.update({url: index} if index == start else {index: url})
        return twins
