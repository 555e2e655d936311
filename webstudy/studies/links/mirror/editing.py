"""Edits a page or a style sheet in place, so that all its other bytes stay as they were served.

`HtmlEditor` turns changes to elements into edits of the text, and `EncodedText` applies edits of
the text to the bytes. Nothing is serialised anew from a tree.
"""

import codecs
import html
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import turbohtml.detect  # noqa: F401  It registers the codecs that decode as browsers do.
from turbohtml import Element, SourceLocation

from webstudy.pages.parsing import parse_html

BYTE_ORDER_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16le": codecs.BOM_UTF16_LE,
    "utf-16be": codecs.BOM_UTF16_BE,
}

# In the encodings of the web, none of these bytes is ever part of another character. So the n-th
# of them in the text is the n-th in the bytes, whatever stands between them and however damaged.
_DELIMITERS = "\t\n\f\r \"'(),;<=>&"
_DELIMITER_BYTES = re.compile(f"\r\n|[{_DELIMITERS}]".encode())
# ISO-2022-JP is the exception, while it is shifted away from ASCII.
_SHIFT = re.compile(rb"\x1b(?:\$[@B]|\([BIJ])")
_SHIFTED = re.compile(rb"\x1b(?:\$[@B]|\(I)[^\x1b]*|\x1b\([BJ]")

_BEFORE_THE_VALUE = re.compile(r"""[^=]+=\s*(?P<quote>["']?)""", re.ASCII)
_TAG_NAME = re.compile(r"<[^\s/>]+", re.ASCII)
_ENCODED_IN_SOURCE = re.compile(r"&(?:#\d+;?|#[xX][\da-fA-F]+;?|\w+;)|<!\[CDATA\[|\]\]>|\0")
_MUST_BE_ESCAPED = {'"': '[&"]', "'": "[&']", "": r"""[&"'<>\s]"""}
_ESCAPES = {"&": "&amp;", '"': "&quot;"}
_PROLOGUE = re.compile(
    r"""(?:\s*(?:<!--(?:-?>|.*?--!?>)|<[!?][^>]*>|<html(?=[\s>])(?:"[^"]*"|'[^']*'|[^>])*+>))*"""
    r"""\s*(?:<head(?=[\s>])(?:"[^"]*"|'[^']*'|[^>])*+>)?""",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


class Edit(NamedTuple):
    """Puts `text`, which is ASCII, in place of a slice of a text."""

    start: int
    end: int
    text: str


class EncodedText:
    """A file's bytes, and their text with each line ending as one line feed."""

    def __init__(self, body: bytes, encoding: str) -> None:
        self.encoding = encoding.lower()
        bom = BYTE_ORDER_MARKS.get(self.encoding, b"")
        self.bom = bom if body.startswith(bom) else b""
        """The byte-order mark that the file begins with, if any."""
        self._body = body[len(self.bom) :]
        decoded = self._body.decode(f"whatwg-{self.encoding}", "replace")
        self.text = re.sub(r"\r\n?", "\n", decoded)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Returns the bytes with the edits made. Each end of an edit must touch a delimiter.

        Should bytes and text not line up, the result is UTF-8 with a byte-order mark instead.
        """
        ordered = sorted(set(edits))
        offsets = self._byte_offsets({at for edit in ordered for at in (edit.start, edit.end)})
        if offsets is None:
            return codecs.BOM_UTF8 + apply_edits(self.text, ordered).encode()
        codec = self.encoding if self.encoding.startswith("utf-16") else "ascii"
        parts = [self.bom]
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
        """Maps offsets in the text to offsets in the bytes, or returns None if one cannot be.

        It counts the delimiters before an offset, and skips as many in the bytes.
        """
        if not wanted:
            return {}
        units, width = self._units()
        text = self.text
        delimiters = _DELIMITER_BYTES.finditer(units)
        offsets = {len(text): len(self._body), 0: 0}
        done = 0
        found = None
        for offset in sorted(wanted - offsets.keys()):
            is_after_delimiter = text[offset - 1] in _DELIMITERS
            delimiter_at = offset - 1 if is_after_delimiter else offset
            if delimiter_at >= done:
                skipped = sum(text.count(each, done, delimiter_at) for each in _DELIMITERS)
                found = next(islice(delimiters, skipped, None), None)
                done = delimiter_at + 1
            if found is None or found[0][-1:].replace(b"\r", b"\n") != text[delimiter_at].encode():
                return None
            offsets[offset] = (found.end() if is_after_delimiter else found.start()) * width
        return offsets

    def _units(self) -> tuple[bytes, int]:
        """Returns one byte for each code unit, and the size of a unit in bytes.

        A unit that is not ASCII is masked, so that it cannot be mistaken for a delimiter.
        """
        if self.encoding == "iso-2022-jp":
            return _SHIFTED.sub(lambda run: b"x" * len(run[0]), self._body), 1
        if not self.encoding.startswith("utf-16"):
            return self._body, 1
        is_big_endian = self.encoding == "utf-16be"
        low = self._body[1::2] if is_big_endian else self._body[::2]
        high = self._body[::2] if is_big_endian else self._body[1::2]
        return bytes(0xFF if upper else lower for lower, upper in zip(low, high, strict=False)), 2


class HtmlEditor:
    """A page's text and tree, and the edits of the text that have been asked for so far.

    To mend misnested tags, the parser clones elements. A clone has no position in the text, so
    changing it does nothing, and changing its original changes both.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.document = parse_html(text, keep_source=True)
        self.edits: list[Edit] = []

    def edit_value(self, element: Element, name: str, edits: list[Edit]) -> None:
        """Edits an attribute's value, or with an empty `name` the text of a `<style>`."""
        if not edits:
            return
        if not name:
            self._edit_style(element, edits)
            return
        span = self._span(element, name)
        if span is None:
            return
        value = element.attr(name) or ""
        before = _BEFORE_THE_VALUE.match(self.text, *span)
        if before is None or not (value or before["quote"]):
            self.edits.append(Edit(*span, _attribute(name, apply_edits(value, edits))))
            return
        quote = before["quote"]
        self._edit_escaped(before.end(), span[1] - len(quote), value, edits, quote)

    def set(self, element: Element, name: str, value: str) -> None:
        """Returns an attribute a value, and adds the attribute if the element lacks it."""
        old = element.attr(name)
        location = element.source_location
        if old is not None:
            self.edit_value(element, name, [Edit(0, len(old), value)] if old != value else [])
        elif location:
            tag = _TAG_NAME.match(self.text, location.start_tag.start_offset)
            assert tag
            self.edits.append(Edit(tag.end(), tag.end(), f" {_attribute(name, value)}"))

    def remove(self, element: Element, name: str) -> None:
        """Removes an attribute, as often as the tag has it."""
        location = element.source_location
        if location is None or name not in location.attrs:
            return
        offset = location.start_tag.start_offset
        tag = self.text[offset : location.start_tag.end_offset]
        # The parser shows only the first of the same name, so each is blanked out in its turn.
        while True:
            alone = parse_html(tag, keep_source=True).select_one(f"[{name}]")
            if alone is None or alone.source_location is None:
                return
            span = alone.source_location.attrs[name]
            start = span.start_offset
            end = span.end_offset
            # The space before it goes too, unless that would join two other things.
            first = len(tag[:start].rstrip(" \n\t")) if tag[end] in " \n\t>" else start
            self.edits.append(Edit(offset + first, offset + end, ""))
            tag = tag[:start] + "\f" * (end - start) + tag[end:]

    def insert_before(self, element: Element, markup: str) -> None:
        """Inserts markup before an element's start tag."""
        if element.source_location:
            start = element.source_location.start_tag.start_offset
            self.edits.append(Edit(start, start, markup))

    def prepend_to_head(self, markup: str) -> None:
        """Inserts markup at the start of the head, whether or not the page has that tag."""
        prologue = _PROLOGUE.match(self.text)
        assert prologue
        self.edits.append(Edit(prologue.end(), prologue.end(), markup))

    def _edit_style(self, style: Element, edits: list[Edit]) -> None:
        location = style.source_location
        if location is None:
            return
        start = location.start_tag.end_offset
        if style.namespace.name == "HTML":  # its text is taken literally, unlike that in SVG
            self.edits += (Edit(start + x.start, start + x.end, x.text) for x in edits)
        elif location.end_tag:
            end = location.end_tag.start_offset
            is_literal = "<![CDATA[" in self.text[start:end]
            self._edit_escaped(start, end, style.text, edits, None if is_literal else '"')

    def _edit_escaped(
        self, start: int, end: int, value: str, edits: list[Edit], quote: str | None
    ) -> None:
        """Edits a value whose source, from `start` to `end`, may have character references."""
        offsets = _offsets(self.text[start:end], value)
        if offsets is None:
            self.edits.append(Edit(start, end, _escaped(apply_edits(value, edits), quote)))
            return
        for edit in edits:
            text = _escaped(edit.text, quote)
            self.edits.append(Edit(start + offsets[edit.start], start + offsets[edit.end], text))

    def _span(self, element: Element, name: str) -> tuple[int, int] | None:
        locations: Iterable[SourceLocation | None] = [element.source_location]
        if element.tag in ("html", "body"):
            locations = self._all_start_tags(element.tag)
        spans = (each.attrs[name] for each in locations if each and name in each.attrs)
        return next(((span.start_offset, span.end_offset) for span in spans), None)

    def _all_start_tags(self, tag: str) -> list[SourceLocation]:
        """Finds every `<html>` or `<body>` tag, since a later one adds attributes to the first."""
        opening = re.compile(f"<{tag}", re.IGNORECASE)
        locations = self._html_and_body_tags
        return [x for x in locations if opening.match(self.text, x.start_tag.start_offset)]

    @cached_property
    def _html_and_body_tags(self) -> list[SourceLocation]:
        # The parser merges repeated tags. Renamed to <meta>, each stays an element with a position.
        renamed = re.sub(r"(?i)<(?:html|body)(?=[\s/>])", "<meta", self.text)
        metas = parse_html(renamed, keep_source=True).select("meta:not(template meta)")
        locations = filter(None, (meta.source_location for meta in metas))
        return sorted(locations, key=lambda location: location.start_tag.start_offset)


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Returns the text with the edits made."""
    parts: list[str] = []
    done = 0
    for edit in sorted(set(edits)):
        parts += text[done : edit.start], edit.text
        done = edit.end
    return "".join([*parts, text[done:]])


def _offsets(source: str, value: str) -> list[int] | range | None:
    """Maps each offset in a value to one in its source, or returns None if they do not line up."""
    if source == value:
        return range(len(value) + 1)
    offsets: list[int] = []
    done = 0
    for found in _ENCODED_IN_SOURCE.finditer(source):
        offsets += range(done, found.start())
        done = found.start()
        decoded = html.unescape(found[0]).replace("\0", "\ufffd")
        if decoded != found[0] and value.startswith(decoded, len(offsets)):
            offsets += [found.start()] * len(decoded)
            done = found.end()
        elif not value.startswith(found[0], len(offsets)):  # the brackets of a CDATA section
            done = found.end()
    offsets += range(done, len(source) + 1)
    return offsets if len(offsets) == len(value) + 1 else None


def _attribute(name: str, value: str) -> str:
    return '{}="{}"'.format(name, _escaped(value, '"'))


def _escaped(text: str, quote: str | None) -> str:
    """Escapes text to ASCII for an attribute with these quotes. None is for CDATA."""
    if quote is not None:
        text = re.sub(
            _MUST_BE_ESCAPED[quote], lambda x: _ESCAPES.get(x[0], f"&#{ord(x[0])};"), text
        )
    return text.encode("ascii", "xmlcharrefreplace").decode()
