"""A user's measures, and how they are taken on a page. `measures_file.py` reads them from TOML."""

import json
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

from turbohtml import Document

from webstudy.items import Problem
from webstudy.pages.parsing import parse_html
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import printable
from webstudy.studies.census.measuring.functions import MeasureFunction
from webstudy.studies.census.measuring.selectors import CssValues, MeasureSelector, XPathValues
from webstudy.studies.census.measuring.values import (
    MAX_VALUES_PER_PAGE,
    tally_values,
    values_to_store,
)

MeasureQuery = MeasureSelector | CssValues | XPathValues | MeasureFunction

MAX_COUNT = 10**12

_MAX_MESSAGE_LENGTH = 300


class MeasureDefinition(NamedTuple):
    """A measure as the user wrote it. This is what the store keeps."""

    name: str
    count_: str
    """The key `count`. A tuple already has a method of that name. If empty, its values count."""
    of: str
    title: str
    code: str
    """The digests of the modules that its functions are in. Empty if it has only selectors."""
    values: str = ""

    @property
    def method(self) -> list[str]:
        """Everything that decides its counts. A census resumes only if this is unchanged."""
        method = [self.name, self.count_, self.of, self.code]
        return [*method, self.values] if self.values else method

    @property
    def full_name(self) -> str:
        """Its name and its title, for a heading."""
        return printable(f"{self.name}: {self.title}") if self.title else self.name

    @property
    def percent_title(self) -> str:
        """The title of its percentage. Without `count`, `title` names the values."""
        if not self.title:
            return self.name if self.of else f"Pages with {self.name}"
        is_about_values = not self.count_ and not self.of
        return printable(f"{self.title}: pages with any" if is_about_values else self.title)

    @property
    def percent_axis(self) -> str:
        """What its percentage is of, for the axis of a chart."""
        return f"Percentage of {self.of or 'pages'}"

    @property
    def denominator_name(self) -> str:
        """What its percentage is a share of, for a sentence such as "only 3 sites have …"."""
        return f"any {self.of}" if self.of else "measured pages"

    def headings(self, reserved: tuple[str, ...] = ()) -> list[str]:
        """Returns the headings of its columns in pages.csv, avoiding the `reserved` ones."""
        first = f"{self.name}.count" if self.name in reserved else self.name
        return [first, f"{self.name}_of"] if self.of else [first]


@dataclass(frozen=True)
class Measure:
    """A measure that is ready to run. It has a query for each key that its definition has."""

    definition: MeasureDefinition
    count: MeasureQuery | None = None
    of: MeasureQuery | None = None
    values: MeasureQuery | None = None


def take_measures(
    measures: Sequence[Measure], url: str, body: bytes, content_type: str
) -> tuple[str | None, list[Problem]]:
    """Takes every measure on one page.

    It returns the counts as JSON, and the problems. Each measure is a list of `count`, `of` and the
    tally of its values, as far as it has them. One that fails is null and gives a problem; the
    others still count. Without measures the JSON is None.
    """
    if not measures:
        return None, []
    page = _MeasuredPage(url, body, content_type)
    counts = []
    problems = []
    for measure in measures:
        found = None
        try:
            found, trouble = _take_measure(measure, page)
        except (CannotContinue, KeyboardInterrupt):
            raise
        except BaseException as error:
            why = f"{type(error).__name__}: {error}"[:_MAX_MESSAGE_LENGTH]
            trouble = f"failed: {why}"
        if trouble:
            what = f"the measure {measure.definition.name} {trouble}"
            problems.append(Problem(printable(url), printable(what)))
        counts.append(found)
    return json.dumps(counts, separators=(",", ":"), ensure_ascii=False), problems


def _take_measure(measure: Measure, page: "_MeasuredPage") -> tuple[list[object], str]:
    """Returns what is stored of one measure, and the end of a sentence if a limit was hit."""
    count = _as_count(page.evaluate(measure.count)) if measure.count else None
    of = _as_count(page.evaluate(measure.of)) if measure.of else None
    if not measure.values:
        return [count, of] if measure.of else [count], ""
    tally = tally_values(page.evaluate(measure.values))
    found: list[object] = [count if measure.count else tally.total(), of, values_to_store(tally)]
    if len(tally) <= MAX_VALUES_PER_PAGE:
        return found, ""
    limit = f"the limit for a page is its {MAX_VALUES_PER_PAGE:,} commonest"
    return found, f"has {len(tally):,} different values, and {limit}"


class _MeasuredPage:
    """A page that is parsed on demand.

    It has the `url`, `body` and `headers` of a Scrapy response, which `Page.from_response` needs.
    """

    def __init__(self, url: str, body: bytes, content_type: str) -> None:
        self.url = url
        self.body = body
        self._content_type = content_type
        self.headers = {"Content-Type": content_type.encode(errors="replace")}

    def evaluate(self, query: MeasureQuery) -> object:
        if not isinstance(query, MeasureFunction):
            return query.find(self._document)
        from webstudy.algebra import Page, Piece  # only a run with functions pays for this

        # Each call gets a page of its own, since a function may edit it.
        page = Page.from_response(self, xml=False)
        for template in reversed(page.elem("template")):
            template.content.delete()
        result = query.load()(page)
        return [result] if isinstance(result, Piece) else result

    @cached_property
    def _document(self) -> Document:
        document = parse_html(self.body, self._content_type)
        for template in document.select("template"):  # a browser does not show its content
            template.clear()
        return document


def _as_count(result: Any) -> float:
    """Converts a query's result to a count, or raises `TypeError` or `ValueError`."""
    if isinstance(result, Iterator):
        result = list(result)
    if hasattr(result, "tolist"):  # one of NumPy's arrays, numbers or truth values
        result = result.tolist()
    if isinstance(result, Sized) and not isinstance(result, str | bytes | Mapping):
        if isinstance(result, list | tuple | set) and any(isinstance(x, Real) for x in result):
            raise TypeError("it gave several numbers or truth values: give their sum() or any()")
        return len(result)
    if not isinstance(result, Real):
        raise TypeError(f"it gave {result!r:.50}, and must give a number, a truth value or pieces")
    number = float(result)
    if not 0 <= number <= MAX_COUNT:
        raise ValueError(f"it gave {number:g}, and a count lies between 0 and {MAX_COUNT:,}")
    return int(number) if number.is_integer() else number
