"""MakeFeed's seven stages, as item pipelines. The item is an `Edition`, one for each feed.

Many editions are in the pipelines at once. The stages that compute do so in time slices, so that a
big feed holds up neither the small ones nor the deliveries.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from jinja2 import TemplateError

from webstudy.items import Problem
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.formatting import counted, printable
from webstudy.runs.run import Record, StudyPipeline
from webstudy.runs.store import disk_errors
from webstudy.studies.feeds import reports
from webstudy.studies.feeds.delivery.jobs import DeliveryError, new_job
from webstudy.studies.feeds.delivery.sender import ArchiveSender
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.editions import archive
from webstudy.studies.feeds.editions.edition import (
    DELIVERED,
    FAILED,
    GIVEN_UP,
    HELD,
    PREVIEWED,
    STOPPED,
    UNCHANGED,
    Edition,
    EditionEnded,
)
from webstudy.studies.feeds.media import is_web_url
from webstudy.studies.feeds.run import FeedRun

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_S3_SETTINGS = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "region_name": "AWS_REGION_NAME",
}


class _FeedStage(StudyPipeline[FeedRun]):
    """The base of the stages. It times the work, and turns a failure into the edition's result."""

    async def process_item(self, item: Edition | Record) -> Edition | Record:
        if not isinstance(item, Edition) or item.result:
            return item
        name = type(self).__name__
        began = time.perf_counter()
        try:
            if self.run.is_closing():
                raise EditionEnded(STOPPED)
            await self.work(item)
        except EditionEnded as end:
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
        seconds = time.perf_counter() - began
        item.seconds[name] = seconds
        outcome = ": ".join(filter(None, (item.result, item.detail))) or "done"
        logger.info("%s %s: %s (%.3f s)", name, item.feed.name, outcome, seconds)
        if item.result or item.archive:  # it needs no more processor time
            item.free_contents()
            self.run.queue.release(item)
        return item

    async def work(self, edition: Edition) -> None:
        """Does the stage's work on one edition. By default it runs `steps` in slices of time."""
        should_back_off = partial(self.run.queue.has_smaller_waiting, edition)
        if not await self.run.run_in_slices(self.steps(edition), should_back_off):
            raise EditionEnded(STOPPED)

    async def wait_for(self, future: asyncio.Future[Result]) -> Result:
        """Waits for a future, but ends the edition if the run is stopped first."""
        if not future.done():
            either: list[asyncio.Future[Any]] = [future, self.run.stopping]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        # A download is cancelled as the spider closes, which may be before `stopping` sees it.
        if not future.done() or (future.cancelled() and self.run.is_closing()):
            raise EditionEnded(STOPPED)
        return future.result()

    def steps(self, edition: Edition) -> Iterator[None]:
        """Does the work as a generator, which yields wherever other editions may have a turn."""
        raise NotImplementedError


class FeedPump(_FeedStage):
    """Holds each edition until its turn, which goes by the feed's priority and size."""

    async def work(self, edition: Edition) -> None:
        await self.wait_for(self.run.queue.wait_for_turn(edition))


class BuildTrees(_FeedStage):
    """Finds the stories that the feed is owed, by topic. With none, the edition ends here."""

    async def work(self, edition: Edition) -> None:
        self.run.selector.fill(edition)
        given_up = edition.count_kept_back(GIVEN_UP)
        if given_up:
            why = f"stories given up after waiting for WEBSTUDY_KEEP_DAYS: {given_up:,}"
            self.run.problems.append(Problem(f"feeds.{printable(edition.feed.name)}", why))
        if not edition.stories:
            self.run.state.record_delivery(edition.feed.name, (), edition.caught_up_to)
            raise EditionEnded(UNCHANGED)


class MarkUp(_FeedStage):
    """Writes each story in the feed's format, once a run however many feeds carry it.

    First it copies their pictures, if the feed takes copies.
    """

    async def work(self, edition: Edition) -> None:
        if not edition.feed.copies_pictures:
            self._note_files_on_disk(edition)
        elif not self.run.is_dry:
            self.run.queue.release(edition)  # no other feed need wait for these servers
            copying = asyncio.ensure_future(self.run.picture_copier.add_pictures(edition))
            await self.wait_for(copying)
        await super().work(edition)

    def steps(self, edition: Edition) -> Iterator[None]:
        return archive.mark_up_stories(edition)

    def _note_files_on_disk(self, edition: Edition) -> None:
        """Notes how many attachments a feed that only links goes without, as they have no URL."""
        attachments = (each for story in edition.stories for each in story.attachments)
        count = sum(not is_web_url(each.url) for each in attachments)
        if count:
            self.run.notes.append(
                f"{printable(edition.feed.name)} goes without {counted(count, 'file')} that its"
                ' stories name on disk. Only pictures = "copy" sends those'
            )


class Index(_FeedStage):
    """Writes a page for each topic, the index page and manifest.csv."""

    def steps(self, edition: Edition) -> Iterator[None]:
        return archive.add_pages(edition)


class CheckFeed(_FeedStage):
    """Holds back an edition that is not well formed, has a dangling link or is incomplete."""

    def steps(self, edition: Edition) -> Iterator[None]:
        yield from archive.check_edition(edition)
        if self.run.is_dry:
            raise EditionEnded(PREVIEWED)


class Aggregate(_FeedStage):
    """Packs the edition's files into one archive, named by its feed, number and stories."""

    def steps(self, edition: Edition) -> Iterator[None]:
        feed = edition.feed
        folder = self.run.staging_folder
        # If a run dies between delivering and recording, the next sends the same under this name.
        contents = digest(feed.format.name, *sorted(x.id + x.version for x in edition.stories))
        path = folder / f"{feed.slug}-{edition.number:06}-{contents[:8]}.{feed.archive}"
        by_path = edition.files | edition.picture_files()
        files = (by_path[name] for name in sorted(by_path))
        with disk_errors(folder):
            yield from archive.ARCHIVE_WRITERS[feed.archive](
                path, files, datetime.fromisoformat(edition.date)
            )
            edition.archive = path
            edition.size = path.stat().st_size


class SendFeed(_FeedStage):
    """Delivers the archive, and only then records that the feed was sent its stories.

    Beforehand the stories are recorded as in transit. If the run never learns whether the archive
    has arrived, a later kill of one of them is then still sent to this feed.
    """

    def open_spider(self) -> None:
        settings = self.run.settings
        s3_options = {option: settings[name] or None for option, name in _S3_SETTINGS.items()}
        self._sender = ArchiveSender(settings.getfloat("DOWNLOAD_TIMEOUT"), s3_options)
        self._timeout = settings.getfloat("WEBSTUDY_DELIVERY_TIMEOUT")

    async def work(self, edition: Edition) -> None:
        assert edition.archive
        feed = edition.feed
        state = self.run.state
        job = new_job(feed, edition.archive, state)
        in_transit_before = state.in_transit(feed.name)
        story_ids = {story.id for story in edition.stories if not story.is_withdrawn}
        state.set_in_transit(feed.name, in_transit_before | story_ids)
        attempts = self._sender.send(job, feed.deliver)
        sending = asyncio.ensure_future(asyncio.wait_for(attempts, self._timeout))
        try:
            receipt = await self.wait_for(sending)
        except DeliveryError as error:
            if not job.may_have_arrived:
                state.set_in_transit(feed.name, in_transit_before)
            raise EditionEnded(FAILED, job.explain(str(error))) from None
        except TimeoutError:
            why = f"not delivered within {self._timeout:g} s (WEBSTUDY_DELIVERY_TIMEOUT)"
            raise EditionEnded(FAILED, job.explain(why)) from None
        except EditionEnded as end:
            raise EditionEnded(end.result, job.explain(end.detail)) from None
        finally:
            sending.cancel()
            with suppress(OSError):
                job.archive.unlink()
        state.record_delivery(feed.name, edition.stories, edition.caught_up_to)
        edition.result = DELIVERED
        edition.detail = "; ".join(receipt.remarks)
        edition.archive = job.archive.with_name(receipt.name)
        for problem in receipt.problems:
            self.run.problems.append(Problem(f"feeds.{printable(feed.name)}", problem))


class CountEditions(StudyPipeline[FeedRun]):
    """Shows the progress, and tells the run of each edition that has passed all stages."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("feeds", 0, len(self.run.editions))

    def process_item(self, item: Edition | Record) -> Edition | Record:
        if not isinstance(item, Edition):
            return item
        self.run.ended_editions.append(item)
        self._progress.advance(1, "")
        if len(self.run.ended_editions) == len(self.run.editions):
            self.run.editions_done.set()
        return item

    def finish(self) -> None:
        self._progress.close()


class ReportFeeds(StudyPipeline[FeedRun]):
    """Writes the reports, and prints the result."""

    def write_reports(self) -> None:
        run = self.run
        self._report = report = reports.FeedReport(
            rows=[edition.row() for edition in run.editions],
            problems=run.problems,
            notes=[printable(run.secrets.hidden(note)) for note in run.notes],
            faults=[run.secrets.hidden(fault) for fault in dict.fromkeys(run.faults)],
            preview=reports.preview_of(run.editions) if run.is_dry else None,
            archives=reports.delivered_archives(run.editions),
        )
        formats = {edition.feed.format for edition in run.editions}
        facts = {
            "started": run.started,
            "stories": run.selector.pool.count_in_sources(),
            "marked_up": sum(each.marked_up for each in formats),
            "arguments": run.arguments.given,
        }
        reports.write_reports(report, facts, run.folder)
        run.result_status = report.status.exit_status

    def show_result(self) -> None:
        reports.show(self._report, self.run.folder, self.run.terminal)
