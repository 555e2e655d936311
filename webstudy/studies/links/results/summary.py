"""The figures and notices of a link check, for summary.json and for the linter."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from webstudy.pages.headers import HTML_TYPES
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.verdicts import SEVERITIES
from webstudy.studies.links.results import structure
from webstudy.studies.links.results.findings import LinkFindings, StoredResult
from webstudy.studies.links.results.structure import GraphPosition

STOPPED = "the check was stopped before its end"

_NOT_REQUESTED = {
    "limit": "past a limit",
    "robots": "forbidden by robots.txt",
    "private": "at a private address",
    "unchecked": "outside the checked folder",
}
_NOT_REACHED = "not reached before the check ended"
_NOT_RECORDED = "for a reason that was not recorded"


def summary_facts(
    findings: LinkFindings,
    by_target: list[Counter[str]],
    kinds: Counter[str],
    pages: list[tuple[str, GraphPosition]],
) -> dict[str, Any]:
    """Returns the keys of summary.json that are the link checker's own.

    `by_target` counts, for each target that has a problem, its references of each severity.
    """
    store = findings.store
    results = findings.results.values()
    unchecked = count_unchecked(findings)
    positions = [position for _, position in pages]
    rendering = {}
    if store.fact("render") != "never":
        rendering["rendered"] = sum(1 for result in results if result.rendered)
        rendering["unrendered"] = sum(1 for result in results if result.why_unrendered)
    return {
        **{key: sum(counts[key] for counts in by_target) for key in SEVERITIES},
        "targets": {key: sum(1 for counts in by_target if counts[key]) for key in SEVERITIES},
        "kinds": dict(sorted(kinds.items())),
        "pages": sum(map(_is_html_page, results)),
        "references": store.db.execute("SELECT count() FROM links").fetchone()[0],
        "checked": sum(map(was_checked, results)),
        "not_checked": unchecked.total(),
        "files": len(pages),
        "orphans": sum(position.orphan or 0 for position in positions),
        "weblets": max((position.weblet or 0 for position in positions), default=0),
        "cycles": max((position.cycle or 0 for position in positions), default=0),
        **rendering,
        "notices": [*notices(findings), *_notices_about_orphans(findings, positions)],
        "arguments": store.fact("arguments"),
        "times": {"started": store.fact("started"), "finished": store.fact("finished")},
        "why_not_checked": dict(unchecked.most_common()),
    }


def was_checked(result: StoredResult) -> bool:
    """True if the URL was requested or looked for on disk, whatever came of that."""
    return result.status is not None or result.kind not in _NOT_REQUESTED


def count_unchecked(findings: LinkFindings) -> Counter[str]:
    """Counts the URLs that were found but not checked, by the reason."""
    store = findings.store
    results = findings.results
    reasons = Counter(_NOT_REQUESTED[x.kind] for x in results.values() if not was_checked(x))
    # A killed check has not stored this, and neither have the first releases.
    left_out: dict[str, list[str]] | None = store.fact("left_out")
    why_left_out = {url: why for why, urls in (left_out or {}).items() for url in urls}
    default_reason = _NOT_RECORDED if left_out is None else _NOT_REACHED
    query = "SELECT DISTINCT target FROM links WHERE flaw IN ('invalid', 'local_file')"
    needs_no_request = {url_id for (url_id,) in store.db.execute(query)}
    for url_id, url in enumerate(findings.urls):
        if url_id not in results and url_id not in needs_no_request:
            reasons[why_left_out.get(url, default_reason)] += 1
    return reasons


def describe_unchecked(reasons: Mapping[str, int]) -> str:
    """Puts the result of `count_unchecked` in words: `2 URLs on other hosts; 1 URL past a …`."""
    return "; ".join(f"{counted(count, 'URL')} {why}" for why, count in reasons.items())


def notices(findings: LinkFindings) -> Iterator[str]:
    """Yields what a reader should know of the check, beside its problems."""
    store = findings.store
    results = findings.results
    backup = store.backup_name()
    if backup:
        yield f"the last complete check is kept in the subfolder {backup}/"
    limits = Counter(result.detail for result in results.values() if result.kind == "limit")
    for why, count in sorted(limits.items()):
        yield f"a limit was hit by {counted(count, 'URL')}: {why}"
    yield from sorted(
        f"{findings.display_url(url_id)} was checked as served, unrendered: {result.why_unrendered}"
        for url_id, result in results.items()
        if result.why_unrendered
    )
    soft_404s = (findings.urls[url_id] for url_id, x in results.items() if x.kind == "soft_404")
    if store.fact("start") in soft_404s:
        yield "the start page says that it was not found"
    yield from store.fact("notices")


def _notices_about_orphans(
    findings: LinkFindings, positions: Sequence[GraphPosition]
) -> Iterator[str]:
    """Yields the reasons why a file that looks like an orphan may not be one."""
    why_unknown = structure.why_orphans_are_unknown(findings)
    unread = structure.count_unread_pages(findings)
    has_orphans = any(position.orphan for position in positions)
    if why_unknown and any(position.depth is None for position in positions):
        yield f"orphans are unknown, since {why_unknown}"
    elif unread and has_orphans:
        yield f"{counted(unread, 'file')} of the site could not be read, and may link to an orphan"
    arguments = findings.store.fact("arguments")
    if has_orphans and ("include" in arguments or "exclude" in arguments):
        yield "a page that include= or exclude= has left out may link to an orphan"


def _is_html_page(result: StoredResult) -> bool:
    is_served = not result.location and (result.status or 0) < 300
    return result.role == "file" and result.media_type in HTML_TYPES and is_served
