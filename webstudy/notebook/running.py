"""Runs a census in a child process, since Twisted's reactor can be started only once."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import IO

from webstudy import settings as project
from webstudy.notebook.census import Census, warn_unless_sound
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import local_path, new_folder, summary_in
from webstudy.runs.formatting import counted
from webstudy.runs.launching import child
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import ERROR_PREFIX
from webstudy.studies.census.lists.domains import list_url
from webstudy.studies.census.series.folder import holds_a_census, newest_run

_SPIDER = "tablecensus"
_PROGRESS = re.compile(r"[\d,]+ of [\d,]+ \w+")
_SECONDS_BETWEEN_UPDATES = 0.25


def run_census(*, settings: Mapping[str, object] | None = None, **arguments: object) -> Census:
    """Runs or resumes a census, with the arguments of `scrapy crawl tablecensus` and its settings.

    A value may be text, a path, a number, a truth value or a list. None stands for the default.
    Bad input raises `ValueError`. A census that is incomplete or doubtful is given with a warning.
    """
    display = _Display()
    given = {key: _as_text(key, value) for key, value in arguments.items() if value is not None}
    is_a_list = not isinstance(arguments.get("domains"), str | None)
    if is_a_list and list_url(given["domains"]):  # the comma makes it names, not a list's own URL
        given["domains"] = f",{given['domains']}"
    tuning = {key: _as_text(key, x) for key, x in (settings or {}).items() if x is not None}
    if display.is_live:
        tuning.setdefault("WEBSTUDY_PROGRESS_INTERVAL", str(_SECONDS_BETWEEN_UPDATES))
    made = None
    if "out" not in given and "series" not in given:
        reports = tuning.get("WEBSTUDY_REPORTS_DIR", project.WEBSTUDY_REPORTS_DIR)
        made = new_folder(local_path(reports, "WEBSTUDY_REPORTS_DIR=") / _SPIDER)
        given["out"] = str(made)
    try:
        status = _crawl(given, tuning, display)
    finally:
        if made and not any(made.iterdir()):
            made.rmdir()
    census = _result(given, status, display.error)
    display.finish(census)
    warn_unless_sound(census)
    return census


class _Display:
    """Shows what the child says. In a notebook or on a terminal, its progress takes one line."""

    def __init__(self) -> None:
        is_notebook = "ipykernel" in sys.modules
        self._stream = sys.stdout if is_notebook else sys.stderr  # which a notebook paints red
        self.is_live = is_notebook or self._stream.isatty()
        self.error = ""
        """The child's latest error message."""
        self._width = 0

    def follow(self, pipe: IO[bytes]) -> None:
        """Reads the child's messages until it ends."""
        for data in pipe:
            line = data.decode(errors="replace").rstrip()
            if line.startswith(ERROR_PREFIX):
                self.error = line.removeprefix(ERROR_PREFIX)  # it will be raised, or warned of
            else:
                self.show(line, is_progress=bool(_PROGRESS.match(line)))

    def show(self, line: str, is_progress: bool = False) -> None:
        is_overwritten = is_progress and self.is_live
        end = "\r" if is_overwritten else "\n"
        print(line.ljust(self._width), end=end, file=self._stream, flush=True)
        self._width = len(line) if is_overwritten else 0

    def finish(self, census: Census) -> None:
        summary = summary_in(census.folder)
        if not summary:  # it was killed
            return
        pages = counted(summary["total"]["pages"], "page")
        self.show(f"Counted {pages}. Report: {census.folder / 'report.html'}")
        if summary["problem_count"]:
            self.show(f"{counted(summary['problem_count'], 'problem')}: see problems.csv there.")
        for note in summary["notes"]:
            self.show(f"Note: {note}")


def _as_text(name: str, value: object) -> str:
    """Writes a value as it would be typed after `-a NAME=` or `-s NAME=`."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, Mapping):
        return json.dumps({_as_text(name, key): each for key, each in value.items()})
    # A frame would give its headings.
    is_a_list = isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1
    if is_a_list and not isinstance(value, bytes):
        return ",".join(_as_text(name, item) for item in value)  # type: ignore[attr-defined]
    raise TypeError(f"{name} takes text, a path, a number or a list, not {type(value).__name__}")


def _crawl(given: Mapping[str, str], tuning: Mapping[str, str], display: _Display) -> int:
    """Returns the child's exit status. An interrupt stops the child too, which keeps its work."""
    line = child.crawl_line(_SPIDER, map("=".join, given.items()), map("=".join, tuning.items()))
    # The child must find what this process does: this webstudy, and the user's own pipelines.
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        child.COMMAND,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        start_new_session=True,  # or it would get Ctrl-C as well as our own stop
    ) as process:
        assert process.stdin is not None
        assert process.stderr is not None
        try:
            with suppress(BrokenPipeError):  # it could not start, and says why
                process.stdin.write(line)
                process.stdin.flush()
            display.follow(process.stderr)
        except KeyboardInterrupt:
            process.stdin.close()
            display.follow(process.stderr)
            key = "series" if "series" in given else "out"
            display.show(f"Stopped. To resume, call run_census again with {key}={given[key]!r}.")
            raise
        return process.wait()


def _result(given: Mapping[str, str], status: int, error: str) -> Census:
    """Opens what the run has left, unless its exit `status` says that this would mislead."""
    if status == ExitStatus.BAD_INPUT and error:
        raise BadInput(error)
    why = error or f"the census ended with exit status {status}"
    is_series = "series" in given
    folder: Path | None = local_path(given["series" if is_series else "out"].strip())
    if folder and is_series:
        folder = newest_run(folder)
    if folder is None or not holds_a_census(folder):
        raise CannotContinue(why)
    if status == ExitStatus.BAD_INPUT:
        first = summary_in(folder)["problems"][0]
        raise BadInput(f"no page was counted: {first['where']}: {first['what']}")
    census = Census(folder)
    has_ended_well = status in (ExitStatus.DONE, ExitStatus.FINDINGS)
    if not has_ended_well and census.status == "complete":  # that is an earlier run's result
        raise CannotContinue(why)
    return census
