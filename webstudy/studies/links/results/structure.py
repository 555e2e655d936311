"""The structure of a site, for pages.csv and found.csv: depths, orphans, weblets and cycles."""

import mimetypes
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from webstudy.runs.formatting import printable
from webstudy.studies.links.checking.verdicts import SEVERITY, UNVERIFIED, WARNING
from webstudy.studies.links.results.findings import LinkFindings

Edges = Sequence[Sequence[int]]
"""A graph of files, numbered from 0: for each file, the other files that it links to."""

# Scripts load the first kind, and we do not read scripts. Programs ask for the others by name.
_NEEDS_NO_LINK = re.compile(
    r"(?:\.(?:[cm]?js|map|wasm)|/(?:robots\.txt|favicon\.ico|sitemap\.xml(?:\.gz)?))$",
    re.IGNORECASE,
)


class GraphPosition(NamedTuple):
    """Where one file stands in its site's graph of links. The fields are columns of pages.csv.

    An orphan cannot be reached from the start page. Orphans that link to each other share the
    number of a weblet, and files that can all reach each other share the number of a cycle.
    """

    inbound: int
    outbound: int
    depth: int | None
    orphan: int | None
    weblet: int | None
    cycle: int | None


class FoundFile(NamedTuple):
    """A row of found.csv: a linked file of a wanted media type, and the first page to link it."""

    url: str
    media_type: str
    source: str
    references: int


def site_pages(findings: LinkFindings) -> list[tuple[str, GraphPosition]]:
    """Returns the URL, or in a folder the path, of each of the site's files, with its position."""
    store = findings.store
    is_folder = store.fact("root") is not None
    files = []
    for url_id in findings.sources():
        result = findings.results[url_id]
        exists = is_folder or 200 <= (result.status or 0) < 300
        if result.role == "file" and result.location is None and exists:
            files.append(url_id)
    urls = [findings.urls[url_id] for url_id in files]
    start_url = store.fact("start")
    start = urls.index(start_url) if start_url in urls else None
    root_url = store.fact("url")
    has_gaps = bool(why_orphans_are_unknown(findings))
    pages = []
    for url, position in zip(urls, positions(_edges(findings, files), start), strict=True):
        name = printable(unquote(url.removeprefix(root_url))) if is_folder else url
        if position.orphan and (has_gaps or _NEEDS_NO_LINK.search(url)):
            pages.append((name, position._replace(orphan=None, weblet=None)))
        else:
            pages.append((name, position))
    return pages


def why_orphans_are_unknown(findings: LinkFindings) -> str:
    """Returns why unread pages may link to what looks like an orphan, or "" if all were read."""
    if not findings.store.fact("finished"):
        return "the check is incomplete"
    has_hit_a_limit = any(result.kind == "limit" for result in findings.results.values())
    return "a limit has left pages unread" if has_hit_a_limit else ""


def count_unread_pages(findings: LinkFindings) -> int:
    """Counts the site's files that may exist, but whose links could not be read."""
    files = (result for result in findings.results.values() if result.role == "file")
    return sum(SEVERITY.get(result.kind) == UNVERIFIED for result in files)


def found_files(findings: LinkFindings, wanted: str) -> Iterator[FoundFile]:
    """Yields the linked files that work and have a media type in `wanted`, as `find=` gives it."""
    words = wanted.lower().replace(",", " ").split()
    patterns = [word if "/" in word else f"{word}/*" for word in words]
    first_source: dict[int, str] = {}
    references: Counter[int] = Counter()
    query = "SELECT target, source, count() FROM links GROUP BY target, source"
    for target, source, count in findings.store.db.execute(query):
        resolution = findings.resolutions[target]
        final = resolution.final
        if SEVERITY.get(resolution.kind, WARNING) == WARNING and final in findings.results:
            page = findings.display_url(source)
            first_source[final] = min(page, first_source.get(final, page))
            references[final] += count
    for url_id in sorted(references, key=findings.urls.__getitem__):
        url = findings.display_url(url_id)
        media_type = findings.results[url_id].media_type
        if media_type in ("", "application/octet-stream"):
            media_type = mimetypes.guess_type(url.partition("?")[0])[0] or media_type
        if any(fnmatchcase(media_type, pattern) for pattern in patterns):
            yield FoundFile(url, printable(media_type), first_source[url_id], references[url_id])


def positions(edges: Edges, start: int | None) -> Iterator[GraphPosition]:
    """Yields the position of each file. Without a start page, depths and orphans are None."""
    files = range(len(edges))
    reverse_edges: list[list[int]] = [[] for _ in files]
    for source in files:
        for target in edges[source]:
            reverse_edges[target].append(source)
    depths = {} if start is None else _depths(edges, start)
    orphans = [] if start is None else [file for file in files if file not in depths]
    weblets = _components(orphans, (edges, reverse_edges), seen=set(depths))
    # Kosaraju's algorithm for strongly connected components.
    cycles = _components(reversed(_postorder(edges)), (reverse_edges,), seen=set())
    for file in files:
        yield GraphPosition(
            inbound=len(reverse_edges[file]),
            outbound=len(edges[file]),
            depth=depths.get(file),
            orphan=None if start is None else int(file not in depths),
            weblet=weblets.get(file),
            cycle=cycles.get(file),
        )


def _edges(findings: LinkFindings, files: list[int]) -> Edges:
    """Builds the graph of the files with these URL ids. A link counts where its redirects end."""
    index_of = {url_id: index for index, url_id in enumerate(files)}
    leads_to = [index_of.get(resolution.final) for resolution in findings.resolutions]
    edges = []
    for index, url_id in enumerate(files):
        rows = findings.store.db.execute("SELECT target FROM links WHERE source = ?", [url_id])
        targets = {leads_to[target] for (target,) in rows}
        edges.append([target for target in targets if target is not None and target != index])
    return edges


def _depths(edges: Edges, start: int) -> dict[int, int]:
    depths = {start: 0}
    queue = deque([start])
    while queue:
        source = queue.popleft()
        for target in edges[source]:
            if target not in depths:
                depths[target] = depths[source] + 1
                queue.append(target)
    return depths


def _postorder(edges: Edges) -> list[int]:
    """Orders the files by when a depth-first search leaves them."""
    seen = bytearray(len(edges))
    finished = []
    # The search starts at a made-up file, -1, that links to all others.
    stack: list[tuple[int, Iterator[int]]] = [(-1, iter(range(len(edges))))]
    while stack:
        file, targets = stack[-1]
        for target in targets:
            if not seen[target]:
                seen[target] = True
                stack.append((target, iter(edges[target])))
                break
        else:
            stack.pop()
            finished.append(file)
    return finished[:-1]


def _components(roots: Iterable[int], graphs: Sequence[Edges], seen: set[int]) -> dict[int, int]:
    """Groups with each root, in turn, the unseen files that it reaches in any of the graphs.

    Returns the group of each file. Only groups of two or more count, and they are numbered from 1
    in file order.
    """
    root_of: dict[int, int] = {}
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [root]
        while stack:
            file = stack.pop()
            root_of[file] = root
            for edges in graphs:
                unseen = [other for other in edges[file] if other not in seen]
                seen.update(unseen)
                stack += unseen
    sizes = Counter(root_of.values())
    number_of_root: dict[int, int] = {}
    groups = {}
    for file, root in sorted(root_of.items()):
        if sizes[root] > 1:
            groups[file] = number_of_root.setdefault(root, len(number_of_root) + 1)
    return groups
