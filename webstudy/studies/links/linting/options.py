"""The linter's options, from a settings file and the command line."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webstudy.runs.arguments import Argument, Arguments, joined
from webstudy.runs.errors import BadInput
from webstudy.runs.user_files import read_toml
from webstudy.studies.links.linting.ignoring import Rule, read_rules
from webstudy.studies.links.plan import CHECK_ARGUMENTS

OWN_FILE = "webstudy-links.toml"
FORMATS = ("text", "github", "sarif", "json")

OF_FOLDERS = ("root", "base_url", "extensions")
OF_URLS = ("recursive", "header", "cookie", "max_depth", "max_pages", "render")
OF_BOTH = ("external", "include", "exclude", "accept", "cache")
OPTIONS = {key: CHECK_ARGUMENTS[key] for key in (*OF_FOLDERS, *OF_URLS, *OF_BOTH)} | {
    "root": Argument("public/", "The folder that a link beginning with / starts from."),
    "offline": Argument("1", "Makes no request, and checks only the links to files."),
    "format": Argument("github", "What to print: text (the default), github, sarif or json."),
    "baseline": Argument("links-baseline.json", "Fails only on breaks that are not in this file."),
    "out": Argument("link-report", "Also writes the link checker's reports to this folder."),
}
_TABLE = "[tool.webstudy.links]"
_PATHS = ("root", "cache", "baseline", "out")


@dataclass(frozen=True)
class Options:
    """Everything that the user has set, apart from what is to be checked."""

    arguments: Arguments
    rules: list[Rule]
    folder: Path
    """That of the settings file, which the paths in the rules start from."""
    project: Path
    """What the paths in a baseline, and in the formats for programs, start from."""

    @property
    def is_offline(self) -> bool:
        return self.arguments.flag("offline")

    @property
    def format(self) -> str:
        return self.arguments.choice("format", *FORMATS)

    def path(self, key: str) -> Path | None:
        written = self.arguments.get(key)
        return Path(os.path.expanduser(written)).resolve() if written else None  # noqa: PTH111

    def for_the_checker(self, *keys: str) -> dict[str, str]:
        """Gives the named options, and those of every check, as the link checker's arguments."""
        given = self.arguments.given
        arguments = {key: given[key] for key in (*keys, *OF_BOTH) if key in given}
        arguments |= {key: str(self.path(key)) for key in _PATHS if key in arguments}
        return arguments | ({"external": "0"} if self.is_offline else {})


def read_options(
    config: Path | None, typed: Iterable[tuple[str, str]], words: Iterable[str] = ()
) -> Options:
    """Lays the options that were typed over those of a file. Lists add up.

    Without `config`, the file is looked for in the current folder and above it. The `words` are
    what is to be checked. It raises `BadInput` for a file or an option that cannot be used.
    """
    here = Path.cwd()
    path, table = (config.resolve(), _named_table(config)) if config else _nearest_table(here)
    folder = path.parent if path else here
    try:
        rules = read_rules(table.pop("ignore", []))
        saved = list(_pairs(table, folder))
        Arguments(joined(saved, OPTIONS), OPTIONS)
    except (ValueError, BadInput) as error:
        raise BadInput(f"{path}: {error}") from None
    arguments = Arguments(joined([*saved, *typed], OPTIONS), OPTIONS)
    places = (here, *(Path(word).absolute() for word in words if os.path.lexists(word)))
    repository = next(filter(None, (repository_of(place.resolve()) for place in places)), None)
    project = repository or (folder if here.is_relative_to(folder) else here)
    return Options(arguments, rules, folder, project)


def repository_of(path: Path) -> Path | None:
    """Gives the top of the Git repository that a folder is in, if it is in one."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)


def _nearest_table(start: Path) -> tuple[Path | None, dict[str, Any]]:
    top = repository_of(start)
    for folder in (start, *start.parents):
        own = folder / OWN_FILE
        shared = folder / "pyproject.toml"
        if own.exists():
            return own, _named_table(own)
        table = _our_table(shared, _document(shared)) if shared.exists() else None
        if table is not None:
            return shared, table
        if folder == top:
            break
    return None, {}


def _named_table(path: Path) -> dict[str, Any]:
    """A file of its own may have the settings at its top, or in the table of pyproject.toml."""
    document = _document(path)
    table = _our_table(path, document)
    is_shared = path.name == "pyproject.toml"
    at_the_top = {} if is_shared else {key: x for key, x in document.items() if key != "tool"}
    if table is None and (is_shared or "tool" in document):
        raise BadInput(f"{path} has no table {_TABLE}")
    return at_the_top | (table or {})


def _our_table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    match document:
        case {"tool": {"webstudy": {"links": dict(table)}}}:
            return table
        case {"tool": {"webstudy": _}}:
            raise BadInput(f"{path} has settings for webstudy, but not in the table {_TABLE}")
    return None


def _document(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _pairs(table: dict[str, Any], folder: Path) -> Iterator[tuple[str, str]]:
    """Yields each setting as it would be typed, with its path taken from the file's folder."""
    for written, setting in table.items():
        key = written.replace("-", "_")
        is_a_list = isinstance(setting, list) and (key not in OPTIONS or OPTIONS[key].separator)
        for value in setting if is_a_list else [setting]:
            if key in OPTIONS and not isinstance(value, str | int):
                raise ValueError(f"{written} must be a value such as {OPTIONS[key].example}")
            is_a_path = key in _PATHS and str(value).strip() and not str(value).startswith("~")
            yield key, str(folder / str(value)) if is_a_path else str(value)
