"""Sorts the files and URLs that the linter is given into checks."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.folder import INDEX_FILES, Folder
from webstudy.studies.links.checking.tree import Tree
from webstudy.studies.links.linting.given import Given
from webstudy.studies.links.linting.loose_files import LooseFiles, is_markdown
from webstudy.studies.links.linting.options import OF_FOLDERS, OF_URLS, Options, repository_of
from webstudy.studies.links.plan import CHECK_ARGUMENTS, FOLDER_URL, Plan, read_plan


@dataclass(frozen=True)
class Check:
    """One run of the link checker: its arguments, and its files unless it starts at a URL."""

    arguments: dict[str, str]
    site: Folder | None = None


class Inputs:
    """The checks to make. It raises `BadInput` before anything is checked.

    A file's *top* is that of its project. Its *root* is the folder that `/` means in it. The HTML
    files of one root are checked as a site, and the other files of one top as loose files.
    """

    def __init__(self, given: Given, options: Options, max_bytes: int) -> None:
        self.notes: list[str] = []
        """What was left out or guessed."""
        self.checks: list[Check] = []
        self._options = options
        self._max_bytes = max_bytes
        self._set_root = options.path("root")
        self._has_base_url = "base_url" in options.arguments.given
        self._top_of = cache(self._find_top)
        self._refuse_bad_options(given)
        self._excluded = 0
        self._add_files(given.files)
        for url in given.urls:
            arguments = options.for_the_checker(*OF_URLS) | {"url": url}
            _plan(arguments)
            self.checks.append(Check(arguments))
        if self._excluded:
            self.notes.append(f"exclude has left out {counted(self._excluded, 'file')}")
        # A commit may well touch only files that are excluded.
        if not self.checks and any(given.files.values()):
            raise BadInput("exclude leaves out every file that was given")

    def _refuse_bad_options(self, given: Given) -> None:
        """Reads every option, including those that these inputs have no use for."""
        options = self._options
        _plan({"root": "."} | options.for_the_checker(*OF_FOLDERS))
        _plan({"url": FOLDER_URL} | options.for_the_checker(*OF_URLS))
        if given.urls and options.is_offline:
            raise BadInput("a URL cannot be checked offline: leave one of them out")

    def _add_files(self, files: dict[Path, Path | None]) -> None:
        sites = defaultdict[Path, list[Path]](list)
        loose = defaultdict[Path, dict[Path, Path]](dict)
        for path, folder in files.items():
            top = self._top_of(folder or path.parent)
            is_set = self._set_root is not None and path.is_relative_to(self._set_root)
            root = self._set_root if self._set_root and is_set else self._root_of(path, folder, top)
            is_of_a_site = folder or is_set or (self._has_base_url and not self._set_root)
            if is_of_a_site and not is_markdown(path.name):
                sites[root].append(path)
            else:
                loose[top if root.is_relative_to(top) else root][path] = root
        for top, roots in loose.items():
            arguments = self._options.for_the_checker("extensions") | {"root": str(top)}
            plan = _plan(arguments)
            homes = {_name(path, top): _name(root, top) for path, root in roots.items()}
            self._add(arguments, LooseFiles(plan, top, homes, self._max_bytes))
        for root, paths in sites.items():
            is_at_base_url = self._set_root in (None, root)
            arguments = self._options.for_the_checker(
                *OF_FOLDERS if is_at_base_url else ["extensions"]
            )
            arguments["root"] = str(root)
            plan = replace(_plan(arguments), place=_name(root, self._top_of(root)))
            names = (_name(path, root) for path in paths)
            self._add(arguments, Folder(plan, Tree(root), names, self._max_bytes))

    def _add(self, arguments: dict[str, str], site: Folder) -> None:
        wanted = site.to_read()
        self._excluded += len(site.names) - len(wanted)
        site.check_only(wanted)
        if wanted:
            self.checks.append(Check(arguments, site))

    def _root_of(self, path: Path, folder: Path | None, top: Path) -> Path:
        """Guesses what `/` means in a file, for which the `folder` was given if there is one."""
        if is_markdown(path.name):
            return top
        if folder and self._has_base_url:
            return folder
        downwards = [each for each in reversed(path.parents) if each.is_relative_to(top)]
        if folder and folder != top:
            # It may be a part of a site. An index file at the top is more likely a build's source.
            downwards = [each for each in downwards[1:] if folder.is_relative_to(each)]
        root = next(filter(_has_an_index, downwards), folder or top)
        if root != folder:
            self.notes.append(f"/ was taken to be {os.path.relpath(root)}/: set root if it is not")
        return root

    def _find_top(self, folder: Path) -> Path:
        project = self._options.project
        return repository_of(folder) or (project if folder.is_relative_to(project) else folder)


def _plan(arguments: dict[str, str]) -> Plan:
    return read_plan(Arguments(arguments, CHECK_ARGUMENTS))


def _name(path: Path, top: Path) -> str:
    return "" if path == top else path.relative_to(top).as_posix()


@cache
def _has_an_index(folder: Path) -> bool:
    return any((folder / name).exists() for name in INDEX_FILES)
