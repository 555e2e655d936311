"""The linter's options and ignore rules, from a settings file and the command line."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webstudy.runs.arguments import Argument, Arguments, joined
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import local_path
from webstudy.runs.user_files import read_toml
from webstudy.studies.links.linting.ignoring import IgnoreRule
from webstudy.studies.links.plan import CHECK_ARGUMENTS

OWN_FILE = "webstudy-links.toml"
FORMATS = ("text", "github", "sarif", "json")

# The link checker's arguments that apply to folders, to URLs, and to both.
FOLDER_OPTIONS = ("root", "base_url", "extensions")
URL_OPTIONS = ("recursive", "header", "cookie", "max_depth", "max_pages", "render")
COMMON_OPTIONS = ("external", "include", "exclude", "accept", "cache")
OPTIONS = {
    **{key: CHECK_ARGUMENTS[key] for key in (*FOLDER_OPTIONS, *URL_OPTIONS, *COMMON_OPTIONS)},
    "root": Argument("public/", "The folder that a link beginning with / starts from."),
    "offline": Argument("1", "Makes no request, and checks only the links to files."),
    "format": Argument("github", "What to print: text (the default), github, sarif or json."),
    "baseline": Argument("links-baseline.json", "Accepts the broken links that this file lists."),
    "out": Argument("link-report", "Also writes the link checker's reports to this folder."),
}
_TABLE = "[tool.webstudy.links]"
_PATH_OPTIONS = ("root", "cache", "baseline", "out")


@dataclass(frozen=True)
class LinterOptions:
    """Everything that the user has set, apart from what is to be checked."""

    arguments: Arguments
    rules: list[IgnoreRule]
    settings_folder: Path
    """The folder of the settings file, which the paths in the rules start from."""
    project: Path
    """The folder that the paths in a baseline, and in all formats but `text`, start from."""

    @property
    def is_offline(self) -> bool:
        return self.arguments.flag("offline")

    @property
    def format(self) -> str:
        return self.arguments.choice("format", *FORMATS)

    def path(self, key: str) -> Path | None:
        """Returns an option as an absolute path, or None if it is not set."""
        written = self.arguments.get(key)
        return local_path(written, f"{key}=").resolve() if written else None

    def checker_arguments(self, *keys: str) -> dict[str, str]:
        """Returns the named options and `COMMON_OPTIONS` as arguments of the link checker."""
        given = self.arguments.typed
        arguments = {}
        for key in (*keys, *COMMON_OPTIONS):
            if key in given:
                arguments[key] = str(self.path(key)) if key in _PATH_OPTIONS else given[key]
        if self.is_offline:
            arguments["external"] = "0"
        return arguments


def read_options(
    config: Path | None, typed: Iterable[tuple[str, str]], targets: Iterable[str] = ()
) -> LinterOptions:
    """Merges the settings file with the options `typed` on the command line, or raises `BadInput`.

    A typed option replaces a setting, or adds to it if it is a list. Without `config`, the file is
    looked for in the current folder and above it. The paths among `targets` help to find the
    project's repository.
    """
    here = Path.cwd()
    if config:
        path: Path | None = config.resolve()
        table = _settings_in(config)
    else:
        path, table = _nearest_settings(here)
    folder = path.parent if path else here
    try:
        saved, rules = _read_settings(table, folder)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    arguments = Arguments(joined([*saved, *typed], OPTIONS), OPTIONS)
    return LinterOptions(arguments, rules, folder, _find_project(here, folder, targets))


def repository_of(path: Path) -> Path | None:
    """Returns the top of the Git repository that a path is in, or None if it is in none."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)


def _find_project(here: Path, settings_folder: Path, targets: Iterable[str]) -> Path:
    """Prefers the repository that we are in, then that of a target, then the settings' folder."""
    paths = [Path(target) for target in targets if os.path.lexists(target)]
    for path in (here, *paths):
        repository = repository_of(path.resolve())
        if repository:
            return repository
    return settings_folder if here.is_relative_to(settings_folder) else here


def _nearest_settings(start: Path) -> tuple[Path | None, dict[str, Any]]:
    """Returns the nearest file with settings, within the repository, and its table of them."""
    top = repository_of(start)
    for folder in (start, *start.parents):
        own_file = folder / OWN_FILE
        if own_file.exists():
            return own_file, _settings_in(own_file)
        pyproject = folder / "pyproject.toml"
        if pyproject.exists():
            table = _tool_table(pyproject, _read_document(pyproject))
            if table is not None:
                return pyproject, table
        if folder == top:
            break
    return None, {}


def _settings_in(path: Path) -> dict[str, Any]:
    """Returns a file's table of settings. Except in pyproject.toml, they may be at its top too."""
    document = _read_document(path)
    table = _tool_table(path, document)
    is_pyproject = path.name == "pyproject.toml"
    if table is None and (is_pyproject or "tool" in document):
        raise BadInput(f"{path} has no table {_TABLE}")
    top_level = {} if is_pyproject else {key: x for key, x in document.items() if key != "tool"}
    return top_level | (table or {})


def _tool_table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    match document:
        case {"tool": {"webstudy": {"links": dict(table)}}}:
            return table
        case {"tool": {"webstudy": _}}:
            raise BadInput(f"{path} has settings for webstudy, but not in the table {_TABLE}")
    return None


def _read_document(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _read_settings(
    table: dict[str, Any], folder: Path
) -> tuple[list[tuple[str, str]], list[IgnoreRule]]:
    """Returns a table's options as they would be typed, with paths from `folder`, and its rules."""
    if not table:
        return [], []
    from webstudy.studies.links.linting.schema import read_settings

    written, rules = read_settings(table, OPTIONS)
    options = []
    for key, value in written:
        is_a_path = key in _PATH_OPTIONS and not value.startswith("~")
        options.append((key, str(folder / value) if is_a_path else value))
    return options, rules
