"""Takes the measures of one page."""

import json
from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import cached_property
from numbers import Real
from typing import Any

from turbohtml import Document

from webstudy.items import Problem
from webstudy.pages.parsing import parse_html
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import printable
from webstudy.studies.census.measuring.functions import Function
from webstudy.studies.census.measuring.measures import Counter, Measure

MAX_COUNT = 10**12

_LONGEST_MESSAGE = 300


def take_measures(
    measures: Sequence[Measure], url: str, body: bytes, content_type: str
) -> tuple[str | None, list[Problem]]:
    """Gives the page's counts as JSON: a list for each measure, or null for one that failed."""
    if not measures:
        return None, []
    page = _MeasuredPage(url, body, content_type)
    counts = []
    problems = []
    for measure in measures:
        found = None
        try:
            found = [_as_count(page.ask(counter)) for counter in measure.counters]
        except (CannotContinue, KeyboardInterrupt):
            raise
        except BaseException as error:
            why = f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
            what = f"the measure {measure.definition.name} failed: {why}"
            problems.append(Problem(printable(url), printable(what)))
        counts.append(found)
    return json.dumps(counts, separators=(",", ":")), problems


class _MeasuredPage:
    """It has the `url`, `body` and `headers` of a response, from which the algebra makes a page."""

    def __init__(self, url: str, body: bytes, content_type: str) -> None:
        self.url = url
        self.body = body
        self._content_type = content_type
        self.headers = {"Content-Type": content_type.encode(errors="replace")}

    def ask(self, counter: Counter) -> object:
        if not isinstance(counter, Function):
            return counter.count(self._document)
        from webstudy.algebra import Page, Piece  # other runs start sooner without it

        # Each call gets a page of its own, since a function may edit it.
        page = Page.from_response(self, xml=False)
        for template in reversed(page.elem("template")):
            template.content.delete()
        answer = counter.load()(page)
        return 1 if isinstance(answer, Piece) else answer

    @cached_property
    def _document(self) -> Document:
        document = parse_html(self.body, self._content_type)
        for template in document.select("template"):  # whose content is not a part of the page
            template.clear()
        return document


def _as_count(answer: Any) -> float:
    if isinstance(answer, Iterator):
        answer = list(answer)
    if hasattr(answer, "tolist"):  # one of NumPy's arrays, numbers or truth values
        answer = answer.tolist()
    if isinstance(answer, Sized) and not isinstance(answer, str | bytes | Mapping):
        if isinstance(answer, list | tuple | set) and any(isinstance(x, Real) for x in answer):
            raise TypeError("it gave several numbers or truth values: give their sum() or any()")
        return len(answer)
    if not isinstance(answer, Real):
        raise TypeError(f"it gave {answer!r:.50}, and must give a number, a truth value or pieces")
    number = float(answer)
    if not 0 <= number <= MAX_COUNT:
        raise ValueError(f"it gave {number:g}, and a count lies between 0 and {MAX_COUNT:,}")
    return int(number) if number.is_integer() else number
