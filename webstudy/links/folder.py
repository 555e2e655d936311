"""Reads a site from a folder, as a Linux web server would serve it."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from webstudy.items import Link, Resource, Resources
from webstudy.links import extraction
from webstudy.links.plan import Plan

INDEX_FILES = ("index.html", "index.htm", "index.xhtml", "index.shtml")
CROWDED = 10_000

_NOT_SERVED = frozenset({".git", ".hg", ".svn"})
_BATCH = 200
_AS_IN_URLS = "/!$&'()*+,;=:@[]|~"


class Folder:
    """A site on disk. Links between its files are checked without any request."""

    def __init__(self, plan: Plan, root: Path, out: Path, max_bytes: int) -> None:
        self.notices: list[str] = []
        self._plan, self._root, self._max_bytes = plan, root, max_bytes
        self._files = dict.fromkeys(self._walk(root, out.resolve()))
        self._by_lower_case = {name.lower(): name for name in self._files}
        self._seen = set(map(self.url_of, self._files))

    def url_of(self, name: str) -> str:
        return self._plan.url + quote(name, _AS_IN_URLS, errors="surrogateescape")

    def served(self, path: str) -> str | None:
        """Returns the file that a path leads to, which for a directory is its index file."""
        directory = path.rstrip("/") + "/" if path.strip("/") else ""
        names = (path, *(directory + index for index in INDEX_FILES))
        return next((name for name in names if name in self._files), None)

    def read(self, outside: Callable[[Link], None]) -> Iterator[Resources]:
        """Yields the results in batches, and gives `outside` each link that leaves the folder."""
        batch: list[Resource] = []
        for name in self._files:
            resource = self._file(name)
            batch.append(resource)
            for link in resource.links:
                if link.target in self._seen or link.flaw or not self._plan.admits(link.target):
                    continue
                path = self._path(link.target)
                if path is None:
                    outside(link)
                else:
                    self._seen.add(link.target)
                    batch.append(self._other_address(link.target, path))
            if len(batch) >= _BATCH:
                yield Resources(tuple(batch), len(self._seen))
                batch = []
        yield Resources(tuple(batch), len(self._seen))

    def _path(self, url: str) -> str | None:
        """Returns a URL's path within the folder, or None if it lies outside."""
        # http and https are one site, and so are /docs and /docs/.
        base, address = (each.partition(":")[2] for each in (self._plan.url, url.partition("?")[0]))
        if not f"{address}/".startswith(base):
            return None
        path = unquote(address[len(base) :], errors="surrogateescape")
        return re.sub("/+", "/", path).lstrip("/")

    def _other_address(self, url: str, path: str) -> Resource:
        """Answers a URL that is not a file's own: it redirects to a file, or is missing."""
        name = self.served(path)
        if name:
            return Resource(url, location=self.url_of(name))
        other = self._by_lower_case.get(path.lower())
        if other:
            return Resource(url, None, "missing", f"the letter case differs: there is {other}")
        is_directory = os.path.isdir(self._root / path.replace("\0", ""))  # noqa: PTH112
        return Resource(url, None, "missing", "no index file" if is_directory else "no such file")

    def _file(self, name: str) -> Resource:
        media_type, compression = mimetypes.guess_type(f"/{name}")
        if name.lower().endswith(".shtml"):
            media_type = "text/html"
        if compression or not media_type:
            media_type = ""
        resource = Resource(self.url_of(name), role="file", media_type=media_type)
        is_excluded = self._plan.exclude and self._plan.exclude.search(resource.url)
        if resource.media_type in extraction.READABLE and not is_excluded:
            try:
                with (self._root / name).open("rb") as file:
                    if os.fstat(file.fileno()).st_size > self._max_bytes:
                        resource.kind, resource.detail = "limit", "larger than DOWNLOAD_MAXSIZE"
                    else:
                        extraction.read(resource, file.read(), resource.media_type)
            except (OSError, RecursionError) as error:
                resource.kind, resource.detail = "unreadable", str(error)
        if resource.kind:
            self.notices.append(f"{name} was not read: {resource.detail}")
        return resource

    def _walk(self, directory: Path, out: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
        real, prefix = directory.resolve(), directory.relative_to(self._root).as_posix() + "/"
        if real in above or (above and real == out):  # a link back up, or our own reports
            return
        try:
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self.notices.append(f"{prefix} was not read: {error.strerror}")
            return
        # A symbolic link that leads nowhere, or in a circle, is no file.
        entries = [each for each in entries if not each.is_symlink() or Path(each).exists()]
        files = [entry.name for entry in entries if entry.is_file()]
        if len(files) > CROWDED:
            self.notices.append(
                f"the directory {prefix} has {len(files):,} files, over {CROWDED:,}"
            )
        yield from (prefix.removeprefix("./") + name for name in files)
        for entry in entries:
            if entry.is_dir() and entry.name not in _NOT_SERVED:
                yield from self._walk(directory / entry.name, out, (*above, real))
