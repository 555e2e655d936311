"""Changes parts of a file's text, and leaves all of its other bytes as they are."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import turbohtml.detect  # noqa: F401  It registers the codecs that decode as browsers do.

BYTE_ORDER_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16le": codecs.BOM_UTF16_LE,
    "utf-16be": codecs.BOM_UTF16_BE,
}

# In the encodings of the web, none of these bytes is ever part of another character. So the n-th
# of them in the text is the n-th in the bytes, whatever stands between them and however damaged.
_DELIMITERS = "\t\n\f\r \"'(),;<=>&"
_IN_BYTES = re.compile(f"\r\n|[{_DELIMITERS}]".encode())
# ISO-2022-JP is the exception, while it is shifted away from ASCII.
_SHIFT = re.compile(rb"\x1b(?:\$[@B]|\([BIJ])")
_SHIFTED = re.compile(rb"\x1b(?:\$[@B]|\(I)[^\x1b]*|\x1b\([BJ]")


class Edit(NamedTuple):
    """Puts `text`, which is ASCII, in place of a slice of a text."""

    start: int
    end: int
    text: str


class Source:
    """A file's bytes, and their text with each line ending as one line feed."""

    def __init__(self, body: bytes, encoding: str) -> None:
        self.encoding = encoding.lower()
        mark = BYTE_ORDER_MARKS.get(self.encoding, b"")
        self.mark = mark if body.startswith(mark) else b""
        """The byte-order mark that the file begins with, if any."""
        self._body = body[len(self.mark) :]
        self.text = re.sub(r"\r\n?", "\n", self._body.decode(f"whatwg-{self.encoding}", "replace"))

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Gives the bytes with the edits made. Each end of an edit must touch a delimiter.

        Should bytes and text not line up, the result is UTF-8 with a byte-order mark instead.
        """
        ordered = sorted(set(edits))
        offsets = self._byte_offsets({at for edit in ordered for at in (edit.start, edit.end)})
        if offsets is None:
            return codecs.BOM_UTF8 + spliced(self.text, ordered).encode()
        codec = self.encoding if self.encoding.startswith("utf-16") else "ascii"
        parts = [self.mark]
        done = 0
        for edit in ordered:
            start = offsets[edit.start]
            end = offsets[edit.end]
            parts += self._body[done:start], edit.text.encode(codec)
            if self.encoding == "iso-2022-jp":  # what follows depends on the last shift
                parts += _SHIFT.findall(self._body, start, end)[-1:]
            done = end
        return b"".join([*parts, self._body[done:]])

    def _byte_offsets(self, wanted: set[int]) -> dict[int, int] | None:
        """Finds places of the text in the bytes, or gives None if one cannot be found."""
        if not wanted:
            return {}
        units, width = self._units()
        text = self.text
        delimiters = _IN_BYTES.finditer(units)
        offsets = {len(text): len(self._body), 0: 0}
        done = 0
        found = None
        for place in sorted(wanted - offsets.keys()):
            follows_one = text[place - 1] in _DELIMITERS
            touched = place - 1 if follows_one else place
            if touched >= done:
                passed = sum(text.count(each, done, touched) for each in _DELIMITERS)
                found = next(islice(delimiters, passed, None), None)
                done = touched + 1
            if found is None or found[0][-1:].replace(b"\r", b"\n") != text[touched].encode():
                return None
            offsets[place] = (found.end() if follows_one else found.start()) * width
        return offsets

    def _units(self) -> tuple[bytes, int]:
        """Gives a byte for each code unit, in which only true delimiters look like one.

        The number is the size of a unit in bytes.
        """
        if self.encoding == "iso-2022-jp":
            return _SHIFTED.sub(lambda run: b"x" * len(run[0]), self._body), 1
        if not self.encoding.startswith("utf-16"):
            return self._body, 1
        is_big_endian = self.encoding == "utf-16be"
        low = self._body[1::2] if is_big_endian else self._body[::2]
        high = self._body[::2] if is_big_endian else self._body[1::2]
        return bytes(0xFF if upper else lower for lower, upper in zip(low, high, strict=False)), 2


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """Gives the text with the edits made."""
    parts: list[str] = []
    done = 0
    for edit in sorted(set(edits)):
        parts += text[done : edit.start], edit.text
        done = edit.end
    return "".join([*parts, text[done:]])
