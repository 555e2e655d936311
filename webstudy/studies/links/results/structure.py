"""pages.csv and found.csv: the site's own files, and the linked files of a media type."""

import mimetypes
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import unquote

from webstudy.runs.formatting import printable
from webstudy.studies.links.checking.verdicts import SEVERITY, UNVERIFIED, WARNING
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.results.graph import Position, positions

FOUND_COLUMNS = ("url", "media_type", "source", "references")

# Scripts load the first kind, and we do not read scripts. Programs ask for the others by name.
_NEEDS_NO_LINK = re.compile(
    r"(?:\.(?:[cm]?js|map|wasm)|/(?:robots\.txt|favicon\.ico|sitemap\.xml(?:\.gz)?))$",
    re.IGNORECASE,
)


def pages(findings: Findings) -> list[tuple[str, Position]]:
    """Returns each of the site's own files with its position in the graph of links."""
    store = findings.store
    urls = findings.urls
    is_folder = store.fact("root") is not None
    files = []
    for number in findings.sources():
        answer = findings.answers[number]
        exists = is_folder or 200 <= (answer.status or 0) < 300
        if answer.role == "file" and answer.location is None and exists:
            files.append(number)
    index_of = {number: index for index, number in enumerate(files)}
    leads_to = [index_of.get(ending.final) for ending in findings.endings]
    edges = []
    for index, number in enumerate(files):
        rows = store.db.execute("SELECT target FROM links WHERE source = ?", [number])
        targets = {leads_to[target] for (target,) in rows}
        edges.append([target for target in targets if target is not None and target != index])
    start_url = store.fact("start")
    base = store.fact("url")
    start = next((index for index, number in enumerate(files) if urls[number] == start_url), None)
    found = positions(edges, start)
    has_gaps = bool(why_orphans_are_unknown(findings))
    judged = (
        _in_doubt(position) if has_gaps or _NEEDS_NO_LINK.search(urls[number]) else position
        for number, position in zip(files, found, strict=True)
    )
    names = (
        printable(unquote(urls[n].removeprefix(base))) if is_folder else urls[n] for n in files
    )
    return list(zip(names, judged, strict=True))


def why_orphans_are_unknown(findings: Findings) -> str:
    """Says why a file that no link is known to lead to may be reachable, or "" if none may be."""
    if not findings.store.fact("finished"):
        return "the check is incomplete"
    is_cut_short = any(answer.kind == "limit" for answer in findings.answers.values())
    return "a limit has left pages unread" if is_cut_short else ""


def unread_pages(findings: Findings) -> int:
    """Counts the site's files that are there, or may be, but whose links are not known."""
    answers = (answer for answer in findings.answers.values() if answer.role == "file")
    return sum(SEVERITY.get(answer.kind) == UNVERIFIED for answer in answers)


def _in_doubt(position: Position) -> Position:
    return position._replace(orphan=None, weblet=None) if position.orphan else position


def found(findings: Findings, wanted: str) -> Iterator[tuple[str, str, str, int]]:
    """Yields the rows of found.csv: the linked files of the `wanted` media types."""
    patterns = [
        part if "/" in part else f"{part}/*" for part in wanted.lower().replace(",", " ").split()
    ]
    referrers: dict[int, tuple[str, int]] = {}
    query = "SELECT target, source, count() FROM links GROUP BY target, source"
    for target, source, count in findings.store.db.execute(query):
        ending = findings.endings[target]
        page = findings.shown(source)
        if SEVERITY.get(ending.kind, WARNING) == WARNING and ending.final in findings.answers:
            first, so_far = referrers.get(ending.final, (page, 0))
            referrers[ending.final] = min(first, page), so_far + count
    for number in sorted(referrers, key=findings.urls.__getitem__):
        url = findings.shown(number)
        kind = findings.answers[number].media_type
        if kind in ("", "application/octet-stream"):
            kind = mimetypes.guess_type(url.partition("?")[0])[0] or kind
        if any(fnmatchcase(kind, pattern) for pattern in patterns):
            yield url, printable(kind), *referrers[number]
