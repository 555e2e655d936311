"""The page on which a person draws the sample of a census that they are going to label."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.studies.census.labelling.sample_file import SAMPLE, read_sample
from webstudy.studies.census.labelling.sampling import MAX_SAMPLE, draw_sample
from webstudy.studies.census.results.reports import open_for_reading
from webstudy.web.responses import page
from webstudy.web.runs import ListedRun, run_at

USUAL_SIZE = 100


class SampleRoutes:
    """Answers the requests under /sample."""

    def __init__(self, reports: Path, token: str) -> None:
        self._reports = reports
        self._token = token

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/sample/{run:.+}", self.show), web.post("/sample/{run:.+}", self.draw)]

    async def show(self, request: web.Request) -> web.Response:
        """Shows the form. It suggests a sample that is larger than any which the run has."""
        run = self._census(request)
        drawn = 0
        with suppress(BadInput):  # if the file is there but wrong, the draw says so
            drawn = len(read_sample(run.folder / SAMPLE))
        return self._form(run, 200, str(min(drawn + USUAL_SIZE, run.tables, MAX_SAMPLE)))

    async def draw(self, request: web.Request) -> web.Response:
        """Draws the sample, and leads to its first table that has no label."""
        run = self._census(request)
        size = str((await request.post()).get("size", "")).strip()
        if not (size.isdecimal() and len(size) < 10 and 0 < int(size) <= MAX_SAMPLE):
            return self._form(run, 400, size, f"Give a number from 1 to {MAX_SAMPLE:,}.")
        try:
            await asyncio.to_thread(_draw, run.folder, int(size))
        except (BadInput, CannotContinue) as error:
            status = 409 if isinstance(error, BadInput) else 500
            return self._form(run, status, size, f"No sample was drawn: {error}.")
        raise web.HTTPSeeOther(f"/label/{quote(run.name)}")

    def _census(self, request: web.Request) -> ListedRun:
        run = run_at(self._reports, request.match_info["run"])
        if run is None:
            raise web.HTTPNotFound(text="There is no such run. Runs are listed on the front page.")
        if not run.can_be_sampled:
            raise web.HTTPConflict(text="A sample is drawn from a complete census that has tables.")
        return run

    def _form(self, run: ListedRun, status: int, size: str, refused: str = "") -> web.Response:
        values = {"run": run, "size": size, "refused": refused, "max_size": MAX_SAMPLE}
        return page("sample.html", status, token=self._token, **values)


def one_change_at_a_time() -> Middleware:
    """Makes the forms of one run take turns, as a label saved during a draw would be lost."""
    locks = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def in_turn(request: web.Request, handler: Handler) -> web.StreamResponse:
        async with locks[request.match_info["run"]]:
            return await handler(request)

    @web.middleware
    async def take_turns(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.method == "POST" and "run" in request.match_info:
            # A thread goes on when the browser disconnects, so the lock must still be held.
            return await asyncio.shield(in_turn(request, handler))
        return await handler(request)

    return take_turns


def _draw(folder: Path, size: int) -> None:
    with open_for_reading(folder) as store:
        draw_sample(store, size)
