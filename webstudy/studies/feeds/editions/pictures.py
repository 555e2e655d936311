"""Copies the pictures and enclosures of the stories that go out, within the limits."""

import asyncio
import html
import logging
import posixpath
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from scrapy.http import Response

from webstudy.items import Problem
from webstudy.pages.headers import content_type_of
from webstudy.pages.urls import host_of, web_url
from webstudy.runs.formatting import counted, printable
from webstudy.runs.store import disk_errors
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, Scope
from webstudy.studies.feeds.editions import media
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.filters import PICTURE, is_picture
from webstudy.studies.feeds.editions.media import (
    MediaFile,
    NotCopied,
    is_media,
    is_on_the_web,
    type_by_name,
)
from webstudy.studies.feeds.reading import Document
from webstudy.studies.feeds.story import Attachment, Copy

if TYPE_CHECKING:
    from webstudy.studies.feeds.run import FeedRun

logger = logging.getLogger(__name__)

MEGABYTE = 1024 * 1024

_AT_ONCE = 16

Download = Callable[[str, dict[str, object]], Awaitable[Response]]
"""Fetches a URL with the given `meta`, or raises `ServiceFailure`."""


class _Link(NamedTuple):
    """Where a file is on the web. What an intranet's story may fetch, a public one may not."""

    url: str
    may_be_private: bool


class _Order(NamedTuple):
    """A file that a story names, and where it is."""

    story: Copy
    attachment: Attachment
    place: _Link | Path


class PictureDesk:
    """Fetches each file once in a run, and hands it to every edition that has room for it."""

    def __init__(self, run: "FeedRun", download: Download) -> None:
        self._run = run
        self._download = download
        self._max_bytes = run.settings.getint("WEBSTUDY_PICTURE_MEGABYTES") * MEGABYTE
        self._max_of_a_story = int(run.settings.getfloat("WEBSTUDY_STORY_PICTURES"))
        self._room = run.settings.getint("WEBSTUDY_EDITION_MEGABYTES") * MEGABYTE
        self._seconds = run.settings.getfloat("WEBSTUDY_PICTURES_TIMEOUT")
        self._downloads = asyncio.Semaphore(_AT_ONCE)
        self._files: dict[_Link | Path, asyncio.Task[MediaFile | str]] = {}
        self._reported: set[Problem] = set()
        self._private_sources: set[str] = set()

    def note_answer(self, url: str, response: Response) -> None:
        """Lets the stories of a source at a private address name files at such addresses."""
        if not response.meta.get(ANSWERED_PRIVATELY):
            return
        for source in self._run.config.sources:
            with suppress(ValueError):  # a variable of another source is not set
                if source.is_remote and source.url().geturl() == url:
                    self._private_sources.add(source.name)

    async def supply(self, edition: Edition) -> None:
        """Fills `edition.pictures`. Whatever cannot be copied becomes a problem of the run."""
        by_host = defaultdict[str, list[_Order]](list)
        for story in edition.stories:
            for order in self._orders_of(story):
                host = host_of(order.place.url) if isinstance(order.place, _Link) else ""
                by_host[host].append(order)
        room = self._room
        left_out = 0
        taken: dict[_Link | Path, MediaFile] = {}
        paths: set[str] = set()

        async def take_in_turn(orders: list[_Order]) -> None:
            nonlocal room, left_out
            for order in orders:
                file = taken.get(order.place)
                if file is None and not left_out:  # nothing is fetched for a full edition
                    file = await self._file_for(order)
                    if file is None:
                        continue
                if file is None or (file.path not in paths and file.size > room):
                    left_out += 1
                    continue
                if file.path not in paths:
                    paths.add(file.path)
                    room -= file.size
                taken[order.place] = file
                edition.pictures.setdefault(order.story.id, {})[order.attachment.url] = file

        # Each host has a line of its own, so that a slow one keeps back no other's files.
        try:
            await asyncio.gather(*map(take_in_turn, by_host.values()))
        except asyncio.CancelledError:
            if not self._run.is_closing():  # or else the next stage ends the edition
                raise
        if left_out:
            self._report(
                f"feeds.{edition.feed.name}",
                f"{counted(left_out, 'file')} not copied: the edition has room for"
                f" {self._room:,} bytes of pictures and enclosures (WEBSTUDY_EDITION_MEGABYTES)",
            )

    def without_media_files(self, documents: list[Document]) -> list[Document]:
        """Leaves out the pictures and enclosures in a source's folder, which are no findings.

        If no feed takes copies, one that no story names is still reported as unreadable.
        """
        config = self._run.config
        named = {
            posixpath.normpath(posixpath.join(posixpath.dirname(document.origin), name))
            for document in documents
            for story in document.stories
            for attachment in story.attachments
            for name in media.spellings_of(attachment.url)
        }
        are_expected = any(feed.copies_pictures for feed in config.feeds)

        def is_one(document: Document) -> bool:
            if document.stories or not (are_expected or document.origin in named):
                return False
            is_by_name = document.origin in named and is_media(type_by_name(document.origin))
            return is_by_name or media.is_media_file(config.path.parent / document.origin)

        return [document for document in documents if not is_one(document)]

    def note_unlinkable(self, edition: Edition) -> None:
        """Says how many files a feed that takes no copies goes without, as they have no URL."""
        count = sum(
            not is_on_the_web(x.url) for story in edition.stories for x in story.attachments
        )
        if count:
            self._run.notes.append(
                f"{printable(edition.feed.name)} goes without {counted(count, 'file')} that its"
                ' stories name on disk. Only pictures = "copy" sends those'
            )

    def _orders_of(self, story: Copy) -> list[_Order]:
        in_body = (Attachment(html.unescape(x[1]), "image/*") for x in PICTURE.finditer(story.body))
        named = list({each.url: each for each in (*in_body, *story.attachments)}.values())
        surplus = len(named) - self._max_of_a_story
        if surplus > 0:
            self._report(
                story.origin,
                f'{counted(surplus, "file")} of "{story.headline}" not copied: a story may have'
                f" {self._max_of_a_story:,} pictures and enclosures (WEBSTUDY_STORY_PICTURES)",
            )
        orders = []
        for attachment in named[: self._max_of_a_story]:
            try:
                orders.append(_Order(story, attachment, self._place_of(attachment.url, story)))
            except NotCopied as why:
                self._report_missing(story, attachment, str(why))
        return orders

    def _place_of(self, reference: str, story: Copy) -> _Link | Path:
        url = web_url(reference)
        if url:
            return _Link(url, story.origin in self._private_sources)
        config = self._run.config
        folders = [x.path for x in config.sources if not x.is_remote and x.holds(story.origin)]
        if not folders:
            raise NotCopied("it is not an http(s) URL, and its story is from the web")
        widest = min(folders, key=lambda path: len(path.parts))
        folder = widest if widest.is_dir() else widest.parent
        return media.file_beside(config.path.parent / story.origin, reference, folder)

    async def _file_for(self, order: _Order) -> MediaFile | None:
        """Gives the file, which the first order for it fetches, or reports why there is none."""
        if order.place not in self._files:
            self._files[order.place] = asyncio.create_task(self._copy(order))
        result = await asyncio.shield(self._files[order.place])
        if isinstance(result, str):
            why = result
        elif is_picture(order.attachment) and not result.media_type.startswith("image/"):
            why = f"it is no picture, but {result.media_type}"
        elif isinstance(order.place, Path) and not is_media(result.media_type):
            # It could be another story, or the configuration with its passwords.
            why = "only pictures, sound, video and PDF files are taken from a folder"
        else:
            return result
        self._report_missing(order.story, order.attachment, why)
        return None

    async def _copy(self, order: _Order) -> MediaFile | str:
        try:
            if isinstance(order.place, Path):
                data = await asyncio.to_thread(media.read_at_most, order.place, self._max_bytes)
                labels = [type_by_name(order.place.name)]
            else:
                response = await self._fetch(order.place)
                data = response.body
                by_name = type_by_name(urlsplit(response.url).path)
                labels = [content_type_of(response), order.attachment.media_type, by_name]
            if len(data) > self._max_bytes:
                raise self._too_large()
            with disk_errors(self._run.packed):
                return media.keep(data, labels, self._run.packed)
        except NotCopied as why:
            return str(why)

    async def _fetch(self, link: _Link) -> Response:
        meta = {
            SCOPE: Scope(from_private_host=link.may_be_private),
            "download_maxsize": max(self._max_bytes, 1),
        }
        is_late = asyncio.get_running_loop().time() >= self._deadline
        try:
            if not is_late:
                async with asyncio.timeout_at(self._deadline), self._downloads:
                    return await self._download(link.url, meta)
        except TimeoutError:
            pass
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.kind == "limit" and "DOWNLOAD_MAXSIZE" in leg.detail:
                raise self._too_large() from None
            raise NotCopied(f"it cannot be fetched: {leg.kind} ({leg.detail})") from None
        raise NotCopied(f"the {self._seconds:g} s for pictures are up (WEBSTUDY_PICTURES_TIMEOUT)")

    @cached_property
    def _deadline(self) -> float:
        """When the fetching ends. The time is counted from the run's first fetch."""
        return asyncio.get_running_loop().time() + self._seconds

    def _too_large(self) -> NotCopied:
        return NotCopied(f"it has over {self._max_bytes:,} bytes (WEBSTUDY_PICTURE_MEGABYTES)")

    def _report_missing(self, story: Copy, attachment: Attachment, why: str) -> None:
        self._report(story.origin, f'{attachment.url} of "{story.headline}" not copied: {why}')

    def _report(self, where: str, what: str) -> None:
        problem = Problem(printable(where), printable(self._run.secrets.hidden(what)))
        if problem not in self._reported:
            self._reported.add(problem)
            self._run.problems.append(problem)
            logger.warning("Set aside: %s: %s", *problem)
