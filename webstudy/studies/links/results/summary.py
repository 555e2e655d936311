"""The figures and notices of a link check, as summary.json has them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from webstudy.pages.headers import HTML_TYPES
from webstudy.runs.formatting import counted
from webstudy.studies.links import last_complete
from webstudy.studies.links.checking.verdicts import SEVERITIES
from webstudy.studies.links.results import coverage, structure
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.results.graph import Position
from webstudy.studies.links.store import LinkStore

STOPPED = "the check was stopped before its end"


def summary_of(
    findings: Findings,
    by_target: list[Counter[str]],
    kinds: Counter[str],
    pages: list[tuple[str, Position]],
) -> dict[str, Any]:
    """`by_target` counts, for each target that has a problem, its references of each severity."""
    store = findings.store
    answers = findings.answers.values()
    unchecked = coverage.reasons_for_not_checking(findings)
    rendering = {
        "rendered": sum(1 for x in answers if x.rendered),
        "unrendered": sum(1 for x in answers if x.why_unrendered),
    }
    return {
        "status": "complete" if store.fact("finished") else "incomplete",
        **{key: sum(counts[key] for counts in by_target) for key in SEVERITIES},
        "targets": {key: sum(1 for counts in by_target if counts[key]) for key in SEVERITIES},
        "kinds": dict(sorted(kinds.items())),
        "pages": sum(
            1
            for x in answers
            if x.role == "file"
            and x.media_type in HTML_TYPES
            and not x.location
            and (x.status or 0) < 300
        ),
        "references": store.db.execute("SELECT count() FROM links").fetchone()[0],
        "checked": sum(map(coverage.was_checked, answers)),
        "not_checked": unchecked.total(),
        "files": len(pages),
        "orphans": sum(at.orphan or 0 for _, at in pages),
        "weblets": max((at.weblet or 0 for _, at in pages), default=0),
        "cycles": max((at.cycle or 0 for _, at in pages), default=0),
        **(rendering if store.fact("render") != "never" else {}),
        "notices": list(notices(findings, pages)),
        "arguments": store.fact("arguments"),
        "versions": {"webstudy": store.fact("version"), "store": store.format.version},
        "times": {"started": store.fact("started"), "finished": store.fact("finished")},
        "why_not_checked": dict(unchecked.most_common()),
        "faults": store.fact("faults") or ([] if store.fact("finished") else [STOPPED]),
    }


def notices(findings: Findings, pages: Sequence[tuple[str, Position]] = ()) -> Iterator[str]:
    """Yields what a reader should know of the check, beside its problems."""
    store = findings.store
    answers = findings.answers
    if earlier_check(store):
        yield f"the last complete check is kept in the subfolder {earlier_check(store)}/"
    limits = Counter(answer.detail for answer in answers.values() if answer.kind == "limit")
    for why, count in sorted(limits.items()):
        yield f"a limit was hit by {counted(count, 'URL')}: {why}"
    yield from sorted(
        f"{findings.shown(n)} was checked as served, unrendered: {answer.why_unrendered}"
        for n, answer in answers.items()
        if answer.why_unrendered
    )
    start = store.fact("start")
    if any(x.kind == "soft_404" and findings.urls[n] == start for n, x in answers.items()):
        yield "the start page says that it was not found"
    yield from store.fact("notices")
    why_unknown = structure.why_orphans_are_unknown(findings)
    unread = structure.unread_pages(findings)
    if why_unknown and any(at.depth is None for _, at in pages):
        yield f"orphans are unknown, since {why_unknown}"
    elif unread and any(at.orphan for _, at in pages):
        yield f"{counted(unread, 'file')} of the site could not be read, and may link to an orphan"
    if {"include", "exclude"} & store.fact("arguments").keys() and any(x.orphan for _, x in pages):
        yield "a page that include= or exclude= has left out may link to an orphan"


def earlier_check(store: LinkStore) -> str:
    """Names the subfolder with the earlier check that an incomplete one has put aside, if any."""
    is_kept = not store.fact("finished") and last_complete.is_kept(store.folder)
    return last_complete.LAST_COMPLETE if is_kept else ""
