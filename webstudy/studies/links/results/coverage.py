"""Counts the URLs that a check has not checked, by the reason."""

from collections import Counter
from collections.abc import Mapping

from webstudy.runs.formatting import counted
from webstudy.studies.links.results.findings import Answer, Findings

_NOT_ASKED = {
    "limit": "past a limit",
    "robots": "forbidden by robots.txt",
    "private": "at a private address",
    "unchecked": "outside the checked folder",
}
_NOT_REACHED = "not reached before the check ended"
_UNKNOWN = "for a reason that was not recorded"


def was_checked(answer: Answer) -> bool:
    return answer.status is not None or answer.kind not in _NOT_ASKED


def reasons_for_not_checking(findings: Findings) -> Counter[str]:
    """Counts the URLs that are known, but were neither asked for nor looked for on disk."""
    store = findings.store
    answers = findings.answers
    reasons = Counter(_NOT_ASKED[x.kind] for x in answers.values() if not was_checked(x))
    # A killed check has not stored this, and neither have the first releases.
    left_out: dict[str, list[str]] | None = store.fact("left_out")
    why_left_out = {url: why for why, urls in (left_out or {}).items() for url in urls}
    otherwise = _UNKNOWN if left_out is None else _NOT_REACHED
    query = "SELECT DISTINCT target FROM links WHERE flaw IN ('invalid', 'local_file')"
    judged_as_written = {number for (number,) in store.db.execute(query)}
    for number, url in enumerate(findings.urls):
        if number not in answers and number not in judged_as_written:
            reasons[why_left_out.get(url, otherwise)] += 1
    return reasons


def in_words(reasons: Mapping[str, int]) -> str:
    """Lists how many URLs were not checked for each reason."""
    return "; ".join(f"{counted(count, 'URL')} {why}" for why, count in reasons.items())
