"""The algorithms behind `elem`, `pat`, `pcdata`, `seq` and `para`.

Each searches an index within a scope, which is a range of atoms, or None for the whole index.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy
from turbohtml import DocumentFragment

from webstudy.markup.index import AtomIndex
from webstudy.markup.marks import Characters
from webstudy.markup.ranges import Range, Ranges
from webstudy.pages.patterns import TimedPattern

TEXT = "#"
COMMENT = "!"


class _Sibling(NamedTuple):
    name: str
    start: int
    end: int
    is_blank: bool


def outermost(scopes: Sequence[Range | None]) -> Sequence[Range | None]:
    """Drops each scope that another covers, as it could give no element that the other does not."""
    if None in scopes:
        return [None]
    kept: list[Range] = []
    for scope in sorted(filter(None, scopes), key=lambda scope: (scope[0], -scope[1])):
        if not kept or scope[1] > kept[-1][1]:
            kept.append(scope)
    return kept


def elements(
    index: AtomIndex, scopes: Sequence[Range | None], name: str | None, is_xml: bool
) -> Sequence[int]:
    """Returns the numbers of the elements in any of the scopes, or of those with a name."""
    found: Sequence[int]
    if name is None:
        found = index.elements
    elif is_xml:
        found = index.by_name.get(name, [])
    else:
        # SVG has names such as foreignObject.
        kinds = [numbers for tag, numbers in index.by_name.items() if tag.lower() == name.lower()]
        found = kinds[0] if len(kinds) == 1 else sorted(n for kind in kinds for n in kind)
    if None in scopes:
        return found
    outer = filter(None, outermost(scopes))
    return sorted({number for scope in outer for number in index.within(found, *scope)})


def matches(
    index: AtomIndex, scope: Range, pattern: TimedPattern[str]
) -> tuple[Ranges, list[re.Match[str]]]:
    """Returns the ranges of the non-empty matches in the scope's text, and the matches."""
    first = index.characters_before(scope[0])
    last = index.characters_before(scope[1])
    found = [match for match in pattern.matches(index.text[first:last]) if match[0]]
    starts = numpy.fromiter((match.start() for match in found), numpy.int64) + first
    ends = numpy.fromiter((match.end() for match in found), numpy.int64) + first
    atoms, offsets = index.text_runs
    head = offsets.searchsorted(starts, "right") - 1
    tail = offsets.searchsorted(ends) - 1
    return Ranges(atoms[head] + starts - offsets[head], atoms[tail] + ends - offsets[tail]), found


def text_stretches(index: AtomIndex, scope: Range) -> Iterator[Range]:
    """Yields each longest stretch of text between tags."""
    siblings = (x for row in _sibling_rows(index, scope, strict=False) for x in row)
    return ((x.start, x.end) for x in siblings if x.name == TEXT)


def sequences(
    index: AtomIndex, scope: Range, names: list[str], strict: bool, is_xml: bool
) -> Iterator[list[Range]]:
    """Yields each run of siblings that fits the names, as the range that each name took."""
    wanted = names if is_xml else [name.lower() for name in names]
    for row in _sibling_rows(index, scope, strict):
        have = [x.name if is_xml else x.name.lower() for x in row]
        for first in range(len(row)):
            parts: list[Range] = []
            at = first
            for name in wanted:
                if parts and not strict and name != TEXT and at < len(row) and row[at].is_blank:
                    at += 1
                if at == len(row) or have[at] != name:
                    break
                parts.append((row[at].start, row[at].end))
                at += 1
            else:
                yield parts


def paragraphs(index: AtomIndex, scope: Range, names: list[str], is_xml: bool) -> Iterator[Range]:
    """Yields the stretches between the tags that cut, unless their text is blank."""
    others_cut = names[0] == "-"
    named = {name if is_xml else name.lower() for name in names}
    start, end = scope
    cuts: list[int] = []
    for number in _nodes_overlapping(index, scope):
        tag = index.tags[number]
        if tag and ((tag if is_xml else tag.lower()) in named) != others_cut:
            cuts += (index.starts[number], index.ends[number] - 1)
    inside = sorted(cut for cut in cuts if start <= cut < end)
    for before, after in pairwise([start - 1, *inside, end]):
        if index.text[index.characters_before(before + 1) : index.characters_before(after)].strip():
            yield before + 1, after


def _nodes_overlapping(index: AtomIndex, scope: Range) -> list[int]:
    """Returns the nodes that are open where the scope begins, then those that begin in it."""
    first = bisect_left(index.starts, scope[0])
    last = bisect_left(index.starts, scope[1])
    around = []
    number = first - 1
    while number >= 0:
        if index.ends[number] > scope[0]:
            around.append(number)
        number = index.parents[number]
    return [*reversed(around), *range(first, last)]


def _sibling_rows(index: AtomIndex, scope: Range, strict: bool) -> Iterator[list[_Sibling]]:
    """Lists the children in the scope of each parent, with neighbouring text as one."""
    low, high = scope
    rows: defaultdict[int, list[_Sibling]] = defaultdict(list)
    for number in _nodes_overlapping(index, scope):
        node = index.nodes[number]
        start = index.starts[number]
        end = index.ends[number]
        row = rows[index.parents[number]]
        tag = index.tags[number]
        if tag:
            if low <= start and end <= high:
                row.append(_Sibling(tag, start, end, False))
        elif isinstance(node, Characters):
            start = max(start, low)
            end = min(end, high)
            text = index.text[index.characters_before(start) : index.characters_before(end)]
            if text:
                is_blank = text.isspace()
                if row and row[-1].name == TEXT:
                    start = row[-1].start
                    is_blank = row.pop().is_blank and is_blank
                row.append(_Sibling(TEXT, start, end, is_blank))
        elif strict and not isinstance(node, DocumentFragment):
            row.append(_Sibling(COMMENT, start, end, False))
    return iter(rows.values())
