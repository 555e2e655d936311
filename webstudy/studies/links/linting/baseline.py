"""The file of `--baseline`, which lists the broken links that are known and do not fail a check."""

import json
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.store import disk_errors
from webstudy.runs.writers import write_json
from webstudy.studies.links.checking.verdicts import BROKEN
from webstudy.studies.links.linting.failures import shown
from webstudy.studies.links.linting.result import Result

VERSION = 1


class Baseline:
    """Knows each break by its source and target. What `--format json` prints is a baseline too."""

    def __init__(self, path: Path, project: Path, *, may_be_new: bool) -> None:
        """Its paths start from the `project`, unless the file says where they do."""
        self._path = path
        is_new = may_be_new and not (path.exists() and path.stat().st_size)
        self._known, base = (set(), None) if is_new else _read(path)
        self._project = project if base is None else (path.parent / base).resolve()

    def excuse(self, result: Result) -> None:
        """Takes the known breaks out of the result."""
        mended = self._mended(result)
        if mended:
            links = counted(len(mended), "mended link")
            result.notes.append(f"the baseline lists {links}: use --update-baseline")
        before = len(result.failures)
        result.failures = [
            failure
            for failure in result.failures
            if failure.severity != BROKEN or failure.key(self._project) not in self._known
        ]
        result.known = before - len(result.failures)

    def update(self, result: Result) -> None:
        """Writes the breaks of the result, and keeps the known ones that it says nothing about."""
        broken = {x.key(self._project) for x in result.failures if x.severity == BROKEN}
        self._known = (self._known - self._mended(result)) | broken
        problems = [{"source": source, "target": target} for source, target in sorted(self._known)]
        with disk_errors(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # One that lies elsewhere may be meant for several checkouts of the project.
            is_inside = self._path.is_relative_to(self._project)
            base = {"base": shown(self._project, self._path.parent)} if is_inside else {}
            write_json(self._path, {"version": VERSION, **base, "problems": problems})
        result.notes.append(f"the baseline now has {counted(len(problems), 'broken link')}")

    def _mended(self, result: Result) -> set[tuple[str, str]]:
        """Finds the known breaks whose file was read or is gone, and which surely fail no more."""
        if result.faults:
            return set()
        read = {shown(place, self._project) for place in result.read}
        unasked = {shown(place, self._project) for place in result.unasked}
        failing = {failure.key(self._project) for failure in result.failures}
        mended = set()
        for source, target in self._known - failing:
            is_gone = "://" not in source and not (self._project / source).exists()
            is_unasked = target.partition("#")[0] in unasked
            if is_gone or (source in read and not is_unasked):
                mended.add((source, target))
        return mended


def _read(path: Path) -> tuple[set[tuple[str, str]], str | None]:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise BadInput(f"the baseline {path} is of a later release: upgrade webstudy")
        problems = (x for x in document["problems"] if x.get("severity", BROKEN) == BROKEN)
        known = {(str(problem["source"]), str(problem["target"])) for problem in problems}
        return known, str(document["base"]) if "base" in document else None
    except FileNotFoundError:
        raise BadInput(f"there is no baseline {path}: make it with --update-baseline") from None
    except OSError as error:
        raise BadInput(f"cannot read the baseline {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(
            f"{path} is not a baseline, which is the JSON that --update-baseline writes"
        ) from None
