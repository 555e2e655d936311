"""How a run ended: the keys that every summary.json has, and the exit status."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from webstudy import __version__
from webstudy.runs.store import disk_errors
from webstudy.runs.writers import write_json


class ExitStatus(IntEnum):
    """The exit statuses of every command."""

    DONE = 0
    FINDINGS = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


@dataclass(frozen=True)
class RunStatus:
    """Whether a run can be believed. Any fault makes it incomplete, whatever it has found."""

    faults: Sequence[str] = ()
    """What went wrong on our side, or why the run stopped early."""
    has_findings: bool = False
    had_no_valid_input: bool = False

    @property
    def name(self) -> str:
        return "incomplete" if self.faults else "complete"

    @property
    def exit_status(self) -> ExitStatus:
        if self.faults:
            return ExitStatus.INCOMPLETE
        if self.had_no_valid_input:
            return ExitStatus.BAD_INPUT
        return ExitStatus.FINDINGS if self.has_findings else ExitStatus.DONE

    def summary(self, facts: Mapping[str, object], **versions: object) -> dict[str, object]:
        """Gives the contents of summary.json: a study's facts, with status, versions and faults."""
        return {
            "status": self.name,
            **facts,
            "versions": {"webstudy": __version__, **versions},
            "faults": list(self.faults),
        }


@contextmanager
def writing_reports(folder: Path, summary: Mapping[str, object]) -> Iterator[None]:
    """Writes summary.json after the block has written the other reports.

    It comes last, since its status tells a reader that the other files are there. A disk error
    becomes `CannotContinue`.
    """
    with disk_errors(folder):
        yield
        write_json(folder / "summary.json", summary)
