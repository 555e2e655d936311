"""Finds the files and URLs that the words on the linter's command line stand for."""

import glob
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.extraction import READABLE
from webstudy.studies.links.checking.folder import media_type_of
from webstudy.studies.links.checking.tree import Tree
from webstudy.studies.links.linting.loose_files import is_markdown
from webstudy.studies.links.linting.options import repository_of

_URL = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)
_OTHER_DOCUMENTS = (".mdx", ".rst", ".adoc", ".ipynb", ".qmd", ".rmd")
_IGNORED_BY_GIT = ("git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard")


class Given:
    """The files and URLs to check. It raises `BadInput` for a word that stands for none."""

    def __init__(self, words: Iterable[str]) -> None:
        self.urls: list[str] = []
        self.files: dict[Path, Path | None] = {}
        """Each file, with the highest folder that was given for it, if one was."""
        self.notes: list[str] = []
        """What was left out."""
        self.faults: list[str] = []
        self._of_other_types: list[str] = []
        for word in dict.fromkeys(words):
            self._add(word)
        if self._of_other_types:
            skipped = (
                f"{_some(self._of_other_types)} cannot be read: only Markdown, HTML and CSS can"
            )
            if not (self.files or self.urls):
                raise BadInput(skipped)
            self.notes.append(skipped)

    def _add(self, word: str) -> None:
        if _URL.match(word):
            self.urls.append(word)
            if "#" in word:
                self.notes.append(
                    f"the fragment #{word.partition('#')[2]} of a start is not checked"
                )
            return
        paths = [word] if os.path.lexists(word) else sorted(glob.glob(word, recursive=True))  # noqa: PTH207
        paths = [path for path in paths if os.path.exists(path)]  # noqa: PTH110
        if not paths:
            raise BadInput(f"there is no file or folder {word}; a URL begins with https://")
        for path in map(Path, paths):
            if path.is_dir():
                self._add_folder(path)
            elif path.is_file() and _is_readable(path.name):
                self._add_file(path.parent.resolve() / path.name, None)
            else:
                self._of_other_types.append(str(path))

    def _add_folder(self, given: Path) -> None:
        folder = given.resolve()
        tree = Tree(folder)
        every = list(tree.walk(passes_over=is_not_the_projects_own))
        names = list(filter(_is_readable, every))
        if not names:
            raise BadInput(f"the folder {given} holds no Markdown, HTML or CSS file")
        self._of_other_types += (
            str(given / x) for x in every if x.lower().endswith(_OTHER_DOCUMENTS)
        )
        self.faults += (f"in {given}, {why}" for why in tree.unlisted)
        self.notes += (f"in {given}, {notice}" for notice in tree.notices)
        ignored = _ignored_by_git(folder).intersection(names)
        if len(ignored) == len(names):  # it is a build, and was asked for by name
            ignored = set()
        if ignored:
            self.notes.append(f"in {given}, Git ignores {_some(sorted(ignored))}, and so do we")
        for name in names:
            if name not in ignored:
                self._add_file(folder / name, folder)

    def _add_file(self, path: Path, folder: Path | None) -> None:
        if is_markdown(path.name):  # its links are written for where it really is
            path = path.resolve() if is_markdown(path.resolve().name) else path
            folder = folder if folder and path.is_relative_to(folder) else None
        folders = filter(None, (folder, self.files.get(path)))
        self.files[path] = min(folders, key=lambda each: len(each.parts), default=None)


def is_not_the_projects_own(directory: Path) -> bool:
    """Says whether a directory holds other people's packages, or a program's hidden files."""
    is_hidden = directory.name.startswith(".") and directory.name not in (".github", ".gitlab")
    is_an_environment = os.path.exists(directory / "pyvenv.cfg")  # noqa: PTH110
    return is_hidden or is_an_environment or directory.name == "node_modules"


def _ignored_by_git(folder: Path) -> set[str]:
    """Asks Git which of a folder's files it ignores. Without Git, none is."""
    if not repository_of(folder):
        return set()
    try:
        listed = subprocess.run(_IGNORED_BY_GIT, cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return set()
    return set(os.fsdecode(listed.stdout).split("\0"))


def _is_readable(name: str) -> bool:
    return is_markdown(name) or media_type_of(name) in READABLE


def _some(names: list[str]) -> str:
    return f"{names[0]} and {counted(len(names) - 1, 'other file')}" if names[1:] else names[0]
