"""MakeFeed's line: seven item pipelines, through which many editions travel at once."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from jinja2 import TemplateError
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from webstudy.items import Problem
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.formatting import printable
from webstudy.runs.pipeline import StudyPipeline
from webstudy.runs.store import disk_errors
from webstudy.studies.feeds import reports
from webstudy.studies.feeds.delivery import Courier, Parcel, Receipt, Undeliverable, parcel_for
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.editions import checking, pages
from webstudy.studies.feeds.editions.edition import (
    DELIVERED,
    FAILED,
    GIVEN_UP,
    HELD,
    PREVIEWED,
    STOPPED,
    UNCHANGED,
    Edition,
    Ended,
)
from webstudy.studies.feeds.editions.packing import ARCHIVES
from webstudy.studies.feeds.editions.preview import preview_of
from webstudy.studies.feeds.run import FeedRun

logger = logging.getLogger(__name__)

ATTEMPTS = 3
UPLOADS_PER_LOGIN = 4

Result = TypeVar("Result")

_S3_SETTINGS = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "region_name": "AWS_REGION_NAME",
}


class _Stage(StudyPipeline[FeedRun]):
    """One stage of the line. It times its work, and turns a failure into the edition's result."""

    async def process_item(self, item: Edition) -> Edition:
        if item.result:
            return item
        name = type(self).__name__
        began = time.perf_counter()
        try:
            if self.run.is_closing():
                raise Ended(STOPPED)
            await self.work(item)
        except Ended as end:
            item.result = end.result
            item.detail = end.detail
        except TemplateError as error:
            item.result = HELD
            item.detail = f"{item.feed.format.name}: {error}"
        except (BadInput, CannotContinue) as error:
            item.result = STOPPED
            item.detail = str(error)
            if not self.run.faults:
                self.run.give_up(str(error))
        except Exception as error:
            logger.exception("%s %s", name, item.feed.name)
            item.result = FAILED
            item.detail = f"{name}: {type(error).__name__}: {error}"
            self.run.faults.append(f"{name} crashed")
        item.detail = printable(self.run.secrets.hidden(item.detail))
        item.seconds[name] = seconds = time.perf_counter() - began
        outcome = ": ".join(filter(None, (item.result, item.detail))) or "done"
        logger.info("%s %s: %s (%.3f s)", name, item.feed.name, outcome, seconds)
        if item.result or item.archive:
            item.files = {}
            item.entries = {}
            item.pictures = {}
            self.run.pump.make_way(item)
        return item

    async def work(self, edition: Edition) -> None:
        """Does the stage's work on one edition. By default it runs `steps` in slices of time."""
        is_in_the_way = partial(self.run.pump.has_smaller_beside, edition)
        if not await self.run.in_slices(self.steps(edition), is_in_the_way):
            raise Ended(STOPPED)

    async def until(self, future: asyncio.Future[Result]) -> Result:
        """Waits for a future, but ends the edition if the run is stopped first."""
        if not future.done():
            either: list[asyncio.Future[Any]] = [future, self.run.stopping]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            raise Ended(STOPPED)
        return future.result()

    def steps(self, edition: Edition) -> Iterator[None]:
        """Does the work as a generator, which yields wherever other editions may have a turn."""
        raise NotImplementedError


class FeedPump(_Stage):
    """Holds each edition until its turn, which goes by the feed's priority and size."""

    async def work(self, edition: Edition) -> None:
        await self.until(self.run.pump.turn_of(edition))


class BuildTrees(_Stage):
    """Finds the stories that the feed is owed, by topic. With none, the edition ends here."""

    async def work(self, edition: Edition) -> None:
        self.run.newsroom.build(edition)
        given_up = edition.count_kept_back(GIVEN_UP)
        if given_up:
            why = f"stories given up after waiting for WEBSTUDY_KEEP_DAYS: {given_up:,}"
            self.run.problems.append(Problem(f"feeds.{printable(edition.feed.name)}", why))
        if not edition.stories:
            self.run.state.record(edition.feed.name, (), edition.settles)
            raise Ended(UNCHANGED)


class MarkUp(_Stage):
    """Writes each story in the feed's format, once a run however many feeds carry it.

    First it copies their pictures, if the feed takes copies.
    """

    async def work(self, edition: Edition) -> None:
        if not edition.feed.copies_pictures:
            self.run.picture_desk.note_unlinkable(edition)
        elif not self.run.is_dry:
            self.run.pump.make_way(edition)  # no other feed need wait for these servers
            await self.until(asyncio.ensure_future(self.run.picture_desk.supply(edition)))
        await super().work(edition)

    def steps(self, edition: Edition) -> Iterator[None]:
        return pages.mark_up(edition)


class Index(_Stage):
    """Writes a page for each topic, the index page and manifest.csv."""

    def steps(self, edition: Edition) -> Iterator[None]:
        return pages.index(edition)


class CheckFeed(_Stage):
    """Holds back an edition that is not well formed, has a dangling link or is incomplete."""

    def steps(self, edition: Edition) -> Iterator[None]:
        yield from checking.check(edition)
        if self.run.is_dry:
            raise Ended(PREVIEWED)


class Aggregate(_Stage):
    """Packs the edition's files into one archive, named by its feed, number and stories."""

    def steps(self, edition: Edition) -> Iterator[None]:
        feed = edition.feed
        folder = self.run.packed
        # If a run dies between delivering and recording, the next sends the same under this name.
        contents = digest(feed.format.name, *sorted(x.id + x.version for x in edition.stories))
        path = folder / f"{feed.slug}-{edition.number:06}-{contents[:8]}.{feed.archive}"
        by_path = edition.files | edition.picture_files()
        files = (by_path[name] for name in sorted(by_path))
        with disk_errors(folder):
            yield from ARCHIVES[feed.archive](path, files, datetime.fromisoformat(edition.date))
            edition.archive = path
            edition.size = path.stat().st_size


class SendFeed(_Stage):
    """Delivers the archive, and only then records that the feed has had its stories.

    A failure that may be temporary is tried again, up to `ATTEMPTS` tries in all.
    """

    def open_spider(self) -> None:
        settings = self.run.settings
        s3_options = {option: settings[name] or None for option, name in _S3_SETTINGS.items()}
        self._courier = Courier(settings.getfloat("DOWNLOAD_TIMEOUT"), s3_options)
        self._logins = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(UPLOADS_PER_LOGIN)
        )

    async def work(self, edition: Edition) -> None:
        assert edition.archive
        feed = edition.feed
        state = self.run.state
        parcel = parcel_for(feed, edition.archive, state)
        seconds = self.run.settings.getfloat("WEBSTUDY_DELIVERY_TIMEOUT")
        # If the run never learns whether the archive has arrived, a kill must still follow it.
        in_doubt = state.in_transit(feed.name)
        stories = {story.id for story in edition.stories if not story.is_withdrawn}
        state.note_in_transit(feed.name, in_doubt | stories)
        sending = asyncio.ensure_future(asyncio.wait_for(self._send(parcel, edition), seconds))
        try:
            receipt = await self.until(sending)
        except Undeliverable as error:
            if not parcel.may_have_arrived:
                state.note_in_transit(feed.name, in_doubt)
            raise Ended(FAILED, parcel.explain(str(error))) from None
        except TimeoutError:
            why = f"not delivered within {seconds:g} s (WEBSTUDY_DELIVERY_TIMEOUT)"
            raise Ended(FAILED, parcel.explain(why)) from None
        except Ended as end:
            raise Ended(end.result, parcel.explain(end.detail)) from None
        finally:
            sending.cancel()
            with suppress(OSError):
                parcel.archive.unlink()
        state.record(feed.name, edition.stories, edition.settles)
        edition.result = DELIVERED
        edition.detail = "; ".join(receipt.remarks)
        edition.archive = parcel.archive.with_name(receipt.name)
        self.run.problems += (Problem(f"feeds.{printable(feed.name)}", x) for x in receipt.problems)

    async def _send(self, parcel: Parcel, edition: Edition) -> Receipt:
        address = edition.feed.deliver
        login = address.name.split("/")[2] if address.is_remote else address.name

        async def try_once() -> Receipt:
            async with self._logins[login]:
                return await _in_a_thread(lambda: self._courier.deliver(parcel, address))

        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: getattr(error, "may_pass", False)),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential(multiplier=0.5),
            reraise=True,
        )
        return await retrying(try_once)


class CountEditions(StudyPipeline[FeedRun]):
    """The end of the line: it shows the progress, and says when the last edition has come."""

    def open_spider(self) -> None:
        self._left = len(self.run.editions)
        self._progress = self.run.progress("feeds", 0, self._left)

    def process_item(self, item: Edition) -> Edition:
        self._progress.advance(1, "")
        self._left -= 1
        if not self._left:
            self.run.line_is_empty.set()
        return item

    def close_spider(self) -> None:
        self._progress.close()


class ReportFeeds(StudyPipeline[FeedRun]):
    """Writes the reports, and prints the result."""

    def close_spider(self) -> None:
        run = self.run
        rows = self.run.records()
        formats = {edition.feed.format for edition in run.editions}
        faults = [run.secrets.hidden(fault) for fault in dict.fromkeys(run.faults)]
        notes = [printable(run.secrets.hidden(note)) for note in run.notes]
        preview = preview_of(run.editions) if run.is_dry else None
        run.verdict = reports.write_reports(
            *(run.folder, rows, run.problems, faults, preview, reports.places_of(run.editions)),
            notes=notes,
            started=run.started,
            stories=len(run.newsroom),
            marked_up=sum(kind.marked_up for kind in formats),
            arguments=run.arguments.given,
        )
        reports.show(rows, run.problems, notes, preview, run.folder, run.terminal)


def _in_a_thread(call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Runs a blocking call in a daemon thread of its own.

    With a pool, the process would wait for the thread at exit, however long a server drags on.
    """
    result = Future[Result]()

    def run() -> None:
        try:
            if result.set_running_or_notify_cancel():
                result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
