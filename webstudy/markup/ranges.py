"""Many ranges of atoms, as two arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

Range = tuple[int, int]
Offsets = NDArray[numpy.int64]
Mask = NDArray[numpy.bool_]

FAR = 2**60
_KEY_SHIFT = 31


class Ranges(NamedTuple):
    """Ranges of atoms, sorted by start and then end, no two the same."""

    starts: Offsets
    ends: Offsets
    is_nested: bool = False
    """Whether no two partly overlap and none is empty, as is true of elements."""

    @classmethod
    def of(cls, pairs: Sequence[Range]) -> "Ranges":
        """Makes ranges from pairs that are already sorted and distinct."""
        flat = numpy.fromiter((x for pair in pairs for x in pair), numpy.int64, 2 * len(pairs))
        return cls(flat[0::2].copy(), flat[1::2].copy())

    @classmethod
    def sorting(cls, starts: Offsets, ends: Offsets) -> tuple["Ranges", Offsets]:
        """Sorts ranges and drops repeats. It also returns where each first stood in the input."""
        _, first = numpy.unique(cls(starts, ends).keys(), return_index=True)
        return cls(starts[first], ends[first]), first

    def keys(self) -> Offsets:
        """Returns one number for each range, which sorts and compares as the range does."""
        return (self.starts << _KEY_SHIFT) + self.ends

    def pairs(self) -> list[Range]:
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def at(self, which: Mask | slice) -> "Ranges":
        return Ranges(self.starts[which], self.ends[which], self.is_nested)

    def has_empty(self) -> bool:
        return not self.is_nested and bool((self.starts == self.ends).any())


def running_maxima(values: Offsets) -> Offsets:
    """Returns an array whose entry i is the greatest of the first i values."""
    return numpy.maximum.accumulate(numpy.append(-FAR, values))


def suffix_minima(values: Offsets) -> Offsets:
    """Returns an array whose entry i is the least of the values from i on."""
    return numpy.minimum.accumulate(numpy.append(values, FAR)[::-1])[::-1]


def in_any(firsts: Offsets, lasts: Offsets, count: int) -> Mask:
    """Says of each index below `count` whether it lies in some `range(first, last)`."""
    opened, closed = (numpy.bincount(x, minlength=count + 1) for x in (firsts, lasts))
    return (opened - closed).cumsum()[:count] > 0
