"""Finds the site that a file belongs to, by the configurations around it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from webstudy.runs.user_files import decode_text
from webstudy.studies.links.checking.tree import EntryKind, FileTree
from webstudy.studies.links.linting.generators.rules import TEST_DATA, Generator, generators

if TYPE_CHECKING:
    from webstudy.studies.links.linting.generators.site import GeneratedSite, SourceFile

_LEVELS_ABOVE_A_PROJECT = 4
_USUAL_FOLDER = "website"
_WORKSPACES = ("packages", "apps")  # of a monorepo, one of whose packages is the site
_TAG = re.compile(rb"\{[{%]-? ")
_TEMPLATED_LINK = re.compile(rb"""<\w[^<>]*=["']?[^"'<>\s]*(?:\{[{%]|<%|%[A-Z_]{3,}%)""")
_BUNDLED_SCRIPT = re.compile(rb"""<script\s[^<>]*src=["'](?:/src/|[^"']*\.(?:tsx?|jsx)["'])""")
_PACKAGE_IMPORT = re.compile(rb"""(?m)^@import\s+(?:url\()?["'](?:[~@]|[\w/-]+["'])|^@tailwind""")


class SiteFinder:
    """Looks in each folder above a file, and in the subfolders of those, as for `website/`."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        """A message for each configuration that could not be read."""
        self._tree = FileTree(Path("/"))
        self._sites_in: dict[Path, list[GeneratedSite]] = {}
        self._around: dict[tuple[Path, Path], list[GeneratedSite]] = {}

    def source_file(self, path: Path, project: Path) -> "SourceFile | None":
        """Returns a file as a part of its site, or None if it is no generator's content."""
        sites = self._sites_around(path.parent, project)
        found = (site.file(path.as_posix()) for site in sites)
        files = [file for file in found if file and file.is_content]
        if not files:
            return next(filter(None, (site.stray_page(path.as_posix()) for site in sites)), None)
        return max(files, key=lambda file: len(file.folder.path), default=None)

    def template(self, path: Path, project: Path, given: Path) -> "SourceFile | None":
        """Returns HTML or CSS that a build has yet to process, if a site lies in `given`."""
        sites = self._sites_around(path.parent, project)
        site = next((site for site in sites if Path(site.root).is_relative_to(given)), None)
        is_a_sample = TEST_DATA.search(path.as_posix().removeprefix(given.as_posix()))
        with suppress(OSError):  # which is reported when the file is checked
            if site and (is_a_sample or _is_template(path.read_bytes())):
                return site.template(path.as_posix())
        return None

    def _sites_around(self, folder: Path, project: Path) -> list["GeneratedSite"]:
        """Returns the sites that may have files in a folder, the nearest first."""
        if (folder, project) not in self._around:
            is_in_project = folder.is_relative_to(project)
            names = [each.name for each in self._subfolders(folder)]
            below = [folder / name for name in names if is_in_project or name == _USUAL_FOLDER]
            deeper = [inner for each in below if is_in_project for inner in self._subfolders(each)]
            below += (x for x in deeper if x.name == _USUAL_FOLDER or x.parent.name in _WORKSPACES)
            sites = [site for each in (folder, *below) for site in self._sites(each)]
            # Without a repository, the project is only a guess, such as the folder that was given.
            is_top = (folder / ".git").exists() or folder == folder.parent
            if not is_top and len(project.parts) - len(folder.parts) < _LEVELS_ABOVE_A_PROJECT:
                sites += self._sites_around(folder.parent, project)
            self._around[folder, project] = list(dict.fromkeys(sites))
        return self._around[folder, project]

    def _subfolders(self, folder: Path) -> list[Path]:
        listing = self._tree.listing(folder.as_posix()[1:])
        return [folder / name for name, kind in listing.items() if kind is EntryKind.DIRECTORY]

    def _sites(self, folder: Path) -> list["GeneratedSite"]:
        if folder not in self._sites_in:
            sites = (self._site(folder, generator) for generator in generators())
            self._sites_in[folder] = list(filter(None, sites))
        return self._sites_in[folder]

    def _site(self, folder: Path, generator: Generator) -> "GeneratedSite | None":
        listing = self._tree.listing(folder.as_posix()[1:])
        for name, sign in generator.configurations.items():
            if name.partition("/")[0] not in listing or not (folder / name).is_file():
                continue
            try:
                if re.search(sign, decode_text((folder / name).read_bytes())):
                    # Only a project that has a generator pays for this.
                    from webstudy.studies.links.linting.generators.site import GeneratedSite

                    return GeneratedSite(generator, folder.as_posix(), name, self._tree)
            except (OSError, ValueError) as error:
                why = f"{folder / name} cannot be read as {generator.name}'s configuration"
                self.notes.append(f"{why}, so its pages are read as GitHub shows them: {error}")
        return None


def _is_template(html: bytes) -> bool:
    """A whole page may show tags as text, so it counts only if one is in an attribute."""
    is_a_part = b"<html" not in html.lower()
    signs = (_TEMPLATED_LINK, _BUNDLED_SCRIPT, _PACKAGE_IMPORT)
    return bool(is_a_part and _TAG.search(html)) or any(sign.search(html) for sign in signs)
