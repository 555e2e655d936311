"""Turns the paths and URLs on the linter's command line into checks for the link checker."""

import glob
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.folder import INDEX_FILES, Folder, media_type_of
from webstudy.studies.links.checking.resolving import PARSED_TYPES
from webstudy.studies.links.checking.tree import FileTree
from webstudy.studies.links.linting.generators.finding import SiteFinder
from webstudy.studies.links.linting.loose_files import LooseFiles, is_markdown
from webstudy.studies.links.linting.options import (
    FOLDER_OPTIONS,
    URL_OPTIONS,
    LinterOptions,
    repository_of,
)
from webstudy.studies.links.plan import CHECK_ARGUMENTS, FOLDER_URL, Plan, read_plan

if TYPE_CHECKING:
    from webstudy.studies.links.linting.generators.site import SourceFile

_URL = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)
_UNSUPPORTED_DOCUMENTS = (".rst", ".adoc", ".ipynb", ".qmd", ".rmd")
_LIST_IGNORED_FILES = ("git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard")


class InputTargets:
    """The files and URLs to check, with globs and folders expanded.

    The constructor raises `BadInput` for a target that gives nothing to check.
    """

    def __init__(self, targets: Iterable[str]) -> None:
        self.urls: list[str] = []
        self.files: dict[Path, Path | None] = {}
        """Each file, with the highest of the given folders that it was found in, if any."""
        self.notes: list[str] = []
        """Messages on what was left out."""
        self.faults: list[str] = []
        self._unsupported: list[str] = []
        for target in dict.fromkeys(targets):
            if _URL.match(target):
                self._add_url(target)
            else:
                self._add_paths(target)
        if self._unsupported:
            files = _first_and_count(self._unsupported)
            skipped = f"{files} cannot be read: only Markdown, HTML and CSS can"
            if not (self.files or self.urls):
                raise BadInput(skipped)
            self.notes.append(skipped)

    def _add_url(self, url: str) -> None:
        self.urls.append(url)
        _, has_fragment, fragment = url.partition("#")
        if has_fragment:
            self.notes.append(f"the fragment #{fragment} of a start is not checked")

    def _add_paths(self, pattern: str) -> None:
        matches = [pattern]
        if not os.path.lexists(pattern):
            matches = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        paths = [Path(match) for match in matches if os.path.exists(match)]  # noqa: PTH110
        if not paths:
            raise BadInput(f"there is no file or folder {pattern}; a URL begins with https://")
        for path in paths:
            if path.is_dir():
                self._add_folder(path)
            elif path.is_file() and _is_supported(path.name):
                self._add_file(path.parent.resolve() / path.name, None)
            else:
                self._unsupported.append(str(path))

    def _add_folder(self, given: Path) -> None:
        folder = given.resolve()
        tree = FileTree(folder)
        all_names = list(tree.walk(skips=is_third_party_or_hidden))
        names = list(filter(_is_supported, all_names))
        if not names:
            raise BadInput(f"the folder {given} holds no Markdown, HTML or CSS file")
        for name in all_names:
            if name.lower().endswith(_UNSUPPORTED_DOCUMENTS):
                self._unsupported.append(str(given / name))
        self.faults += (f"in {given}, {error}" for error in tree.listing_errors)
        self.notes += (f"in {given}, {notice}" for notice in tree.notices)
        ignored = _ignored_by_git(folder).intersection(names)
        if len(ignored) == len(names):  # it is a build's output, and was asked for by name
            ignored = set()
        if ignored:
            files = _first_and_count(sorted(ignored))
            self.notes.append(f"in {given}, Git ignores {files}, and so do we")
        for name in names:
            if name not in ignored:
                self._add_file(folder / name, folder)

    def _add_file(self, path: Path, folder: Path | None) -> None:
        if is_markdown(path.name):
            # The links of a symlinked file are written for where it really is.
            real_path = path.resolve()
            if is_markdown(real_path.name):
                path = real_path
            if folder and not path.is_relative_to(folder):
                folder = None
        folders = filter(None, (folder, self.files.get(path)))
        self.files[path] = min(folders, key=lambda each: len(each.parts), default=None)


@dataclass(frozen=True)
class LintCheck:
    """One run of the link checker: its arguments, and its files unless it starts at a URL."""

    arguments: dict[str, str]
    site: Folder | None = None


class CheckPlanner:
    """Groups the targets into `checks`. The constructor raises `BadInput` for a bad option.

    Each file has a *project*, which is usually its repository, and a *root*, which is the folder
    that `/` means in its links. The HTML files of one root are checked together as a site, the
    other files of one project together as loose files, and each URL by itself.
    """

    def __init__(self, targets: InputTargets, options: LinterOptions, max_bytes: int) -> None:
        self.notes: list[str] = []
        """Messages on what was left out or guessed."""
        self.checks: list[LintCheck] = []
        self._options = options
        self._max_bytes = max_bytes
        self._root_option = options.path("root")
        self._has_base_url = "base_url" in options.arguments.given
        self._project_of = cache(self._find_project)
        self._finder = SiteFinder()
        self._sources: dict[Path, SourceFile] = {}
        self._excluded = 0
        self._validate_options(targets)
        self._add_files(targets.files)
        for url in targets.urls:
            arguments = options.checker_arguments(*URL_OPTIONS) | {"url": url}
            _read_plan(arguments)  # to refuse a bad URL before any check starts
            self.checks.append(LintCheck(arguments))
        if self._excluded:
            self.notes.append(f"exclude has left out {counted(self._excluded, 'file')}")
        # It is no error if single files were given: a commit may touch only excluded ones.
        if not self.checks and any(targets.files.values()):
            raise BadInput("exclude leaves out every file that was given")

    def _validate_options(self, targets: InputTargets) -> None:
        """Reads every option, including those that these targets have no use for."""
        options = self._options
        _read_plan({"root": "."} | options.checker_arguments(*FOLDER_OPTIONS))
        _read_plan({"url": FOLDER_URL} | options.checker_arguments(*URL_OPTIONS))
        if targets.urls and options.is_offline:
            raise BadInput("a URL cannot be checked offline: leave one of them out")

    def _add_files(self, files: dict[Path, Path | None]) -> None:
        sites = defaultdict[Path, list[Path]](list)
        loose = defaultdict[Path, dict[Path, Path]](dict)
        for path, folder in files.items():
            project = self._project_of(folder or path.parent)
            if self._root_option and path.is_relative_to(self._root_option):
                root = self._root_option
                is_in_a_site = True
            elif source := self._find_source(path, folder, project):
                self._sources[path] = source
                root = project
                is_in_a_site = False
            else:
                root = self._guess_root(path, folder, project)
                is_in_a_site = bool(folder) or (self._has_base_url and not self._root_option)
            if is_in_a_site and not is_markdown(path.name):
                sites[root].append(path)
            else:
                top = project if root.is_relative_to(project) else root
                loose[top][path] = root
        self.notes += self._finder.notes
        for top, roots in loose.items():
            self._add_loose_files(top, roots)
        for root, paths in sites.items():
            self._add_site(root, paths)

    def _find_source(self, path: Path, folder: Path | None, project: Path) -> "SourceFile | None":
        """Returns a file as a part of the source of a generated site, if it is one."""
        finder = self._finder
        if is_markdown(path.name):
            return finder.source_file(path, project)
        if self._has_base_url:  # it has been built already
            return None
        return finder.source_file(path, project) or finder.template(
            path, project, folder or project
        )

    def _add_loose_files(self, top: Path, roots: dict[Path, Path]) -> None:
        arguments = self._options.checker_arguments("extensions") | {"root": str(top)}
        names = {_relative(path, top): _relative(root, top) for path, root in roots.items()}
        plan = _read_plan(arguments)
        sources = {_relative(x, top): self._sources[x] for x in roots if x in self._sources}
        if sources:
            # Only a project that has a generator pays for this.
            from webstudy.studies.links.linting.generators.source_files import SourceFiles

            self._add_check(arguments, SourceFiles(plan, top, names, self._max_bytes, sources))
        else:
            self._add_check(arguments, LooseFiles(plan, top, names, self._max_bytes))

    def _add_site(self, root: Path, paths: list[Path]) -> None:
        # If `root` is set, `base_url` is the address of that folder and of no other.
        keys = FOLDER_OPTIONS if self._root_option in (None, root) else ("extensions",)
        arguments = self._options.checker_arguments(*keys) | {"root": str(root)}
        path_in_project = _relative(root, self._project_of(root))
        plan = replace(_read_plan(arguments), path_in_project=path_in_project)
        names = (_relative(path, root) for path in paths)
        self._add_check(arguments, Folder(plan, FileTree(root), names, self._max_bytes))

    def _add_check(self, arguments: dict[str, str], site: Folder) -> None:
        names = site.files_to_read()
        self._excluded += len(site.names) - len(names)
        site.check_only(names)
        if names:
            self.checks.append(LintCheck(arguments, site))

    def _guess_root(self, path: Path, folder: Path | None, project: Path) -> Path:
        """Guesses what `/` means in a file, which was found in the given `folder` if there is one.

        For HTML and CSS, that is the highest folder above the file that has an index file.
        """
        if is_markdown(path.name):
            return project
        if folder and self._has_base_url:
            return folder
        candidates = [each for each in reversed(path.parents) if each.is_relative_to(project)]
        if folder and folder != project:
            # It may be a part of a site. An index file at the top is more likely a build's source.
            candidates = [each for each in candidates[1:] if folder.is_relative_to(each)]
        root = next(filter(_has_index_file, candidates), folder or project)
        if root != folder:
            self.notes.append(f"/ was taken to be {os.path.relpath(root)}/: set root if it is not")
        return root

    def _find_project(self, folder: Path) -> Path:
        project = self._options.project
        return repository_of(folder) or (project if folder.is_relative_to(project) else folder)


def is_third_party_or_hidden(directory: Path) -> bool:
    """True if a directory holds other people's packages, or a program's hidden files."""
    is_hidden = directory.name.startswith(".") and directory.name not in (".github", ".gitlab")
    is_virtualenv = os.path.exists(directory / "pyvenv.cfg")  # noqa: PTH110
    return is_hidden or is_virtualenv or directory.name == "node_modules"


def _ignored_by_git(folder: Path) -> set[str]:
    """Asks Git which of a folder's files it ignores. Without Git, none is ignored."""
    if not repository_of(folder):
        return set()
    try:
        listed = subprocess.run(_LIST_IGNORED_FILES, cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return set()
    return set(os.fsdecode(listed.stdout).split("\0"))


def _is_supported(name: str) -> bool:
    return is_markdown(name) or media_type_of(name) in PARSED_TYPES


def _first_and_count(names: list[str]) -> str:
    first, *others = names
    return f"{first} and {counted(len(others), 'other file')}" if others else first


def _read_plan(arguments: dict[str, str]) -> Plan:
    return read_plan(Arguments(arguments, CHECK_ARGUMENTS))


def _relative(path: Path, top: Path) -> str:
    return "" if path == top else path.relative_to(top).as_posix()


@cache
def _has_index_file(folder: Path) -> bool:
    return any((folder / name).exists() for name in INDEX_FILES)
