"""Reads a site from a folder, as a Linux web server would serve it."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Self
from urllib.parse import quote, unquote

from webstudy.pages.urls import host_of
from webstudy.studies.links.checking.resolving import PARSED_TYPES
from webstudy.studies.links.checking.tree import EntryKind, FileTree, join_path
from webstudy.studies.links.items import Link, Resource, Resources
from webstudy.studies.links.plan import Plan

INDEX_FILES = ("index.html", "index.htm", "index.xhtml", "index.shtml")
NOTHING_READ = "nothing was checked: no file could be read"

_BATCH_SIZE = 200
_SAFE_IN_URLS = "/!$&'()*+,;=:@[]|~"


def media_type_of(name: str) -> str:
    """Returns the media type that a server would send a file as, or "" if it is unknown."""
    if name.lower().endswith(".shtml"):
        return "text/html"
    media_type, compression = mimetypes.guess_type(f"/{name}")
    return "" if compression else media_type or ""


class Folder:
    """A site on disk. Links between its files are checked without any request.

    `names` are the files whose links are checked. Any other file can still be linked to.
    """

    def __init__(self, plan: Plan, tree: FileTree, names: Iterable[str], max_bytes: int) -> None:
        self.plan = plan
        self.tree = tree
        self._max_bytes = max_bytes
        self.unread: dict[str, str] = {}
        """The names of the files that could not be read, each with the reason."""
        self.check_only(names)

    def check_only(self, names: Iterable[str]) -> None:
        """Sets the files whose links are checked."""
        self.names = dict.fromkeys(names)
        # The file that each known URL of the site leads to, or None if it is missing.
        self._file_by_url: dict[str, str | None] = {self.url_of(name): name for name in self.names}
        self._anchors_known = set(self.names)

    @classmethod
    def whole(cls, plan: Plan, tree: FileTree, max_bytes: int, without: Iterable[str] = ()) -> Self:
        """Takes every file of the tree, except the names in `without`."""
        left_out = set(without)
        return cls(plan, tree, (name for name in tree.walk() if name not in left_out), max_bytes)

    def files_to_read(self) -> list[str]:
        """Lists the files whose links will be looked for."""
        return [name for name in self.names if self._is_to_be_read(name)]

    def has_read_nothing(self) -> bool:
        """True if `read` has failed on every file."""
        return all(name in self.unread for name in self.files_to_read())

    def notices(self) -> list[str]:
        """Says what was left out or could not be read."""
        unread = (f"{name} was not read: {why}" for name, why in self.unread.items())
        return [*self.tree.listing_errors, *self.tree.notices, *unread]

    def url_of(self, name: str) -> str:
        """Returns the URL at which a file of the folder is served."""
        return self.plan.url + quote(name, _SAFE_IN_URLS, errors="surrogateescape")

    def root_relative_link(self, name: str, page: str) -> str:
        """Returns the link that begins with a slash and leads from a page to a file."""
        return "/" + self.plan.url.split("/", 3)[3] + name

    def path_of(self, url: str, base: str = "") -> str | None:
        """Returns a URL's path within the folder, or None if it lies outside.

        `base` is where the folder is taken to be served, if that is not the plan's address.
        """
        # http and https are one site, and so are /docs and /docs/.
        base = (base or self.plan.url).partition(":")[2]
        address = url.partition(":")[2].partition("?")[0]
        if not f"{address}/".startswith(base):
            return None
        path = unquote(address[len(base) :], errors="surrogateescape")
        return re.sub("/+", "/", path).lstrip("/")

    def served_file(self, path: str) -> str | None:
        """Returns the file that a path leads to, which for a directory is its index file."""
        is_a_name = path and not path.endswith("/")
        extended = (f"{path}.{extension}" for extension in self.plan.extensions if is_a_name)
        indexes = (join_path(path.strip("/"), index) for index in INDEX_FILES)
        names = (path, *extended, *indexes)
        return next((name for name in names if self.tree.kind(name) is EntryKind.FILE), None)

    def read(self, on_external: Callable[[str, Link], None]) -> Iterator[Resources]:
        """Reads the files, checks the links between them, and yields the results in batches.

        `on_external` is called with the page's URL and the link, for each link not checked here.
        """
        batch: list[Resource] = []
        for name in self.names:
            resource = self.read_file(name)
            resource.role = "file"
            batch.append(resource)
            for link in resource.links:
                if link.flaw:
                    continue
                if link.target not in self._file_by_url:
                    batch += self.check_url(link.target)
                if link.target not in self._file_by_url:
                    on_external(resource.url, link)
                elif link.fragment:
                    batch += self._anchors_of(self._file_by_url[link.target])
            if len(batch) >= _BATCH_SIZE:
                yield Resources(tuple(batch), len(self._file_by_url))
                batch = []
        yield Resources(tuple(batch), len(self._file_by_url))

    def read_file(self, name: str) -> Resource:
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
            except (OSError, RecursionError, ValueError) as error:
                resource.kind = "unreadable"
                resource.detail = str(error)
        if resource.kind:
            self.unread[name] = resource.detail
        return resource

    def media_type(self, name: str) -> str:
        """Returns the media type that a file is read as."""
        return media_type_of(name)

    def extract(self, resource: Resource, name: str, body: bytes) -> None:
        """Fills in the links and anchors of a file."""
        from webstudy.studies.links.checking import extraction  # Markdown needs no HTML parser

        extraction.read(resource, body, resource.media_type)

    def _is_to_be_read(self, name: str) -> bool:
        is_readable = self.media_type(name) in PARSED_TYPES
        return is_readable and not self.plan.excludes(self.url_of(name))

    def check_url(self, url: str) -> list[Resource]:
        """Checks a new URL against the files. Returns no result if that is not for us to do."""
        if not self.plan.admits(url):
            return []
        path = self.path_of(url)
        if path is None:
            if self.plan.external or host_of(url) != host_of(self.plan.url):
                return []
            return [self.without_file(self._above_the_base(url))]
        name = self.served_file(path)
        self._file_by_url[url] = name
        if name is None:
            return [self.missing(url, path)]
        # Any other URL of a file, such as its directory's, counts as a redirect to its own.
        own_url = self.url_of(name)
        results = [Resource(url, location=own_url)] if url != own_url else []
        if url == own_url or own_url not in self._file_by_url:
            self._file_by_url[own_url] = name
            results.append(Resource(own_url, media_type=self.media_type(name)))
        return results

    def without_file(self, result: Resource) -> Resource:
        """Records that a URL has been checked and leads to no file, and returns its result."""
        self._file_by_url[result.url] = None
        return result

    def _anchors_of(self, name: str | None) -> list[Resource]:
        """Reads the anchors of a file that is linked to, but whose own links are not checked."""
        if name is None or name in self._anchors_known:
            return []
        self._anchors_known.add(name)
        resource = self.read_file(name)
        resource.links = ()
        return [resource]

    def missing(self, url: str, path: str) -> Resource:
        """Returns the result for a path that leads to no file, with the reason."""
        if self.tree.kind(path) is EntryKind.DIRECTORY:
            return Resource(url, None, "missing", "no index file")
        other = self.tree.correct_path(path, self.tree.in_another_case)
        if other and other != path.rstrip("/"):
            return Resource(url, None, "missing", f"the letter case differs: there is {other}")
        return Resource(url, None, "missing", "no such file")

    def _above_the_base(self, url: str) -> Resource:
        """Judges a link to the site's host that lies outside `base_url`, without a request."""
        prefix = "/" + self.plan.url.split("/", 3)[3]
        name = self.file_without_base_prefix(url)
        if name:
            why = f"the prefix {prefix} is missing: the folder serves this at {prefix}{name}"
            return Resource(url, None, "missing", why)
        return Resource(url, None, "unchecked", f"not checked: it lies outside {prefix}")

    def file_without_base_prefix(self, url: str) -> str | None:
        """Returns the file that a URL above the base would lead to if it had all of the base."""
        base = self.plan.url
        while base.count("/") > 3:
            base = base.rstrip("/").rpartition("/")[0] + "/"
            path = self.path_of(url, base)
            name = self.served_file(path) if path else None  # a bare / is the host's own home page
            if name:
                return name
        return None
