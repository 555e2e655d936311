"""An archive's decompressed bytes, in which a reader can look ahead and go back."""

import mmap
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator

from webstudy.studies.census.archives.headers import MAX_START
from webstudy.studies.census.archives.members import PIECE_BYTES, Piece

_MAX_IN_MEMORY = 64 * 1024 * 1024


class Stream:
    """Reads up to a barrier, which is a fault, a member that begins a record, or the file's end.

    No record reaches across a barrier, whatever length it claims.
    """

    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces = pieces
        self._ahead: deque[Piece] = deque()
        self.fault = ""
        """If the last read stopped at a fault in the member that it was reading, this names it."""

    @property
    def offset(self) -> int:
        """Where the next byte, or the member that holds it, begins in the file."""
        return self._ahead[0].offset if self._has_more() else 0

    @property
    def is_at_the_end(self) -> bool:
        return not self._has_more()

    def cross(self) -> str:
        """Goes past a barrier if there is one here, and gives its fault if it has one."""
        if not self._has_more():
            return ""
        piece = self._ahead.popleft()
        if not piece.fault:
            self._ahead.appendleft(piece.after(0) if piece.begins else piece)
        return piece.fault

    def take(self, size: int) -> list[Piece]:
        """Reads `size` bytes, or fewer at a barrier. Very many are kept in a temporary file."""
        pieces = self._next_pieces(size)
        return list(pieces) if size <= _MAX_IN_MEMORY else _spooled(pieces)

    def put_back(self, pieces: list[Piece]) -> None:
        self._ahead.extendleft(reversed(pieces))

    def peek(self, size: int) -> bytes:
        """Gives what `take` would, and stays where it is."""
        if self._holds(size):
            return self._ahead[0].data[:size].tobytes()
        pieces = self.take(size)
        self.put_back(pieces)
        return joined(pieces)

    def skip(self, size: int) -> int:
        """Passes over `size` bytes, or fewer at a barrier, and says how many."""
        if size > 0 and self._holds(size):
            self._ahead[0] = self._ahead[0].after(size)
            return size
        return sum(len(piece.data) for piece in self._next_pieces(size))

    def windows(self, start: re.Pattern[bytes], limit: int) -> Iterator[bytes]:
        """Reads up to the next match of `start`, a barrier or `limit` bytes, a part at a time."""
        size = 256
        while limit > 0:
            size = min(size, limit)
            data = self.peek(size + MAX_START)
            found = start.search(data)
            if not found and len(data) > size:
                # A window ends with a whole line, so that the next does not begin inside one.
                size = data.rfind(b"\n", 0, size) + 1 or size
            end = min(found.start(), limit) if found else min(size, len(data))
            limit -= self.skip(end)
            yield data[:end]
            if found or end == len(data):
                return
            size = PIECE_BYTES

    def _holds(self, size: int) -> bool:
        """Says whether the next piece alone has more than `size` bytes, as it mostly does."""
        self.fault = ""
        return bool(self._ahead) and not self._ahead[0].begins and len(self._ahead[0].data) > size

    def _has_more(self) -> bool:
        if not self._ahead:
            piece = next(self._pieces, None)
            if piece is None:
                return False
            self._ahead.append(piece)
        return True

    def _next_pieces(self, size: int) -> Iterator[Piece]:
        self.fault = ""
        while size > 0 and self._has_more():
            piece = self._ahead[0]
            if piece.begins or piece.fault:
                self.fault = "" if piece.begins else piece.fault
                return
            if len(piece.data) > size:
                self._ahead[0] = piece.after(size)
                piece = Piece(piece.data[:size], piece.offset, piece.is_plain)
            else:
                self._ahead.popleft()
            size -= len(piece.data)
            yield piece


def joined(pieces: Iterable[Piece]) -> bytes:
    return b"".join([piece.data for piece in pieces])


def _spooled(pieces: Iterator[Piece]) -> list[Piece]:
    kept: list[Piece] = []
    places: dict[int, slice] = {}
    with tempfile.TemporaryFile() as file:
        for piece in pieces:
            if isinstance(piece.data.obj, mmap.mmap):  # it was put back, and is on disk already
                kept.append(piece)
                continue
            places[len(kept)] = slice(file.tell(), file.tell() + len(piece.data))
            file.write(piece.data)
            kept.append(piece._replace(data=memoryview(b"")))
        if places:
            file.flush()
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            for index, place in places.items():
                kept[index] = kept[index]._replace(data=whole[place])
    return kept
