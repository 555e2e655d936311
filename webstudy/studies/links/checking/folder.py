"""Reads a site from a folder, as a Linux web server would serve it."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Self
from urllib.parse import quote, unquote

from webstudy.items import Link, Resource, Resources
from webstudy.pages.urls import host_of
from webstudy.studies.links.checking import extraction
from webstudy.studies.links.checking.tree import Kind, Tree, joined
from webstudy.studies.links.plan import Plan

INDEX_FILES = ("index.html", "index.htm", "index.xhtml", "index.shtml")

_BATCH = 200
_AS_IN_URLS = "/!$&'()*+,;=:@[]|~"


def media_type_of(name: str) -> str:
    """Gives the media type that a server would send a file as, or "" if it is unknown."""
    if name.lower().endswith(".shtml"):
        return "text/html"
    media_type, compression = mimetypes.guess_type(f"/{name}")
    return "" if compression else media_type or ""


class Folder:
    """A site on disk. Links between its files are checked without any request.

    `names` are the files whose links are checked. Any other file can still be linked to.
    """

    def __init__(self, plan: Plan, tree: Tree, names: Iterable[str], max_bytes: int) -> None:
        self.plan = plan
        self.tree = tree
        self._max_bytes = max_bytes
        self.unread: dict[str, str] = {}
        """Why a file that should have been read was not, by its name."""
        self.check_only(names)

    def check_only(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        # The file that each known URL of the site leads to, or None if it is missing.
        self._leads_to: dict[str, str | None] = {self.url_of(name): name for name in self.names}
        self._with_anchors = set(self.names)

    @classmethod
    def whole(cls, plan: Plan, tree: Tree, max_bytes: int, without: Iterable[str] = ()) -> Self:
        """Takes every file of the tree, except the names in `without`."""
        left_out = set(without)
        return cls(plan, tree, (name for name in tree.walk() if name not in left_out), max_bytes)

    def to_read(self) -> list[str]:
        """Lists the files whose links will be looked for."""
        return [name for name in self.names if self._is_to_be_read(name)]

    def url_of(self, name: str) -> str:
        return self.plan.url + quote(name, _AS_IN_URLS, errors="surrogateescape")

    def from_the_root(self, name: str, page: str) -> str:
        """Gives the link that begins with a slash and leads from a page to a file."""
        return "/" + self.plan.url.split("/", 3)[3] + name

    def path_of(self, url: str, base: str = "") -> str | None:
        """Returns a URL's path within the folder, or None if it lies outside.

        `base` is where the folder is taken to be served, if that is not the plan's address.
        """
        # http and https are one site, and so are /docs and /docs/.
        base, address = (x.partition(":")[2] for x in (base or self.plan.url, url))
        address = address.partition("?")[0]
        if not f"{address}/".startswith(base):
            return None
        path = unquote(address[len(base) :], errors="surrogateescape")
        return re.sub("/+", "/", path).lstrip("/")

    def served(self, path: str) -> str | None:
        """Returns the file that a path leads to, which for a directory is its index file."""
        is_a_name = path and not path.endswith("/")
        extended = (f"{path}.{extension}" for extension in self.plan.extensions if is_a_name)
        indexes = (joined(path.strip("/"), index) for index in INDEX_FILES)
        names = (path, *extended, *indexes)
        return next((name for name in names if self.tree.kind(name) is Kind.FILE), None)

    def read(self, outside: Callable[[str, Link], None]) -> Iterator[Resources]:
        """Yields the results in batches.

        `outside` is given each link that is not answered here, after the URL of its page.
        """
        batch: list[Resource] = []
        for name in self.names:
            resource = self.file(name)
            resource.role = "file"
            batch.append(resource)
            for link in resource.links:
                if link.flaw:
                    continue
                if link.target not in self._leads_to:
                    batch += self.answers(link.target)
                if link.target not in self._leads_to:
                    outside(resource.url, link)
                elif link.fragment:
                    batch += self._anchors_of(self._leads_to[link.target])
            if len(batch) >= _BATCH:
                yield Resources(tuple(batch), len(self._leads_to))
                batch = []
        yield Resources(tuple(batch), len(self._leads_to))

    def file(self, name: str) -> Resource:
        """Reads one file for its links and anchors, if it is of a type that has any."""
        resource = Resource(self.url_of(name), media_type=self.media_type(name))
        if self._is_to_be_read(name):
            try:
                with (self.tree.root / name).open("rb") as file:
                    if os.fstat(file.fileno()).st_size > self._max_bytes:
                        resource.kind = "limit"
                        resource.detail = "larger than DOWNLOAD_MAXSIZE"
                    else:
                        self.extract(resource, name, file.read())
            except (OSError, RecursionError, UnicodeError) as error:
                resource.kind = "unreadable"
                resource.detail = str(error)
        if resource.kind:
            self.unread[name] = resource.detail
        return resource

    def media_type(self, name: str) -> str:
        return media_type_of(name)

    def extract(self, resource: Resource, name: str, body: bytes) -> None:
        """Fills in the links and anchors of a file."""
        extraction.read(resource, body, resource.media_type)

    def _is_to_be_read(self, name: str) -> bool:
        is_readable = self.media_type(name) in extraction.READABLE
        return is_readable and not self.plan.excludes(self.url_of(name))

    def answers(self, url: str) -> list[Resource]:
        """Answers a new URL, if that can be done from the folder and the plan admits it."""
        if not self.plan.admits(url):
            return []
        path = self.path_of(url)
        if path is None:
            if self.plan.external or host_of(url) != host_of(self.plan.url):
                return []
            return [self.settled(self._above_the_base(url))]
        name = self._leads_to[url] = self.served(path)
        if name is None:
            return [self._missing(url, path)]
        own = self.url_of(name)
        answers = [Resource(url, location=own)] if url != own else []
        if url == own or own not in self._leads_to:
            self._leads_to[own] = name
            answers.append(Resource(own, media_type=self.media_type(name)))
        return answers

    def settled(self, answer: Resource) -> Resource:
        """Marks a URL that leads to no file as answered, and gives the answer back."""
        self._leads_to[answer.url] = None
        return answer

    def _anchors_of(self, name: str | None) -> list[Resource]:
        """Reads the anchors of a file that is linked to, but whose own links are not checked."""
        if name is None or name in self._with_anchors:
            return []
        self._with_anchors.add(name)
        resource = self.file(name)
        resource.links = ()
        return [resource]

    def _missing(self, url: str, path: str) -> Resource:
        """Says why a path of the folder leads to no file."""
        if self.tree.kind(path) is Kind.DIRECTORY:
            return Resource(url, None, "missing", "no index file")
        other = self.tree.respelled(path, _in_another_case)
        if other and other != path.rstrip("/"):
            return Resource(url, None, "missing", f"the letter case differs: there is {other}")
        return Resource(url, None, "missing", "no such file")

    def _above_the_base(self, url: str) -> Resource:
        """Judges a link to the site's host that lies outside `base_url`, without a request."""
        prefix = "/" + self.plan.url.split("/", 3)[3]
        name = self.lacking_the_prefix(url)
        if name:
            why = f"the prefix {prefix} is missing: the folder serves this at {prefix}{name}"
            return Resource(url, None, "missing", why)
        return Resource(url, None, "unchecked", f"not checked: it lies outside {prefix}")

    def lacking_the_prefix(self, url: str) -> str | None:
        """Gives the file that a URL above the base would lead to if it had all of the base."""
        base = self.plan.url
        while base.count("/") > 3:
            base = base.rstrip("/").rpartition("/")[0] + "/"
            path = self.path_of(url, base)
            name = self.served(path) if path else None  # a bare / is the host's own home page
            if name:
                return name
        return None


def _in_another_case(name: str, names: list[str]) -> str | None:
    return next((other for other in names if other.lower() == name.lower()), None)
