"""Sorts the files, folders and URLs that the linter is given into checks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from webstudy.links.extraction import READABLE
from webstudy.links.folder import INDEX_FILES, Folder, media_type_of
from webstudy.links.linting.loose_files import LooseFiles, is_markdown
from webstudy.links.linting.options import OF_FOLDERS, OF_URLS, Options, repository_of
from webstudy.links.plan import CHECK_ARGUMENTS, Plan, read_plan
from webstudy.links.tree import Tree
from webstudy.reporting.text import counted
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput

_URL = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)


@dataclass(frozen=True)
class Check:
    """One run of the link checker: its arguments, and its files unless it starts at a URL."""

    arguments: dict[str, str]
    site: Folder | None = None


def is_not_the_projects_own(directory: Path) -> bool:
    """Says whether a directory holds other people's packages, or a program's hidden files."""
    is_hidden = directory.name.startswith(".") and directory.name not in (".github", ".gitlab")
    is_installed = directory.name == "node_modules" or os.path.exists(directory / "pyvenv.cfg")  # noqa: PTH110
    return is_hidden or is_installed


class Inputs:
    """What the linter is to check. It raises `BadInput` before anything is checked."""

    def __init__(self, words: Iterable[str], options: Options, max_bytes: int) -> None:
        self.notes: list[str] = []
        """What was left out or guessed."""
        self.faults: list[str] = []
        self._options, self._max_bytes = options, max_bytes
        self._root = options.path("root")
        if self._root and not self._root.is_dir():
            raise options.arguments.bad("root", "there is no such folder")
        self._urls: list[str] = []
        self._sites: dict[Path, list[str]] = defaultdict(list)
        self._loose: dict[Path, dict[str, str]] = defaultdict(dict)
        self._tops: dict[Path, Path] = {}
        self._guessed_roots: set[Path] = set()
        self._of_other_types: list[str] = []
        for word in dict.fromkeys(words):
            self._add(word)
        self.checks = self._checks()

    def _add(self, word: str) -> None:
        if _URL.match(word):
            if self._options.is_offline:
                raise BadInput("a URL cannot be checked offline: leave one of them out")
            self._urls.append(word)
            return
        # The last part is not resolved, as the links of a file start from where it is seen.
        given = Path(word).expanduser()
        if os.path.isdir(given) and word:  # noqa: PTH112
            self._add_folder(given.resolve(), word)
        elif not os.path.isfile(given):  # noqa: PTH113
            raise BadInput(f"there is no file or folder {word}; a URL begins with https://")
        elif _is_readable(given.name):
            self._add_file(given.parent.resolve() / given.name, None)
        else:
            self._of_other_types.append(word)

    def _add_folder(self, folder: Path, word: str) -> None:
        tree = Tree(folder)
        names = list(filter(_is_readable, tree.walk(passes_over=is_not_the_projects_own)))
        if not names:
            raise BadInput(f"the folder {word} holds no Markdown, HTML or CSS file")
        self.faults += (f"in {word}, {why}" for why in tree.unlisted)
        for name in names:
            self._add_file(folder / name, folder)

    def _add_file(self, path: Path, folder: Path | None) -> None:
        """`folder` is the one that was given, if the file was not given by itself."""
        root = self._root if self._root and path.is_relative_to(self._root) else None
        site = root or folder
        top = self._top_of(site or path.parent)
        if is_markdown(path.name):
            self._loose[top][_name(path, top)] = _name(root or top, top)
        elif site:
            self._sites[site].append(_name(path, site))
        else:
            guessed = _highest_with_an_index(path, top)
            self._guessed_roots.add(guessed)
            if self._options.arguments.get("base_url") and not self._root:
                self._sites[guessed].append(_name(path, guessed))
            else:
                self._loose[top][_name(path, top)] = _name(guessed, top)

    def _top_of(self, folder: Path) -> Path:
        """Gives the top of the project that a folder belongs to."""
        if folder not in self._tops:
            project = self._options.project
            fallback = project if folder.is_relative_to(project) else folder
            self._tops[folder] = repository_of(folder) or fallback
        return self._tops[folder]

    def _checks(self) -> list[Check]:
        options, checks = self._options, []
        for top, homes in self._loose.items():
            arguments = options.for_the_checker("extensions") | {"root": str(top)}
            checks.append(
                Check(arguments, LooseFiles(_plan(arguments), top, homes, self._max_bytes))
            )
        for root, names in self._sites.items():
            is_the_site = self._root in (None, root)  # base_url is the address of `root`
            arguments = options.for_the_checker(*OF_FOLDERS if is_the_site else ["extensions"])
            arguments["root"] = str(root)
            checks.append(
                Check(arguments, Folder(_plan(arguments), Tree(root), names, self._max_bytes))
            )
        checks = [check for check in checks if check.site and check.site.to_read()]
        for url in self._urls:
            arguments = options.for_the_checker(*OF_URLS) | {"url": url}
            _plan(arguments)
            checks.append(Check(arguments))
        self._say_what_is_left_out(checks)
        return checks

    def _say_what_is_left_out(self, checks: list[Check]) -> None:
        others = self._of_other_types
        if others:
            more = f" and {counted(len(others) - 1, 'other file')}" if others[1:] else ""
            skipped = f"{others[0]}{more} cannot be read: only Markdown, HTML and CSS can"
            if not (self._loose or self._sites or self._urls):
                raise BadInput(skipped)
            self.notes.append(skipped)
        given = sum(map(len, self._loose.values())) + sum(len(set(x)) for x in self._sites.values())
        excluded = given - sum(len(check.site.to_read()) for check in checks if check.site)
        if excluded and not checks:
            raise BadInput("exclude leaves out every file that was given")
        if excluded:
            self.notes.append(f"exclude has left out {counted(excluded, 'file')}")
        for root in sorted(self._guessed_roots):
            self.notes.append(
                f"in single HTML files, / was taken to be {os.path.relpath(root)}/: "
                "set root if it is not"
            )


def _plan(arguments: dict[str, str]) -> Plan:
    return read_plan(Arguments(arguments, CHECK_ARGUMENTS))


def _is_readable(name: str) -> bool:
    return is_markdown(name) or media_type_of(name) in READABLE


def _name(path: Path, top: Path) -> str:
    return "" if path == top else path.relative_to(top).as_posix()


def _highest_with_an_index(page: Path, top: Path) -> Path:
    """Guesses the folder of the site that a page belongs to."""
    folders = (each for each in reversed(page.parents) if each.is_relative_to(top))
    return next((x for x in folders if any((x / name).exists() for name in INDEX_FILES)), top)
