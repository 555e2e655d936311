"""Places groups such as `2024` or `2024-02` on an axis of time."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import ceil

from webstudy.studies.census.groupings import UNKNOWN, Grouping

_DATE = re.compile(r"(\d{4})(?:\.0|-(0[1-9]|1[0-2])(?:-([0-3]\d))?)?")
_MAX_TICKS = 6


def is_date(label: str) -> bool:
    """True if a label is a year, a month or a day."""
    return bool(_DATE.fullmatch(label))


def is_over_time(grouping: Grouping, groups: Iterable[str]) -> bool:
    """True if a key is named for time, and has only dates besides `unknown`."""
    known = [group for group in groups if group != UNKNOWN]
    is_named_as_time = any(word in grouping.key for word in ("year", "month", "date"))
    return is_named_as_time and bool(known) and all(map(is_date, known))


def month_number(label: str) -> float:
    """Returns a date as the number of months since year 0."""
    year, month, day = [*label.removesuffix(".0").split("-"), "1", "1"][:3]
    return 12 * int(year) + int(month) - 1 + (int(day) - 1) / 31


def date_ticks(labels: Sequence[str]) -> list[tuple[float, str]]:
    """Picks the dates on the axis: those of the groups if there is room, and else round ones."""
    are_months = any("-" in label for label in labels)
    times = sorted(map(month_number, labels))
    first = int(times[0])
    last = times[-1]
    ticks = list(map(int, times))
    gaps = (later - earlier for earlier, later in pairwise(times))
    if ticks != times or any(gap * _MAX_TICKS < last - first for gap in gaps):
        steps = [1, 2, 3, 6] if are_months else []
        steps += [12 * years for years in (1, 2, 5, 10, 50, 2000)]
        step = next(step for step in steps if step * _MAX_TICKS >= last - first)
        ticks = list(range(step * ceil(first / step), int(last) + 1, step))
    return [(at, f"{at // 12}-{at % 12 + 1:02}" if are_months else str(at // 12)) for at in ticks]
