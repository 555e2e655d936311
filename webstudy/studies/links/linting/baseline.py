"""The file of `--baseline`, which lists the broken links that are known and do not fail a check."""

import json
from pathlib import Path
from typing import Any

from pydantic import field_validator, model_validator

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.secrets import without_logins
from webstudy.runs.store import disk_errors
from webstudy.runs.user_files import read_text
from webstudy.runs.validation import Schema, validated
from webstudy.runs.writers import write_json
from webstudy.studies.links.checking.verdicts import BROKEN
from webstudy.studies.links.linting.failures import display_path
from webstudy.studies.links.linting.result import JSON_VERSION, LintResult


class _BaselineSchema(Schema):
    """Ignores unknown keys, as what `--format json` prints may serve as a baseline."""

    @model_validator(mode="wrap")  # a "before" validator would run after `Schema` has refused them
    @classmethod
    def _drop_unknown_keys(cls, values: Any, validate: Any) -> Any:
        if isinstance(values, dict):
            values = {key: value for key, value in values.items() if key in cls.model_fields}
        return validate(values)


class BaselineEntry(_BaselineSchema):
    """A known problem. Only a broken link is excused."""

    source: str
    target: str
    severity: str = BROKEN


class BaselineFile(_BaselineSchema):
    """The contents of a baseline."""

    version: float
    base: str | None = None
    """The folder that its paths start from, relative to the file."""
    problems: list[BaselineEntry]

    @field_validator("version")
    @classmethod
    def _refuse_later_version(cls, version: float) -> float:
        if version > JSON_VERSION:
            raise ValueError("it is of a later release, so upgrade webstudy")
        return version


class Baseline:
    """The known broken links, each as a source and a target. `--format json` prints one too."""

    def __init__(self, path: Path, project: Path, *, may_be_new: bool) -> None:
        """Reads the file, or raises `BadInput`. With `may_be_new`, it may be missing or empty."""
        self._path = path
        self._base = project
        """The folder that the paths start from: the project, unless the file names another."""
        self._known: set[tuple[str, str]] = set()
        has_content = path.exists() and path.stat().st_size > 0
        if has_content or not may_be_new:
            self._load()

    def apply(self, result: LintResult) -> None:
        """Takes the known broken links out of the result."""
        mended = self._mended(result)
        if mended:
            links = counted(len(mended), "mended link")
            result.notes.append(f"the baseline lists {links}: use --update-baseline")
        before = len(result.failures)
        result.failures = [
            failure
            for failure in result.failures
            if not (failure.is_broken and failure.key(self._base) in self._known)
        ]
        result.in_baseline = before - len(result.failures)

    def update(self, result: LintResult) -> None:
        """Writes the result's broken links, and keeps the known ones that it has not checked."""
        broken = {failure.key(self._base) for failure in result.failures if failure.is_broken}
        self._known = (self._known - self._mended(result)) | broken
        document: dict[str, object] = {"version": JSON_VERSION}
        # A baseline outside the project may be meant for several checkouts of it.
        if self._path.is_relative_to(self._base):
            document["base"] = display_path(self._base, self._path.parent)
        problems = [{"source": source, "target": target} for source, target in sorted(self._known)]
        document["problems"] = problems
        with disk_errors(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_json(self._path, document)
        result.notes.append(f"the baseline now has {counted(len(problems), 'broken link')}")

    def _load(self) -> None:
        path = self._path
        try:
            file = validated(BaselineFile, json.loads(read_text(path)))
        except FileNotFoundError:
            raise BadInput(f"there is no baseline {path}: make it with --update-baseline") from None
        except OSError as error:
            raise BadInput(f"cannot read the baseline {path}: {error.strerror}") from None
        except (json.JSONDecodeError, RecursionError):
            raise BadInput(
                f"{path} is not a baseline, which is the JSON that --update-baseline writes"
            ) from None
        except ValueError as error:
            raise BadInput(f"cannot use the baseline {path}: {error}") from None
        broken = (problem for problem in file.problems if problem.severity == BROKEN)
        self._known = {(problem.source, without_logins(problem.target)) for problem in broken}
        if file.base is not None:
            self._base = (path.parent / file.base).resolve()

    def _mended(self, result: LintResult) -> set[tuple[str, str]]:
        """Returns the known links that surely fail no more, or whose file has been deleted."""
        if result.faults:
            return set()
        checked = {display_path(source, self._base) for source in result.checked_sources}
        unverified = {display_path(target, self._base) for target in result.unverified_targets}
        failing = {failure.key(self._base) for failure in result.failures}
        mended = set()
        for source, target in self._known - failing:
            is_deleted = "://" not in source and not (self._base / source).exists()
            is_verified = source in checked and target.partition("#")[0] not in unverified
            if is_deleted or is_verified:
                mended.add((source, target))
        return mended
