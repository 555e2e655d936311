"""Tallies the values that a measure finds on a page. `results/commonest.py` sums the pages up."""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import sha256

from webstudy.runs.formatting import printable

MAX_VALUE_LENGTH = 200
MAX_VALUES_PER_PAGE = 10_000


def tally_values(result: object) -> Counter[str]:
    """Counts each value in a query's result, or raises `TypeError`. None is no value."""
    is_several = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)
    items: Iterable[object] = result if is_several else [result]  # type: ignore[assignment]
    return Counter(_normalised(_as_text(item)) for item in items if item is not None)


def values_to_store(tally: Counter[str]) -> dict[str, int]:
    """Keeps a page's commonest values. The alphabet breaks ties, as a set has no fixed order."""
    kept = heapq.nsmallest(MAX_VALUES_PER_PAGE, tally, key=lambda value: (-tally[value], value))
    return {value: tally[value] for value in kept}


def _as_text(item: object) -> str:
    if isinstance(item, str):
        return item
    from webstudy.algebra import Piece  # only a run with functions pays for this

    if not isinstance(item, Piece):
        raise TypeError(f"it gave {item!r:.50}, and must give strings or pieces")
    return item.text if item.name else item.get()


def _normalised(text: str) -> str:
    """Makes a value printable and short. A digest keeps apart long values that begin alike."""
    value = unicodedata.normalize("NFC", printable(text))
    if len(value) <= MAX_VALUE_LENGTH:
        return value
    return f"{value[:MAX_VALUE_LENGTH]}…{sha256(value.encode()).hexdigest()[:8]}"
