"""Reads files that are not part of a site: Markdown as GitHub shows it, and single HTML pages."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from webstudy.runs.user_files import decode_text
from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.resolving import MAX_TEXT, resolve_link
from webstudy.studies.links.checking.tree import EntryKind, FileTree, join_path
from webstudy.studies.links.items import Link, Resource
from webstudy.studies.links.linting.markdown import MarkdownFile, github_anchors, parse_markdown
from webstudy.studies.links.plan import FOLDER_URL, Plan

MARKDOWN_EXTENSIONS = (".md", ".markdown", ".mdown", ".mkd", ".mkdn", ".mdx")
BUILT = "?built"
"""Marks the URL of a file as its site generator shows it, and not as GitHub does."""

# A file's links are resolved as if its URL were this address plus its absolute path. So `../` can
# leave the project, and a link that begins with a slash is one that has lost this prefix.
_ON_DISK = f"{FOLDER_URL}~on-disk~"
_LISTING = "?listing"  # marks the URL of a directory that has no README
_LINE_NUMBERS = re.compile(r"L\d+(?:C\d+)?(?:-L\d+(?:C\d+)?)?")


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_EXTENSIONS)


def is_mdx(name: str) -> bool:
    return name.lower().endswith(".mdx")


def anchors_on_github(name: str, file: MarkdownFile) -> frozenset[str]:
    anchors = file.ids.union(github_anchors(heading.text for heading in file.headings))
    if is_mdx(name):  # where braces are never text
        anchors |= {heading.explicit_id for heading in file.headings if heading.explicit_id}
    if _is_readme(posixpath.basename(name)):  # GitHub gives its frame this anchor
        anchors |= {"readme"}
    return anchors


def read_markdown(page: Resource, name: str, body: bytes) -> None:
    """Fills in a file's links and anchors. Raises `ValueError` if the file is not text."""
    file = parse_markdown(decode_text(body), is_mdx=is_mdx(name))
    page.anchors = anchors_on_github(name, file)
    links = (
        resolve_link(link.written, page.url, link.line, link.text[:MAX_TEXT], link.is_needed)
        for link in file.links
    )
    page.links = tuple(filter(None, links))


class LooseFiles(Folder):
    """Files of one project, whose links are followed on disk as GitHub or a browser would.

    `roots` has the name of each file to check, with the directory that `/` means in it.
    """

    def __init__(self, plan: Plan, top: Path, roots: Mapping[str, str], max_bytes: int) -> None:
        super().__init__(plan, FileTree(top, allows_parents=True), roots, max_bytes)
        self._roots = roots
        self._is_repository = (top / ".git").exists()

    def url_of(self, name: str) -> str:
        return super().url_of(name).replace("../", "..%2F")

    def root_relative_link(self, name: str, page: str) -> str:
        root = self._roots.get(page, "")
        if root and not name.startswith(f"{root}/"):
            return posixpath.relpath(f"/{name}", posixpath.dirname(f"/{page}"))
        return "/" + name.removeprefix(root).lstrip("/")

    def media_type(self, name: str) -> str:
        return "text/html" if is_markdown(name) else super().media_type(name)

    def extract(self, resource: Resource, name: str, body: bytes) -> None:
        path = Path(os.path.normpath(self.tree.root / name))
        page = Resource(_ON_DISK + urlsplit(path.as_uri()).path)
        page.media_type = resource.media_type
        if is_markdown(name):
            read_markdown(page, name, body)
        else:
            super().extract(page, name, body)
        resource.anchors = page.anchors
        resource.links = tuple(self._with_project_url(link, name) for link in page.links)

    def check_url(self, url: str) -> list[Resource]:
        path = self.path_of(url) or ""
        # On GitHub, ../../issues and the like lead to its own pages, and to other repositories.
        may_be_on_github = path.startswith("../../")
        exists_outside = path.startswith("../") and self.tree.kind(path)
        if self._is_repository and (may_be_on_github or exists_outside):
            why = "not checked: it leads out of the repository"
            return [self.without_file(Resource(url, None, "unchecked", why))]
        if url.startswith(FOLDER_URL) and url.endswith(_LISTING):
            return [self.without_file(Resource(url, anchors=frozenset()))]
        return super().check_url(url)

    def _with_project_url(self, link: Link, source: str) -> Link:
        """Replaces the target of a link to a file with that file's URL within the project."""
        if link.flaw or not link.target.startswith(FOLDER_URL):
            return link
        address, _, query = link.target.partition("?")
        path = self._path_on_disk(address, source)
        if not is_markdown(source):
            return link._replace(target=self.url_of(path))
        fragment = link.fragment.removeprefix("user-content-")
        if _LINE_NUMBERS.fullmatch(fragment) and ("plain=1" in query or not is_markdown(path)):
            fragment = ""  # GitHub numbers the lines of a file whose source it shows
        if self.tree.kind(path) is not EntryKind.DIRECTORY:
            return link._replace(target=self.url_of(path), fragment=fragment)
        # GitHub lists a directory, with its README below.
        directory = path.strip("/")
        readme = next(filter(_is_readme, self.tree.listing(directory)), None)
        if readme:
            target = self.url_of(join_path(directory, readme))
        else:
            target = self.url_of(path) + _LISTING
        return link._replace(target=target, fragment=fragment)

    def _path_on_disk(self, address: str, source: str) -> str:
        """Returns the path, from the top of the project, that a link in `source` resolved to."""
        if not address.startswith(f"{_ON_DISK}/"):
            return join_path(self._roots.get(source, ""), self.path_of(address) or "")
        absolute = unquote(address.removeprefix(_ON_DISK), errors="surrogateescape")
        top = unquote(urlsplit(self.tree.root.as_uri()).path, errors="surrogateescape")
        path = posixpath.relpath(absolute, top)
        if path == ".":
            return ""
        return f"{path}/" if absolute.endswith("/") or path.endswith("..") else path


def _is_readme(name: str) -> bool:
    return name.lower().startswith("readme.") and is_markdown(name)
