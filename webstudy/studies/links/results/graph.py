"""The structure of a site: reference counts, depths, orphans, weblets and cyclic sections."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Edges = Sequence[Sequence[int]]
"""For each file, the other files that it refers to."""


class Position(NamedTuple):
    """Where one file stands in its site's graph of links.

    An orphan cannot be reached from the start page. Orphans that link to each other share the
    number of a weblet, and files that can all reach each other share the number of a cycle.
    """

    inbound: int
    outbound: int
    depth: int | None
    orphan: int | None
    weblet: int | None
    cycle: int | None


def positions(edges: Edges, start: int | None) -> Iterator[Position]:
    """Yields the position of each file. Without a start page, depths and orphans are None."""
    files = range(len(edges))
    backwards: list[list[int]] = [[] for _ in files]
    for source in files:
        for target in edges[source]:
            backwards[target].append(source)
    depths = {} if start is None else _depths(edges, start)
    orphans = [] if start is None else [file for file in files if file not in depths]
    weblets = _groups(orphans, (edges, backwards), set(depths))
    cycles = _groups(reversed(_by_finishing(edges)), (backwards,), set())
    for file in files:
        is_orphan = None if start is None else int(file not in depths)
        counts = len(backwards[file]), len(edges[file])
        yield Position(*counts, depths.get(file), is_orphan, weblets.get(file), cycles.get(file))


def _depths(edges: Edges, start: int) -> dict[int, int]:
    depths = {start: 0}
    waiting = deque([start])
    while waiting:
        source = waiting.popleft()
        for target in edges[source]:
            if target not in depths:
                depths[target] = depths[source] + 1
                waiting.append(target)
    return depths


def _by_finishing(edges: Edges) -> list[int]:
    """Orders the files by when a depth-first search leaves them.

    This is the first pass of Kosaraju's algorithm for strongly connected components.
    """
    seen = bytearray(len(edges))
    finished = []
    path: list[tuple[int, Iterator[int]]] = [(-1, iter(range(len(edges))))]
    while path:
        for target in path[-1][1]:
            if not seen[target]:
                seen[target] = True
                path.append((target, iter(edges[target])))
                break
        else:
            finished.append(path.pop()[0])
    return finished[:-1]


def _groups(firsts: Iterable[int], directions: Sequence[Edges], seen: set[int]) -> dict[int, int]:
    """Groups with each of `firsts`, in turn, the unseen files that it reaches.

    It returns the group of each file. Only groups of two or more count, and they are numbered from
    1 in file order.
    """
    first_of: dict[int, int] = {}
    for first in firsts:
        waiting = [] if first in seen else [first]
        seen.add(first)
        while waiting:
            file = waiting.pop()
            first_of[file] = first
            for edges in directions:
                fresh = [other for other in edges[file] if other not in seen]
                seen.update(fresh)
                waiting += fresh
    sizes = Counter(first_of.values())
    numbers: dict[int, int] = {}
    grouped = (file for file in sorted(first_of) if sizes[first_of[file]] > 1)
    return {file: numbers.setdefault(first_of[file], len(numbers) + 1) for file in grouped}
