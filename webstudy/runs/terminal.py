"""Shows a run's progress, its result and its errors on the terminal.

A log file gets all of that too, since on Scrapyd nobody sees a job's terminal. rich is imported
only by what uses it, since `webstudy links` prints plain lines and must start quickly.
"""

import io
import logging
import os
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import IO, Any

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import printable
from webstudy.runs.status import ExitStatus

logger = logging.getLogger("webstudy")

ERROR_PREFIX = "webstudy: "

_WIDTH_OF_A_LOG = 160
_LITERAL: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
_SECONDS_BETWEEN_CHECKS = 0.25


def _copy_to_log_file(text: str, level: int = logging.INFO) -> None:
    # Without a file the log goes to the terminal, which has shown the text already.
    if any(isinstance(handler, logging.FileHandler) for handler in logging.root.handlers):
        for line in filter(str.strip, text.splitlines()):
            logger.log(level, "%s", line.rstrip())


def _discard_output(stream: IO[str]) -> None:
    """Discards further output once a reader such as `head` has left, so that the run goes on."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)


def _replace_unknown_characters() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has every character


class Terminal:
    """Prints the result of a run. Control characters in text from the web are replaced."""

    def __init__(self, *, stdout_is_taken: bool = False) -> None:
        from rich.console import Console

        class _Console(Console):
            def on_broken_pipe(self) -> None:  # rich would end the process
                self.quiet = True
                _discard_output(self.file)

        _replace_unknown_characters()
        self._console = _Console(stderr=stdout_is_taken, **_LITERAL)
        if not self._console.is_terminal:
            self._console.width = _WIDTH_OF_A_LOG

    def say(self, line: str) -> None:
        """Prints the text as one line, without any control characters."""
        self.print_text(f"{printable(line)}\n")

    def print_text(self, text: str) -> None:
        """Prints a text of our own, with its line breaks and indents."""
        self._console.print(text, soft_wrap=True, end="")
        _copy_to_log_file(text)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Prints a table whose first column is aligned left, and the others right."""
        from rich import box
        from rich.console import Console
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, column in enumerate(columns):
            table.add_column(column, justify="right" if index else "left", overflow="fold")
        for row in rows:
            table.add_row(*map(printable, row))
        self._console.print(table)
        plain = io.StringIO()
        Console(file=plain, width=_WIDTH_OF_A_LOG, color_system=None, **_LITERAL).print(table)
        _copy_to_log_file(plain.getvalue())


def print_verbatim(text: str) -> None:
    """Prints a text for programs to read, however long, exactly as it is."""
    _replace_unknown_characters()
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        _discard_output(sys.stdout)


def print_note(line: str) -> None:
    """Prints one line to standard error, which keeps it apart from what programs read."""
    _print_to_stderr(printable(line))
    _copy_to_log_file(printable(line))


def print_error(line: str) -> None:
    """Prints an error message of one line."""
    _print_to_stderr(f"{ERROR_PREFIX}{printable(line)}")
    _copy_to_log_file(printable(line), logging.ERROR)


def _print_to_stderr(line: str) -> None:
    try:
        print(line, file=sys.stderr, flush=True)
    except BrokenPipeError:
        _discard_output(sys.stderr)


def report_fatal(error: Exception) -> ExitStatus:
    """Prints why a command ends early, and gives its exit status."""
    print_error(str(error))
    return ExitStatus.BAD_INPUT if isinstance(error, BadInput) else ExitStatus.INCOMPLETE


class Progress:
    """Shows a progress bar on a terminal, and elsewhere a plain line every `interval` seconds."""

    def __init__(self, unit: str, done: int, total: int, *, interval: float) -> None:
        from rich import progress
        from rich.console import Console
        from rich.table import Column

        self._unit = unit
        self._done = done
        self._total = total
        self._interval = interval
        self._last_line = time.monotonic()
        self._note = self._wait = ""
        self._printing = threading.Lock()
        self._is_closed = threading.Event()
        self._reminder: threading.Thread | None = None
        self._bar = progress.Progress(
            progress.BarColumn(),
            # The reason for a wait may not fit into one line.
            progress.TextColumn("{task.description}", markup=False, table_column=Column()),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=300,
        )
        self._task = self._bar.add_task(self._line(), total=total, completed=done)
        if self._bar.console.is_terminal:
            self._bar.start()
        _copy_to_log_file(self._line())

    def advance(self, steps: int, note: str, total: int | None = None) -> None:
        """Counts more steps as done, and shows `note` beside them. `total` corrects the total."""
        self._done += steps
        self._total = total or self._total
        self._note = note
        self._show()

    def show_wait(self, why: str) -> None:
        """Shows why the work is held up, even while nothing advances. An empty reason ends that."""
        self._wait = printable(why)
        if self._bar.live.is_started:
            self._show()
        elif why and not self._reminder:
            self._reminder = threading.Thread(target=self._remind, daemon=True)
            self._reminder.start()

    def close(self) -> None:
        self._is_closed.set()
        if self._reminder:
            self._reminder.join()
        if self._bar.live.is_started:
            self._bar.stop()
        _copy_to_log_file(self._line())

    def _remind(self) -> None:
        while not self._is_closed.wait(_SECONDS_BETWEEN_CHECKS):
            if self._wait:
                self._show()

    def _show(self) -> None:
        if self._bar.live.is_started:
            self._bar.update(
                self._task, total=self._total, completed=self._done, description=self._line()
            )
            return
        with self._printing:
            if time.monotonic() - self._last_line >= self._interval:
                self._last_line = time.monotonic()
                _print_to_stderr(self._line())
                _copy_to_log_file(self._line())

    def _line(self) -> str:
        count = f"{self._done:,} of {self._total:,} {self._unit}"
        return ", ".join(filter(None, (count, self._note, self._wait)))
