"""The runs in the folder of reports, and which of their files may be handed out."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

_SUFFIXES = (".html", ".csv", ".json", ".jsonl", ".xml", ".svg")


class Run(NamedTuple):
    """A run that has a report: when that was written, its folder, and the files on offer."""

    written: datetime
    name: str
    files: list[str]


def runs(reports: Path) -> list[Run]:
    """Lists the runs in the folder of reports, the newest first."""
    pages = (*reports.glob("*/report.html"), *reports.glob("*/*/report.html"))
    found = (run_at(reports, page.parent.relative_to(reports).as_posix()) for page in pages)
    return sorted(filter(None, found), reverse=True)


def run_at(reports: Path, name: str) -> Run | None:
    """Returns the run at a relative path, or None if there is none that may be shown."""
    folder, parts = reports / name, name.split("/")
    try:
        is_inside = folder.is_relative_to(reports) and folder.resolve() == folder
        # Within a run there may be a mirror, whose files are a stranger's.
        if not is_inside or len(parts) > 2 or (len(parts) == 2 and _is_run(folder.parent)):
            return None
        files = [x.name for x in folder.iterdir() if x.suffix in _SUFFIXES and not x.is_symlink()]
        written = datetime.fromtimestamp((folder / "report.html").stat().st_mtime, UTC)
        return Run(written, name, sorted(files)) if _is_run(folder) else None
    except (OSError, ValueError, RuntimeError):
        return None


def _is_run(folder: Path) -> bool:
    return (folder / "summary.json").is_file() or (folder / "results.json").is_file()
