"""What the report of a mirror says of the copy that is in its folder."""

from pathlib import Path
from typing import NamedTuple

from webstudy.pages.headers import HTML_TYPES
from webstudy.studies.links.mirror.adoption import listed_files
from webstudy.studies.links.mirror.site_folder import REPLACED, SITE


class CopyOverview(NamedTuple):
    """The totals of files.csv."""

    start_page: str
    """Its path in the run's folder."""
    files: int
    pages: int
    size: int
    kept: int
    blocked: int
    set_aside: list[str]
    """The folders in which reruns have kept what they replaced, the newest first."""


def overview_of_copy(folder: Path) -> CopyOverview | None:
    """Describes the copy, which after an incomplete run may be an earlier one, if there is any."""
    start_page = f"{SITE}/index.html"
    if not (folder / start_page).exists():
        return None
    rows = listed_files(folder)
    return CopyOverview(
        start_page,
        files=len(rows),
        pages=sum(row.get("media_type") in HTML_TYPES for row in rows),
        size=sum(int(row["bytes"]) for row in rows if row["bytes"].isdecimal()),
        kept=sum(bool(row.get("kept_because")) for row in rows),
        blocked=sum(bool(row.get("blocked_on_disk")) for row in rows),
        set_aside=[
            path.relative_to(folder).as_posix()
            for path in sorted(folder.glob(f"{REPLACED}/*/"), reverse=True)
        ],
    )
