"""Reads one record to its end, and keeps of it only what the census needs."""

import re
import sys
from typing import NamedTuple

from webstudy.items import SurveyedName
from webstudy.studies.census.archives import captures, headers
from webstudy.studies.census.archives.blocks import (
    MAX_HEAD,
    USUAL_HEAD,
    Block,
    DamagedRecord,
    read_block,
)
from webstudy.studies.census.archives.captures import Damage, Revisit
from webstudy.studies.census.archives.stream import Stream
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording import NAME_HEADER
from webstudy.studies.census.recording.replay import NamedPage, Replay

CAPTURES = ("response", "resource", "revisit")

_MAX_RECORDED = 512 * 1024 * 1024

Content = FetchedPage | Revisit | NamedPage | SurveyedName | Damage
"""What an archive holds. A `SurveyedName` comes only from the recording of a live census."""


class Record(NamedTuple):
    """A record whose header has just been read from `stream`."""

    stream: Stream
    start: re.Pattern[bytes]
    """How a record begins in this archive."""
    header: headers.Header
    length: int
    place: Origin
    """It has the source and the offset."""

    def read(self, max_bytes: int, replay: Replay) -> tuple[Content | None, Block]:
        """Gives what the record holds, if that is of any use, and how its block ended."""
        name = self.header.fields.first(NAME_HEADER.lower())
        return self._recorded(name, replay) if name else self._capture(max_bytes)

    def _capture(self, max_bytes: int) -> tuple[FetchedPage | Revisit | Damage | None, Block]:
        stream, start, header, length, place = self
        is_of_the_web = header.url.lower().startswith(("http:", "https:"))
        is_empty = header.kind == "response" and not length
        if header.kind not in CAPTURES or not is_of_the_web or is_empty:
            return None, read_block(stream, length, start, False)
        http = captures.resource_head(header) if header.kind == "resource" else self._http_head()
        if not captures.may_be_a_page(header, http):
            return None, read_block(stream, length, start, False)
        if header.kind == "revisit":
            block = read_block(stream, length, start, False)
            return captures.revisit_of(header, http, place), block
        if start.search(stream.peek(http.size)):  # its headers may run on into the next record
            block = read_block(stream, length, start, True)
            block = block._replace(data=block.data[http.size :])
            return captures.page_of(header, http, block, place, max_bytes), block
        length -= stream.skip(http.size)
        if length <= max_bytes:
            block = read_block(stream, length, start, True)
            return captures.page_of(header, http, block, place, max_bytes), block
        sample = Block(stream.peek(min(length, USUAL_HEAD)))
        is_html = captures.page_of(header, http, sample, place, sys.maxsize) is not None
        too_large = Damage(f"{header.url} was not counted: it is larger than DOWNLOAD_MAXSIZE")
        return too_large if is_html else None, read_block(stream, length, start, False)

    def _http_head(self) -> headers.HttpHead:
        http = headers.http_head(self.stream.peek(min(self.length, USUAL_HEAD)))
        if self.length > USUAL_HEAD and (http.size == USUAL_HEAD or http.status < 200):
            http = headers.http_head(self.stream.peek(min(self.length, MAX_HEAD)))
        return http

    def _recorded(self, name: str, replay: Replay) -> tuple[Content | None, Block]:
        """Reads a record of our own recording, whose pages have passed a limit on their size."""
        header = self.header
        record_id = header.fields.first("warc-record-id")
        if header.kind == "response" and replay.wants(record_id):
            page, block = self._capture(_MAX_RECORDED)
            if not isinstance(page, FetchedPage):
                return page, block
            # The live census knew even a Wayback page by the URL and the time of its request.
            origin = page.origin._replace(captured_at=headers.utc_time(header.date))
            return replay.served(record_id, page._replace(url=header.url, origin=origin)), block
        if self.length > _MAX_RECORDED:
            raise DamagedRecord("its length is absurd")
        block = read_block(self.stream, self.length, self.start, True)
        if block.missing:
            raise DamagedRecord("it is cut short")
        if header.kind != "metadata":
            return replay.rendered(block.data) if replay.wants(record_id) else None, block
        try:
            return replay.begin_name(block.data), block
        except ValueError as error:
            return Damage(f"{name} was not counted: {error}"), block
