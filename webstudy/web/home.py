"""The front page, and the forms on it that start a job."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiohttp import web

from webstudy.pages.urls import web_url
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.web import census_form
from webstudy.web.census_form import SAMPLE_FORM, CensusForm
from webstudy.web.engines import EngineCatalogue, EngineOption, preselected
from webstudy.web.jobs import BUSY, JobManager, new_job_id
from webstudy.web.responses import BAD_URL, MAX_TEXT, page, query_number
from webstudy.web.runs import ListedRun, list_runs
from webstudy.web.summaries import RunKind

MAX_PAGES = 5000
RUNS_ON_A_PAGE = 50
TREND_POINTS = 6

_CHECKBOXES = ("recursive", "external")
TEXT_FIELDS = {"/census": ("names", "column"), "/check": ("url", *_CHECKBOXES), "/search": ("q",)}
"""The fields that come back as they were sent, by the path to which their form is sent."""


class HomeRoutes:
    """Shows the forms and the runs. A form that is refused comes back as it was filled in."""

    def __init__(
        self, reports: Path, jobs: JobManager, engines: EngineCatalogue, token: str
    ) -> None:
        self._reports = reports
        self._jobs = jobs
        self._engines = engines
        self._token = token
        self._last_chosen: list[str] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.show),
            web.post("/census", self.census),
            web.post("/check", self.check),
            web.post("/search", self.search),
        ]

    async def show(self, request: web.Request) -> web.Response:
        return await self._render(200, query_number(request, "page"), request.query.get("kind", ""))

    async def census(self, request: web.Request) -> web.Response:
        """Starts a census of the pasted names, or of the sample if that button was pressed."""
        fields = await request.post()
        text = str(fields.get("names", ""))
        column = str(fields.get("column", "")).strip()
        try:
            form = SAMPLE_FORM
            if "sample" not in fields:
                form = await asyncio.to_thread(CensusForm.of_names, text, column)
        except BadInput as error:
            return await self.redisplay_form(request, 400, str(error))
        if self._jobs.is_busy:
            return await self.redisplay_form(request, 503, BUSY)
        key = new_job_id()
        try:
            form.save(self._jobs.census_folder(key), text)
        except CannotContinue as error:
            return await self.redisplay_form(request, 500, f"It was not started: {error}.")
        self._jobs.start_census(key, form)
        raise web.HTTPSeeOther(f"/jobs/{key}")

    async def check(self, request: web.Request) -> web.Response:
        """Starts a link check."""
        form = await request.post()
        url = web_url(str(form.get("url", "")))
        if url is None:
            return await self.redisplay_form(request, 400, BAD_URL)
        if "@" in url.split("/")[2]:
            why = "A site with a login is checked from the terminal."
            return await self.redisplay_form(request, 400, why)
        choices = {name: str(int(name in form)) for name in _CHECKBOXES}
        arguments = {"url": url, "max_pages": str(MAX_PAGES), **choices}
        return await self._start(request, "charliespider", f"Checking {url}", arguments)

    async def search(self, request: web.Request) -> web.Response:
        """Starts a meta-search, which asks the chosen engines and no others."""
        form = await request.post()
        query = " ".join(str(form.get("q", "")).replace("\0", "").split())
        chosen = await _chosen_engines(request)
        try:
            options = self._engines.options()
            chosen = preselected(options) if chosen is None else chosen
            _validate_search(query, chosen, options)
        except BadInput as error:
            return await self.redisplay_form(request, 400, str(error))
        self._last_chosen = chosen
        arguments = {"q": query, "engines": ",".join(chosen)}
        if self._engines.config:
            arguments["config"] = str(self._engines.config)
        return await self._start(request, "metasearch", f"Searching for {query}", arguments)

    async def redisplay_form(self, request: web.Request, status: int, why: str) -> web.Response:
        """Shows the form that the request came from, with what was typed and why it is refused."""
        form = await request.post()
        typed: dict[str, Any] = {name: form.get(name, "") for name in TEXT_FIELDS[request.path]}
        if request.path == "/search":
            typed["chosen"] = await _chosen_engines(request)
        return await self._render(status, 1, "", refused={request.path: why}, **typed)

    async def _start(
        self, request: web.Request, spider: str, title: str, arguments: Mapping[str, str]
    ) -> web.Response:
        if self._jobs.is_busy:
            return await self.redisplay_form(request, 503, BUSY)
        key = new_job_id()
        self._jobs.start(key, spider, title, arguments)
        raise web.HTTPSeeOther(f"/jobs/{key}")

    async def _render(self, status: int, number: int, kind: str, /, **given: Any) -> web.Response:
        """Shows the forms, empty but for what is `given`, and one page of the list of runs."""
        values: dict[str, Any] = {name: "" for names in TEXT_FIELDS.values() for name in names}
        values |= {"refused": {}, "chosen": self._last_chosen}
        values |= dict.fromkeys(_CHECKBOXES, True) | given
        try:
            values |= {"options": self._engines.options(), "bad_engines": ""}
        except BadInput as error:
            values |= {"options": [], "bad_engines": str(error)}
        if values["chosen"] is None:
            values["chosen"] = preselected(values["options"])
        values |= {"jobs": self._jobs.running, "job_seconds": self._jobs.seconds}
        values |= {"token": self._token, "allows_private": self._jobs.allows_private}
        values |= {"max_pages": MAX_PAGES, "census": census_form, "trend_points": TREND_POINTS}
        values |= await asyncio.to_thread(_listing, self._reports, kind, number)
        # A run reads its files when the template asks about it.
        return await asyncio.to_thread(page, "front.html", status, **values)


async def _chosen_engines(request: web.Request) -> list[str] | None:
    """Names the engines that were ticked, or gives None if the form had no such field.

    Our form always sends one empty value, so that ticking none does not mean the usual ones.
    """
    form = await request.post()
    if "engines" not in form:
        return None
    return list(dict.fromkeys(str(name) for name in form.getall("engines") if name))


def _validate_search(query: str, chosen: list[str], options: list[EngineOption]) -> None:
    if not 0 < len(query) <= MAX_TEXT:
        raise BadInput(f"Give something to search for, in at most {MAX_TEXT} characters.")
    if not chosen:
        raise BadInput("Choose at least one engine.")
    reasons = {option.name: option.why_unusable for option in options}
    for name in chosen:
        why_unusable = reasons.get(name, "is not known here")
        if why_unusable:
            raise BadInput(f"The engine {name} {why_unusable}.")


def _listing(reports: Path, kind: str, number: int) -> dict[str, Any]:
    """Returns one page of the runs of a kind, or of all runs, and how many each kind has."""
    runs = list_runs(reports)
    counts = Counter(run.kind for run in runs)
    kinds = {each: counts[each] for each in RunKind if counts[each]}
    chosen = [run for run in runs if kind in ("", run.kind)]
    return {"kind": kind, "kinds": kinds, **_paginate(chosen, number)}


def _paginate(found: list[ListedRun], number: int) -> dict[str, Any]:
    pages = math.ceil(len(found) / RUNS_ON_A_PAGE)
    number = max(1, min(number, pages))
    skipped = (number - 1) * RUNS_ON_A_PAGE
    shown = found[skipped : skipped + RUNS_ON_A_PAGE]
    return {"runs": shown, "count": len(found), "number": number, "pages": pages}
