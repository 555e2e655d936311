"""Turns changes to a page's elements into edits of its source, which is never written anew."""

import html
import re
from collections.abc import Iterable
from functools import cached_property

from turbohtml import Element, SourceLocation

from webstudy.pages.parsing import parse_html
from webstudy.studies.links.mirror.source import Edit, spliced

_BEFORE_THE_VALUE = re.compile(r"""[^=]+=\s*(?P<quote>["']?)""", re.ASCII)
_TAG_NAME = re.compile(r"<[^\s/>]+", re.ASCII)
_SPELT_OTHERWISE = re.compile(r"&(?:#\d+;?|#[xX][\da-fA-F]+;?|\w+;)|<!\[CDATA\[|\]\]>|\0")
_MUST_BE_ESCAPED = {'"': '[&"]', "'": "[&']", "": r"""[&"'<>\s]"""}
_ESCAPES = {"&": "&amp;", '"': "&quot;"}
_PROLOGUE = re.compile(
    r"""(?:\s*(?:<!--(?:-?>|.*?--!?>)|<[!?][^>]*>|<html(?=[\s>])(?:"[^"]*"|'[^']*'|[^>])*+>))*"""
    r"""\s*(?:<head(?=[\s>])(?:"[^"]*"|'[^']*'|[^>])*+>)?""",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


class Markup:
    """A page's text and tree, and the edits of the text that have been asked for so far.

    An element that the parser has made as a copy of another has no place in the text. Changing it
    does nothing, and changing the other one changes both.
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
            self.edits.append(Edit(*span, _attribute(name, spliced(value, edits))))
            return
        quote = before["quote"]
        self._edit_escaped(before.end(), span[1] - len(quote), value, edits, quote)

    def set(self, element: Element, name: str, value: str) -> None:
        """Gives an attribute a value, and adds the attribute if the element lacks it."""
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
        if element.source_location:
            start = element.source_location.start_tag.start_offset
            self.edits.append(Edit(start, start, markup))

    def begin_head_with(self, markup: str) -> None:
        prologue = _PROLOGUE.match(self.text)
        assert prologue
        self.edits.append(Edit(prologue.end(), prologue.end(), markup))

    def _edit_style(self, style: Element, edits: list[Edit]) -> None:
        location = style.source_location
        if location is None:
            return
        start = location.start_tag.end_offset
        if style.namespace.name == "HTML":  # its text is taken literally, unlike that in a drawing
            self.edits += (Edit(start + x.start, start + x.end, x.text) for x in edits)
        elif location.end_tag:
            end = location.end_tag.start_offset
            is_literal = "<![CDATA[" in self.text[start:end]
            self._edit_escaped(start, end, style.text, edits, None if is_literal else '"')

    def _edit_escaped(
        self, start: int, end: int, value: str, edits: list[Edit], quote: str | None
    ) -> None:
        """Edits a value that the text from `start` to `end` spells with character references."""
        offsets = _offsets(self.text[start:end], value)
        if offsets is None:
            self.edits.append(Edit(start, end, _escaped(spliced(value, edits), quote)))
            return
        for edit in edits:
            text = _escaped(edit.text, quote)
            self.edits.append(Edit(start + offsets[edit.start], start + offsets[edit.end], text))

    def _span(self, element: Element, name: str) -> tuple[int, int] | None:
        locations: Iterable[SourceLocation | None] = [element.source_location]
        if element.tag in ("html", "body"):
            locations = self._stray_tags(element.tag)
        spans = (each.attrs[name] for each in locations if each and name in each.attrs)
        return next(((span.start_offset, span.end_offset) for span in spans), None)

    def _stray_tags(self, tag: str) -> list[SourceLocation]:
        """Finds every `<html>` or `<body>` tag, as a late one adds to the element of the first."""
        opening = re.compile(f"<{tag}", re.IGNORECASE)
        return [x for x in self._stand_ins if opening.match(self.text, x.start_tag.start_offset)]

    @cached_property
    def _stand_ins(self) -> list[SourceLocation]:
        # Under the name of an empty element that may stand anywhere, each tag gets its place.
        renamed = re.sub(r"(?i)<(?:html|body)(?=[\s/>])", "<meta", self.text)
        metas = parse_html(renamed, keep_source=True).select("meta:not(template meta)")
        locations = filter(None, (meta.source_location for meta in metas))
        return sorted(locations, key=lambda location: location.start_tag.start_offset)


def _offsets(spelt: str, value: str) -> list[int] | range | None:
    """Finds each place of a value in its spelling, or gives None if the two do not line up."""
    if spelt == value:
        return range(len(value) + 1)
    offsets: list[int] = []
    done = 0
    for found in _SPELT_OTHERWISE.finditer(spelt):
        offsets += range(done, found.start())
        done = found.start()
        meant = html.unescape(found[0]).replace("\0", "\ufffd")
        if meant != found[0] and value.startswith(meant, len(offsets)):
            offsets += [found.start()] * len(meant)
            done = found.end()
        elif not value.startswith(found[0], len(offsets)):  # the brackets of a CDATA section
            done = found.end()
    offsets += range(done, len(spelt) + 1)
    return offsets if len(offsets) == len(value) + 1 else None


def _attribute(name: str, value: str) -> str:
    return '{}="{}"'.format(name, _escaped(value, '"'))


def _escaped(text: str, quote: str | None) -> str:
    """Spells text in ASCII for an attribute with these quotes. With None it is left as it is."""
    if quote is not None:
        text = re.sub(
            _MUST_BE_ESCAPED[quote], lambda x: _ESCAPES.get(x[0], f"&#{ord(x[0])};"), text
        )
    return text.encode("ascii", "xmlcharrefreplace").decode()
