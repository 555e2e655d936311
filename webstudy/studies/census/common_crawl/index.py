"""Finds the lines of a crawl's index that have a given prefix, with few range requests.

The index is sorted, and cut into gzipped blocks. cluster.idx has a line for each block, with that
block's first key. It is over 100 MB, so it is searched by bisection on the server.
"""

import asyncio
import re
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any, NamedTuple

from cachetools import LRUCache

from webstudy.pages.compression import StreamEnd, decompress
from webstudy.runs.errors import Unreachable
from webstudy.studies.census.common_crawl.crawls import index_path
from webstudy.studies.census.common_crawl.server import CommonCrawlServer, is_safe_path, url_of

MAX_BLOCKS = 4
CHUNK_BYTES = 32 * 1024
"""cluster.idx is fetched in chunks of this size, which have about 300 lines each."""

_MAX_LINE = 1024 * 1024
_MAX_BLOCK_BYTES = 64 * 1024 * 1024  # a real one has about 1 MB of text
_BLOCK = re.compile(rb"([^\t]+)\t([!-~]+)\t(\d{1,18})\t([1-9]\d{0,7})(?:\t\d+)?\r?")


class IndexBlock(NamedTuple):
    """One line of cluster.idx: a block's first key, where the block is, and where the line is."""

    key: bytes
    file: str
    offset: int
    length: int
    line_start: int
    line_end: int


class MatchingLines(NamedTuple):
    """The lines found. `is_complete` is false if blocks that may have more were left unread."""

    lines: list[bytes]
    is_complete: bool


class FetchCache:
    """An LRU cache of `size` fetches. Concurrent callers share one, and a failure is not kept."""

    def __init__(self, size: int) -> None:
        self._tasks: LRUCache[Hashable, asyncio.Task[bytes]] = LRUCache(size)

    async def get(self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, bytes]]) -> bytes:
        """Gives the cached bytes, and calls `fetch` for them if there are none."""
        task = self._tasks.get(key)
        if task is None:
            task = asyncio.create_task(fetch())
            task.add_done_callback(partial(self._forget_if_failed, key))
            self._tasks[key] = task
        # It is not shielded: only the end of the census cancels a caller, and so should the fetch.
        return await task

    def _forget_if_failed(self, key: Hashable, task: asyncio.Task[bytes]) -> None:
        has_failed = task.cancelled() or task.exception() is not None
        if has_failed and self._tasks.get(key) is task:
            del self._tasks[key]


class CrawlIndex:
    """The index of one crawl. Its methods raise `Unreachable` if a part is missing or damaged."""

    def __init__(
        self, crawl: str, server: CommonCrawlServer, chunks: FetchCache, blocks: FetchCache
    ) -> None:
        self.crawl = crawl
        self._server = server
        self._chunks = chunks
        self._blocks = blocks
        self._size = 0

    async def open(self) -> None:
        """Learns the size of cluster.idx, and checks that it is what its name says."""
        await self._block_from(0)

    async def lines(self, prefix: bytes) -> MatchingLines:
        """Gives the lines that begin with `prefix`, from at most `MAX_BLOCKS` blocks."""
        blocks, is_complete = await self._blocks_for(prefix)
        found: list[bytes] = []
        for block in blocks:
            text = await self._blocks.get((self.crawl, block), partial(self._fetch_block, block))
            found += (line for line in text.split(b"\n") if line.startswith(prefix))
        return MatchingLines(found, is_complete)

    async def _blocks_for(self, prefix: bytes) -> tuple[list[IndexBlock], bool]:
        """Gives the blocks to read for a prefix, and whether those are all that may have it."""
        # The first key that sorts after all those with the prefix.
        beyond = prefix[:-1] + bytes([prefix[-1] + 1])
        blocks: list[IndexBlock] = []
        block = await self._block_from(await self._last_before(prefix))
        while block and block.key < beyond and len(blocks) <= MAX_BLOCKS:
            blocks.append(block)
            block = await self._block_from(block.line_end)
        if len(blocks) <= MAX_BLOCKS:
            return blocks, True
        # The home page sorts first, so it is in one of the first two. The others are spread out.
        start = blocks[2].line_start
        stop = await self._last_before(beyond)
        shares = MAX_BLOCKS - 1
        positions = (start + (stop - start) * share // shares for share in range(1, shares))
        spread = [await self._block_from(position) for position in positions]
        return list(dict.fromkeys([*blocks[:2], *filter(None, spread)])), False

    async def _last_before(self, key: bytes) -> int:
        """Gives the position in cluster.idx of the last block that begins before `key`, or 0."""
        low = 0
        high = self._size
        while high - low > 1:
            middle = (low + high) // 2
            block = await self._block_from(middle)
            if block and block.key < key:
                low = middle
            else:
                high = middle
        return low

    async def _block_from(self, position: int) -> IndexBlock | None:
        """Reads the first line of cluster.idx that begins at `position` or later, if any."""
        if position:
            position += len(await self._rest_of_line(position - 1))
            if position >= self._size:
                return None
        line = await self._rest_of_line(position)
        found = _BLOCK.fullmatch(line)
        if not found or not is_safe_path(found[2].decode()):
            raise self._damaged("cluster.idx", f"the line at byte {position:,} names no block")
        key, file, offset, length = found.groups()
        next_line = position + len(line) + 1
        return IndexBlock(key, file.decode(), int(offset), int(length), position, next_line)

    async def _rest_of_line(self, position: int) -> bytes:
        line = b""
        while len(line) < _MAX_LINE:
            number, within = divmod(position + len(line), CHUNK_BYTES)
            chunk = await self._chunks.get((self.crawl, number), partial(self._fetch_chunk, number))
            end = chunk.find(b"\n", within)
            line += chunk[within : end if end >= 0 else None]
            if end >= 0 or position + len(line) >= self._size:
                return line
        raise self._damaged("cluster.idx", f"the line at byte {position:,} has no end")

    async def _fetch_chunk(self, number: int) -> bytes:
        path = index_path(self.crawl)
        start = number * CHUNK_BYTES
        data, self._size = await self._server.read(path, start, CHUNK_BYTES, self._size or None)
        return data

    async def _fetch_block(self, block: IndexBlock) -> bytes:
        path = index_path(self.crawl, block.file)
        part = await self._server.read(path, block.offset, block.length)
        text, end = decompress(part.data, "gzip", _MAX_BLOCK_BYTES, needs_checksum=True)
        which = f"the block at byte {block.offset:,}"
        if end is StreamEnd.CORRUPT:
            raise self._damaged(block.file, f"{which} cannot be decompressed")
        if end is not StreamEnd.COMPLETE or not text.startswith(block.key):
            raise self._damaged(block.file, f"{which} is not the one that cluster.idx describes")
        return text

    def _damaged(self, file: str, what: str) -> Unreachable:
        url = url_of(self._server.base, index_path(self.crawl, file))
        return Unreachable(f"{url} is damaged: {what}")
