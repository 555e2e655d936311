"""Finds the lines of a crawl's index that begin alike, and fetches little else of it.

The index is sorted, and cut into compressed blocks. cluster.idx has a line for each block, with
that block's first key. It is over 100 MB, so it is searched by halving, where it lies.
"""

import re
from functools import partial
from typing import NamedTuple

from webstudy.pages.compression import StreamEnd, decompress
from webstudy.runs.errors import Unreachable
from webstudy.studies.census.common_crawl.cache import Cache
from webstudy.studies.census.common_crawl.crawls import index_path
from webstudy.studies.census.common_crawl.server import Server, is_a_plain_path, url_of

MAX_BLOCKS = 4
PIECE_BYTES = 32 * 1024
"""cluster.idx is fetched in pieces of this size, which have about 300 lines each."""

_MAX_LINE = 1024 * 1024
_MAX_BLOCK_BYTES = 64 * 1024 * 1024  # a real one has about 1 MB of text
_BLOCK = re.compile(rb"([^\t]+)\t([!-~]+)\t(\d{1,18})\t([1-9]\d{0,7})(?:\t\d+)?\r?")


class Block(NamedTuple):
    """One line of cluster.idx, which lies from `at` to just before `end` in that file."""

    key: bytes
    file: str
    offset: int
    length: int
    at: int
    end: int


class Lines(NamedTuple):
    """The lines that were found, and whether all blocks that may have some were read."""

    lines: list[bytes]
    is_whole: bool


class Index:
    """The index of one crawl. Its methods raise `Unreachable` if a part is missing or damaged."""

    def __init__(self, crawl: str, server: Server, pieces: Cache, blocks: Cache) -> None:
        self.crawl = crawl
        self._server = server
        self._pieces = pieces
        self._blocks = blocks
        self._size = 0

    async def open(self) -> None:
        """Learns the size of cluster.idx, and checks that it is what its name says."""
        await self._block_from(0)

    async def lines(self, prefix: bytes) -> Lines:
        """Gives the lines that begin with `prefix`, from at most `MAX_BLOCKS` blocks."""
        blocks, is_whole = await self._blocks_for(prefix)
        found: list[bytes] = []
        for block in blocks:
            text = await self._blocks.get((self.crawl, block), partial(self._fetch_block, block))
            found += (line for line in text.split(b"\n") if line.startswith(prefix))
        return Lines(found, is_whole)

    async def _blocks_for(self, prefix: bytes) -> tuple[list[Block], bool]:
        beyond = prefix[:-1] + bytes([prefix[-1] + 1])
        blocks: list[Block] = []
        block = await self._block_from(await self._last_before(prefix))
        while block and block.key < beyond and len(blocks) <= MAX_BLOCKS:
            blocks.append(block)
            block = await self._block_from(block.end)
        if len(blocks) <= MAX_BLOCKS:
            return blocks, True
        # The home page sorts first, so it is in one of the first two. The others are spread out.
        start = blocks[2].at
        stop = await self._last_before(beyond)
        shares = MAX_BLOCKS - 1
        places = (start + (stop - start) * share // shares for share in range(1, shares))
        spread = [await self._block_from(place) for place in places]
        return list(dict.fromkeys([*blocks[:2], *filter(None, spread)])), False

    async def _last_before(self, key: bytes) -> int:
        """Gives the place in cluster.idx of the last block that begins before `key`, or else 0."""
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

    async def _block_from(self, place: int) -> Block | None:
        """Reads the first line of cluster.idx that begins at `place` or later, if there is one."""
        if place:
            place += len(await self._rest_of_line(place - 1))
            if place >= self._size:
                return None
        line = await self._rest_of_line(place)
        found = _BLOCK.fullmatch(line)
        if not found or not is_a_plain_path(found[2].decode()):
            raise self._damaged("cluster.idx", f"the line at byte {place:,} names no block")
        key, file, offset, length = found.groups()
        return Block(key, file.decode(), int(offset), int(length), place, place + len(line) + 1)

    async def _rest_of_line(self, place: int) -> bytes:
        line = b""
        while len(line) < _MAX_LINE:
            number, within = divmod(place + len(line), PIECE_BYTES)
            piece = await self._pieces.get((self.crawl, number), partial(self._fetch_piece, number))
            end = piece.find(b"\n", within)
            line += piece[within : end if end >= 0 else None]
            if end >= 0 or place + len(line) >= self._size:
                return line
        raise self._damaged("cluster.idx", f"the line at byte {place:,} has no end")

    async def _fetch_piece(self, number: int) -> bytes:
        part = await self._server.read(index_path(self.crawl), number * PIECE_BYTES, PIECE_BYTES)
        if self._size not in (0, part.file_size):
            raise self._damaged("cluster.idx", "its size has changed")
        self._size = part.file_size
        return part.data

    async def _fetch_block(self, block: Block) -> bytes:
        path = index_path(self.crawl, block.file)
        part = await self._server.read(path, block.offset, block.length)
        text, end = decompress(part.data, "gzip", _MAX_BLOCK_BYTES)
        which = f"the block at byte {block.offset:,}"
        if end is StreamEnd.CORRUPT:
            raise self._damaged(block.file, f"{which} cannot be decompressed")
        if end is not StreamEnd.COMPLETE or not text.startswith(block.key):
            raise self._damaged(block.file, f"{which} is not the one that cluster.idx describes")
        return text

    def _damaged(self, file: str, what: str) -> Unreachable:
        url = url_of(self._server.base, index_path(self.crawl, file))
        return Unreachable(f"{url} is damaged: {what}")
