"""The pages on which a person labels the sample of a census, one table at a time."""

import asyncio
import secrets
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.launching.program import command
from webstudy.runs.store import disk_errors
from webstudy.studies.census.evidence.places import TableKey, TablePlace, find_places
from webstudy.studies.census.evidence.safe_copy import TARGET, safe_copy
from webstudy.studies.census.labelling.copies import copy_path
from webstudy.studies.census.labelling.sample_file import (
    SAMPLE,
    SampleRow,
    read_sample,
    write_sample,
)
from webstudy.studies.census.report_command import apply_sample, withdraw_outdated_correction
from webstudy.studies.census.results import queries, reports
from webstudy.studies.census.schema import CENSUS_FORMAT
from webstudy.web import security
from webstudy.web.responses import error_page, html_response, page, query_number
from webstudy.web.runs import REPORT, run_at


class LabelRoutes:
    """Answers the requests under /label. sample.csv is its only state, and is saved at once."""

    def __init__(self, reports: Path, token: str) -> None:
        self._reports = reports
        self._token = token

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/label/{run:.+}", self.show),
            web.post("/label/{run:.+}", self.save),
            web.get("/label-frame/{run:.+}", self.frame),
            web.post("/label-apply/{run:.+}", self.apply),
        ]

    async def show(self, request: web.Request) -> web.Response:
        """Shows the table whose number is `n`, or else the first that has no label."""
        folder, rows = self._load_sample(request)
        unlabelled = [number for number, row in enumerate(rows, 1) if not row.label]
        number = query_number(request, "n") or next(iter(unlabelled), len(rows) + 1)
        row = rows[number - 1] if number <= len(rows) else None
        places = await asyncio.to_thread(_places_of, folder, rows) if row else {}
        nonce = secrets.token_urlsafe()
        response = page(
            "label.html" if row else "label_end.html",
            run=request.match_info["run"],
            folder=folder,
            row=row,
            place=row and places.get(row.key),
            number=min(number, len(rows) + 1),
            tables=len(rows),
            unlabelled=unlabelled,
            has_copy=row and copy_path(folder, row.page_id, row.url).is_file(),
            target=TARGET,
            token=self._token,
            nonce=nonce,
        )
        response.headers["Content-Security-Policy"] = security.script_policy(nonce)
        return response

    async def save(self, request: web.Request) -> web.Response:
        """Saves one label, and leads to the next table that has none."""
        form = await request.post()
        # Nothing is awaited until it is saved, so that no request overwrites another's label.
        folder, rows = self._load_sample(request)
        key = (form.get("page_id"), form.get("table_index"))
        label = str(form.get("label"))
        keys = [(row.page_id, str(row.table_index)) for row in rows]
        if key not in keys or label not in ("data", "layout", ""):
            return error_page(409, "That table is no longer in the sample. Go back, and reload.")
        at = keys.index(key)
        rows[at].written = label
        try:
            with disk_errors(folder):
                write_sample(folder / SAMPLE, rows)
        except CannotContinue as error:
            return error_page(500, f"The label was not saved: {error}.")
        await refresh_report(folder)
        later = (number for number, row in enumerate(rows, 1) if number > at + 1 and not row.label)
        run = quote(request.match_info["run"])
        raise web.HTTPSeeOther(f"/label/{run}?n={next(later, len(rows) + 1)}")

    async def apply(self, request: web.Request) -> web.Response:
        """Corrects the census by the labels, and leads to its report."""
        folder, _ = self._load_sample(request)
        await _write_reports(apply_sample, folder, "The labels were not applied")
        raise web.HTTPSeeOther(f"/reports/{quote(request.match_info['run'])}/{REPORT}")

    async def frame(self, request: web.Request) -> web.Response:
        """Returns the saved page around a table, which can run no script and fetch nothing."""
        folder, rows = self._load_sample(request)
        try:
            row = rows[query_number(request, "n") - 1]
            html = copy_path(folder, row.page_id, row.url).read_bytes()
            markup = await asyncio.to_thread(safe_copy, html, row.table_index)
        except (IndexError, OSError):
            raise web.HTTPNotFound(text="There is no copy of that table.") from None
        return html_response(markup, policy=security.LABELLED_PAGE_POLICY)

    def _load_sample(self, request: web.Request) -> tuple[Path, list[SampleRow]]:
        run = run_at(self._reports, request.match_info["run"])
        if run is None:
            raise web.HTTPNotFound(text="There is no such run.")
        if SAMPLE not in run.files:
            draw = command("report", run.folder, "--sample", 400)
            raise web.HTTPNotFound(text=f"There is no sample here. To draw one, run: {draw}")
        try:
            return run.folder, read_sample(run.folder / SAMPLE)
        except BadInput as error:
            raise web.HTTPConflict(text=f"{error}. Mend the file, and reload.") from None


async def refresh_report(folder: Path) -> None:
    """Takes a correction out of a run's reports if its labels have changed since."""
    failure = "The labels have changed, and the report could not be brought up to date"
    await _write_reports(withdraw_outdated_correction, folder, failure)


async def _write_reports(write: Callable[[Path], None], folder: Path, failure: str) -> None:
    try:
        await asyncio.to_thread(write, folder)
    except BadInput as error:
        raise web.HTTPConflict(text=f"{failure}: {error}.") from None
    except CannotContinue as error:
        raise web.HTTPInternalServerError(text=f"{failure}: {error}.") from None


def _places_of(folder: Path, rows: list[SampleRow]) -> dict[TableKey, TablePlace]:
    """Looks the sample's tables up. The folder may have been passed on without its store."""
    try:
        version = (folder / CENSUS_FORMAT.file_name).stat().st_mtime
        return _stored_places(folder, frozenset(row.key for row in rows), version)
    except (OSError, BadInput, CannotContinue):
        return {}


@lru_cache(maxsize=4)
def _stored_places(
    folder: Path, keys: frozenset[TableKey], version: float
) -> dict[TableKey, TablePlace]:
    with reports.open_for_reading(folder) as store:
        queries.assign_page_ids(store)
        return find_places(store, keys)
