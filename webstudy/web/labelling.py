"""The pages on which a person labels the sample of a census, one table at a time."""

import asyncio
import secrets
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from turbohtml import Element

from webstudy.pages.parsing import parse_html
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.store import disk_errors
from webstudy.studies.census.labelling.copies import copy_path
from webstudy.studies.census.labelling.sample_file import (
    SAMPLE,
    SampleRow,
    read_sample,
    write_sample,
)
from webstudy.web import security
from webstudy.web.responses import error_page, html_response, page, query_number
from webstudy.web.runs import run_at

TARGET = "webstudy-table"

_NOT_SHOWN = "template, script, meta, link, base, iframe, object, embed"
_VISIBLE = "display: revert !important; visibility: visible !important; opacity: 1 !important"
_MARKED = (
    "outline: 4px solid #d4006a !important; outline-offset: 2px !important; "
    "box-shadow: 0 0 0 200vmax rgb(60 60 60 / 30%) !important; scroll-margin: 20vh 2rem; "
    "position: relative !important; z-index: 2147483647 !important"
)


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
        ]

    async def show(self, request: web.Request) -> web.Response:
        """Shows the table whose number is `n`, or else the first that has no label."""
        folder, rows = self._load_sample(request)
        unlabelled = [number for number, row in enumerate(rows, 1) if not row.label]
        number = query_number(request, "n") or next(iter(unlabelled), len(rows) + 1)
        row = rows[number - 1] if number <= len(rows) else None
        nonce = secrets.token_urlsafe()
        response = page(
            "label.html",
            run=request.match_info["run"],
            folder=folder,
            row=row,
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
        # Nothing is awaited from here on, so two requests cannot overwrite each other's labels.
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
        later = (number for number, row in enumerate(rows, 1) if number > at + 1 and not row.label)
        run = quote(request.match_info["run"])
        raise web.HTTPSeeOther(f"/label/{run}?n={next(later, len(rows) + 1)}")

    async def frame(self, request: web.Request) -> web.Response:
        """Returns the saved page around a table, which can run no script and fetch nothing."""
        folder, rows = self._load_sample(request)
        try:
            row = rows[query_number(request, "n") - 1]
            copy = copy_path(folder, row.page_id, row.url).read_bytes()
            markup = await asyncio.to_thread(_page_with_table_outlined, copy, row.table_index)
        except (IndexError, OSError):
            raise web.HTTPNotFound(text="There is no copy of that table.") from None
        return html_response(markup, policy=security.SAVED_PAGE_POLICY)

    def _load_sample(self, request: web.Request) -> tuple[Path, list[SampleRow]]:
        run = run_at(self._reports, request.match_info["run"])
        if run is None or SAMPLE not in run.files:
            raise web.HTTPNotFound(
                text="There is no sample here: run scrapy report DIR --sample N."
            )
        try:
            return run.folder, read_sample(run.folder / SAMPLE)
        except BadInput as error:
            raise web.HTTPConflict(text=f"{error}. Mend the file, and reload.") from None


def _page_with_table_outlined(html: bytes, table_index: int) -> str:
    """Returns a page with one table marked and made visible, and with links that lead nowhere."""
    document = parse_html(html)
    document.remove("template")
    table = document.select("table")[table_index]
    for hiding in document.select("iframe, object"):
        if hiding in table.ancestors:
            hiding.unwrap()
    document.remove(_NOT_SHOWN)
    for link in document.select("a[href], area[href]"):
        link.attrs["href"] = f"#{TARGET}"
    for field in document.select("[autofocus]"):
        del field.attrs["autofocus"]
    for element in (table, *table.ancestors):
        if isinstance(element, Element):
            marks = f"; {_MARKED}" if element == table else ""
            element.attrs["style"] = f"{element.attr('style') or ''}; {_VISIBLE}{marks}"
            if element.tag in ("details", "dialog"):
                element.attrs["open"] = ""
    table.attrs["id"] = TARGET
    return document.html
