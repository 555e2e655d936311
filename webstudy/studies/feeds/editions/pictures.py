"""Copies the pictures and enclosures of the stories that go out, within the limits."""

import asyncio
import html
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.pages.headers import content_type_of
from webstudy.pages.urls import host_of, web_url
from webstudy.runs.formatting import counted
from webstudy.runs.store import disk_errors
from webstudy.services import ServiceFailure
from webstudy.services.scope import SCOPE, Scope
from webstudy.studies.feeds import media
from webstudy.studies.feeds.config import FeedsConfig
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.filters import PICTURE, is_picture
from webstudy.studies.feeds.media import MediaFile, NotCopied
from webstudy.studies.feeds.story import Attachment, StoryCopy

_MEGABYTE = 1024 * 1024
_CONCURRENT_DOWNLOADS = 16

FetchPicture = Callable[[str, dict[str, object]], Awaitable[Response]]
"""Fetches a URL with the given `meta`, or raises `ServiceFailure`."""


class _WebLocation(NamedTuple):
    """Where a file is on the web. Only a story from a private address may name a private one."""

    url: str
    may_be_private: bool


class _WantedFile(NamedTuple):
    """A file that a story names, and where it is."""

    story: StoryCopy
    attachment: Attachment
    location: _WebLocation | Path


@dataclass
class _EditionBudget:
    """The room for files that is left in one edition."""

    bytes_left: int
    files: dict[_WebLocation | Path, MediaFile] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)
    left_out: int = 0

    def add(self, location: _WebLocation | Path, file: MediaFile) -> bool:
        """Counts a file in if it fits. The same content from two locations takes room once."""
        if file.path not in self.paths:
            if file.size > self.bytes_left:
                return False
            self.paths.add(file.path)
            self.bytes_left -= file.size
        self.files[location] = file
        return True


class PictureCopier:
    """Fetches each file once in a run, and adds it to every edition that has room for it.

    The copies wait in `folder` until the archives are packed. `report(where, what)` is called once
    for each file that cannot be copied. `private_sources` are the names of the sources whose
    stories may name files at private addresses.
    """

    def __init__(
        self,
        config: FeedsConfig,
        settings: BaseSettings,
        folder: Path,
        fetch: FetchPicture,
        report: Callable[[str, str], None],
        private_sources: Collection[str],
    ) -> None:
        self._config = config
        self._folder = folder
        self._fetch = fetch
        self._report = report
        self._private_sources = private_sources
        self._max_file_bytes = settings.getint("WEBSTUDY_PICTURE_MEGABYTES") * _MEGABYTE
        self._max_edition_bytes = settings.getint("WEBSTUDY_EDITION_MEGABYTES") * _MEGABYTE
        self._max_per_story = int(settings.getfloat("WEBSTUDY_STORY_PICTURES"))
        self._timeout = settings.getfloat("WEBSTUDY_PICTURES_TIMEOUT")
        self._download_slots = asyncio.Semaphore(_CONCURRENT_DOWNLOADS)
        self._copies: dict[_WebLocation | Path, asyncio.Task[MediaFile | str]] = {}
        self._reported: set[tuple[str, str]] = set()

    async def add_pictures(self, edition: Edition) -> None:
        """Fills `edition.pictures`. Hosts are asked side by side, so a slow one delays no other."""
        by_host = defaultdict[str, list[_WantedFile]](list)
        for story in edition.stories:
            for wanted in self._wanted_by(story):
                location = wanted.location
                host = host_of(location.url) if isinstance(location, _WebLocation) else ""
                by_host[host].append(wanted)
        budget = _EditionBudget(self._max_edition_bytes)
        await asyncio.gather(*(self._add_in_turn(x, edition, budget) for x in by_host.values()))
        if budget.left_out:
            self._report_once(
                f"feeds.{edition.feed.name}",
                f"{counted(budget.left_out, 'file')} not copied: the edition has room for"
                f" {self._max_edition_bytes:,} bytes of pictures and enclosures"
                " (WEBSTUDY_EDITION_MEGABYTES)",
            )

    async def _add_in_turn(
        self, wanted_files: list[_WantedFile], edition: Edition, budget: _EditionBudget
    ) -> None:
        """Adds one host's files, one at a time. Once any file has not fit, no more are fetched."""
        for wanted in wanted_files:
            file = budget.files.get(wanted.location)
            if file is None and not budget.left_out:
                file = await self._checked_copy(wanted)
                if file is None:
                    continue
            if file and budget.add(wanted.location, file):
                edition.pictures.setdefault(wanted.story.id, {})[wanted.attachment.url] = file
            else:
                budget.left_out += 1

    def _wanted_by(self, story: StoryCopy) -> list[_WantedFile]:
        """Lists the pictures in a story's body and its attachments, up to the limit for a story."""
        in_body = (Attachment(html.unescape(x[1]), "image/*") for x in PICTURE.finditer(story.body))
        attachments = list({each.url: each for each in (*in_body, *story.attachments)}.values())
        surplus = len(attachments) - self._max_per_story
        if surplus > 0:
            self._report_once(
                story.origin,
                f'{counted(surplus, "file")} of "{story.headline}" not copied: a story may have'
                f" {self._max_per_story:,} pictures and enclosures (WEBSTUDY_STORY_PICTURES)",
            )
        wanted = []
        for attachment in attachments[: self._max_per_story]:
            try:
                wanted.append(_WantedFile(story, attachment, self._locate(attachment.url, story)))
            except NotCopied as why:
                self._report_missing(story, attachment, str(why))
        return wanted

    def _locate(self, reference: str, story: StoryCopy) -> _WebLocation | Path:
        """Resolves a URL or a path. Only a story on disk may name a path, within its source."""
        url = web_url(reference)
        if url:
            return _WebLocation(url, story.origin in self._private_sources)
        local_sources = (source for source in self._config.sources if not source.is_remote)
        paths = [source.path for source in local_sources if source.contains(story.origin)]
        if not paths:
            raise NotCopied("it is not an http(s) URL, and its story is from the web")
        outermost = min(paths, key=lambda path: len(path.parts))
        folder = outermost if outermost.is_dir() else outermost.parent
        return media.find_local_file(self._config.path.parent / story.origin, reference, folder)

    async def _checked_copy(self, wanted: _WantedFile) -> MediaFile | None:
        """Returns the copy of a file if it is of an allowed type, or else reports why not."""
        if wanted.location not in self._copies:
            self._copies[wanted.location] = asyncio.create_task(self._copy(wanted))
        result = await asyncio.shield(self._copies[wanted.location])  # other editions await it too
        if isinstance(result, str):
            why = result
        elif is_picture(wanted.attachment) and not result.media_type.startswith("image/"):
            why = f"it is no picture, but {result.media_type}"
        elif isinstance(wanted.location, Path) and not media.is_media(result.media_type):
            # It could be another story, or the configuration with its passwords.
            why = "only pictures, sound, video and PDF files are taken from a folder"
        else:
            return result
        self._report_missing(wanted.story, wanted.attachment, why)
        return None

    async def _copy(self, wanted: _WantedFile) -> MediaFile | str:
        """Reads or downloads a file into our folder. Returns the copy, or why there is none."""
        location = wanted.location
        try:
            if isinstance(location, Path):
                data = await asyncio.to_thread(media.read_at_most, location, self._max_file_bytes)
                claimed_types = [media.type_by_name(location.name)]
            else:
                response = await self._download(location)
                data = response.body
                by_name = media.type_by_name(urlsplit(response.url).path)
                claimed_types = [content_type_of(response), wanted.attachment.media_type, by_name]
            if len(data) > self._max_file_bytes:
                raise self._too_large()
            with disk_errors(self._folder):
                return media.save_copy(data, claimed_types, self._folder)
        except NotCopied as why:
            return str(why)

    async def _download(self, location: _WebLocation) -> Response:
        if asyncio.get_running_loop().time() >= self._deadline:
            raise self._out_of_time()
        meta = {
            SCOPE: Scope(from_private_host=location.may_be_private),
            "download_maxsize": max(self._max_file_bytes, 1),
        }
        try:
            async with asyncio.timeout_at(self._deadline), self._download_slots:
                return await self._fetch(location.url, meta)
        except TimeoutError:
            raise self._out_of_time() from None
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.kind == "limit" and "DOWNLOAD_MAXSIZE" in leg.detail:
                raise self._too_large() from None
            raise NotCopied(f"it cannot be fetched: {leg.kind} ({leg.detail})") from None

    @cached_property
    def _deadline(self) -> float:
        """When all downloads end. The time is counted from the run's first download."""
        return asyncio.get_running_loop().time() + self._timeout

    def _out_of_time(self) -> NotCopied:
        return NotCopied(f"the {self._timeout:g} s for pictures are up (WEBSTUDY_PICTURES_TIMEOUT)")

    def _too_large(self) -> NotCopied:
        return NotCopied(f"it has over {self._max_file_bytes:,} bytes (WEBSTUDY_PICTURE_MEGABYTES)")

    def _report_missing(self, story: StoryCopy, attachment: Attachment, why: str) -> None:
        self._report_once(story.origin, f'{attachment.url} of "{story.headline}" not copied: {why}')

    def _report_once(self, where: str, what: str) -> None:
        if (where, what) not in self._reported:
            self._reported.add((where, what))
            self._report(where, what)
