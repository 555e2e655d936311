"""Progress while a run lasts, and its result."""

import io
import sys
import time
from collections.abc import Iterable, Sequence

from rich import box, progress
from rich.console import Console
from rich.table import Table

from webstudy.reporting.text import printable
from webstudy.runs.errors import BadInput

_WIDTH_OF_A_LOG = 160


class Terminal:
    def __init__(self, *, stdout_is_taken: bool = False) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # not every terminal has every character
        self._console = Console(stderr=stdout_is_taken, markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:
            self._console.width = _WIDTH_OF_A_LOG

    def say(self, line: str) -> None:
        self._console.print(printable(line), soft_wrap=True)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, column in enumerate(columns):
            table.add_column(column, justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(printable, row))
        self._console.print(table)


def complain(line: str) -> None:
    print(f"webstudy: {printable(line)}", file=sys.stderr)


def refuse(error: Exception) -> int:
    """Says why a command ends early, and gives its exit status."""
    complain(str(error))
    return 2 if isinstance(error, BadInput) else 3


class Progress:
    """A bar on a terminal; elsewhere a plain line now and then."""

    def __init__(self, unit: str, done: int, total: int, *, interval: float) -> None:
        self._unit, self._done, self._total, self._interval = unit, done, total, interval
        self._last_line = time.monotonic()
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=300,
        )
        self._task = self._bar.add_task(self._line(""), total=total, completed=done)
        if self._bar.console.is_terminal:
            self._bar.start()

    def advance(self, steps: int, note: str, total: int | None = None) -> None:
        self._done += steps
        self._total = total or self._total
        if self._bar.live.is_started:
            self._bar.update(
                self._task, total=self._total, completed=self._done, description=self._line(note)
            )
        elif time.monotonic() - self._last_line >= self._interval:
            self._last_line = time.monotonic()
            print(self._line(note), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _line(self, note: str) -> str:
        return ", ".join(filter(None, (f"{self._done:,} of {self._total:,} {self._unit}", note)))
