"""Reads files that are no site: Markdown as GitHub shows it, and single HTML pages."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from webstudy.items import Link, Resource
from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.tree import Kind, Tree, joined
from webstudy.studies.links.linting import markdown
from webstudy.studies.links.plan import FOLDER_URL, Plan

MARKDOWN_ENDINGS = (".md", ".markdown", ".mdown", ".mkd", ".mkdn")

# A page is read as if it lay at its whole path under this address. A link that begins with a slash
# is then told by having left the address, and `../` does not stop at the top of the project.
_ON_DISK = f"{FOLDER_URL}~on-disk~"
_LISTING = "?listing"
_LINES = re.compile(r"L\d+(?:C\d+)?(?:-L\d+(?:C\d+)?)?")


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_ENDINGS)


class LooseFiles(Folder):
    """Files of one project, whose links lead to wherever they do on disk.

    `homes` has the name of each file to check, with the directory that `/` means in it.
    """

    def __init__(self, plan: Plan, top: Path, homes: Mapping[str, str], max_bytes: int) -> None:
        super().__init__(plan, Tree(top, may_climb=True), homes, max_bytes)
        self._homes = homes
        self._is_repository = (top / ".git").exists()

    def url_of(self, name: str) -> str:
        return super().url_of(name).replace("../", "..%2F")

    def from_the_root(self, name: str, page: str) -> str:
        home = self._homes.get(page, "")
        if home and not name.startswith(f"{home}/"):
            return posixpath.relpath(f"/{name}", posixpath.dirname(f"/{page}"))
        return "/" + name.removeprefix(home).lstrip("/")

    def media_type(self, name: str) -> str:
        return "text/html" if is_markdown(name) else super().media_type(name)

    def extract(self, resource: Resource, name: str, body: bytes) -> None:
        path = Path(os.path.normpath(self.tree.root / name))
        page = Resource(_ON_DISK + path.as_uri().removeprefix("file://"))
        page.media_type = resource.media_type
        if is_markdown(name):
            markdown.read(page, body)
            if _is_readme(path.name):  # GitHub gives its frame this anchor
                page.anchors = frozenset({"readme", *(page.anchors or ())})
        else:
            super().extract(page, name, body)
        resource.anchors = page.anchors
        resource.links = tuple(self._placed(link, name) for link in page.links)

    def answers(self, url: str) -> list[Resource]:
        path = self.path_of(url) or ""
        # On GitHub, ../../issues and the like lead to its own pages, and to other repositories.
        may_work = path.startswith("../../") or (path.startswith("../") and self.tree.kind(path))
        if self._is_repository and may_work:
            why = "not checked: it leads out of the repository"
            return [self.settled(Resource(url, None, "unchecked", why))]
        if url.startswith(FOLDER_URL) and url.endswith(_LISTING):
            return [self.settled(Resource(url, anchors=frozenset()))]
        return super().answers(url)

    def _placed(self, link: Link, source: str) -> Link:
        """Gives a link to a file the URL by which the project knows that file."""
        if link.flaw or not link.target.startswith(FOLDER_URL):
            return link
        address, _, query = link.target.partition("?")
        path = self._path_on_disk(address, source)
        if not is_markdown(source):
            return link._replace(target=self.url_of(path))
        fragment = link.fragment.removeprefix("user-content-")
        if _LINES.fullmatch(fragment) and ("plain=1" in query or not is_markdown(path)):
            fragment = ""  # GitHub numbers the lines of a file whose source it shows
        if self.tree.kind(path) is not Kind.DIRECTORY:
            return link._replace(target=self.url_of(path), fragment=fragment)
        # GitHub lists a directory, with its README below.
        directory = path.strip("/")
        readme = next(filter(_is_readme, self.tree.listing(directory)), None)
        target = self.url_of(joined(directory, readme)) if readme else self.url_of(path) + _LISTING
        return link._replace(target=target, fragment=fragment)

    def _path_on_disk(self, address: str, source: str) -> str:
        if not address.startswith(f"{_ON_DISK}/"):
            return joined(self._homes.get(source, ""), self.path_of(address) or "")
        whole = unquote(address.removeprefix(_ON_DISK), errors="surrogateescape")
        top = unquote(self.tree.root.as_uri().removeprefix("file://"), errors="surrogateescape")
        path = posixpath.relpath(whole, top)
        if path == ".":
            return ""
        return f"{path}/" if whole.endswith("/") or path.endswith("..") else path


def _is_readme(name: str) -> bool:
    return name.lower().startswith("readme.") and is_markdown(name)
