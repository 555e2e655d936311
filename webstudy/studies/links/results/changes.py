"""Compares two link checks: which links broke, and which were mended."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.comparison import Changes, ChangesPart, Figures, Listing
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import number
from webstudy.studies.links.checking.masking import masked_pages
from webstudy.studies.links.checking.verdicts import BROKEN, UNVERIFIED
from webstudy.studies.links.items import ProblemRow
from webstudy.studies.links.results.earlier import stored_answers, stored_site
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.store import LinkStore

# The arguments that decide what is checked, and how it is judged.
_SCOPE_ARGUMENTS = ("recursive", "external", "include", "exclude", "max_depth", "accept", "render")
_TITLES = {
    "newly_broken": "Newly broken",
    "mended": "Mended",
    "still_broken": "Still broken",
    "unknown": "Broken before, and not verified now",
}


class LinkChange(NamedTuple):
    """A row of changes.csv: what has become of one page's broken link to one target."""

    change: str
    kind: str
    target: str
    source: str
    line: int
    detail: str

    def __str__(self) -> str:
        line = f", line {self.line}" if self.line else ""
        return f"{self.target} on {self.source}{line}: {self.detail}"


class _StoredCheck:
    """What a comparison needs to know of one check.

    The URLs of a checked folder are relative to it here, since it may have moved between checks.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.broken: dict[tuple[str, str], ProblemRow] = {}
        """The first broken reference for each target and source."""
        self.unverified: set[str] = set()
        with LinkStore.open(folder, write=False) as store, store.transaction():
            arguments = store.fact("arguments")
            if arguments is None:
                raise BadInput(f"the check in {folder} never began: run it again")
            self._root: str = store.fact("root") or ""
            self.is_complete = bool(store.fact("finished"))
            self.start = "" if self._root else store.fact("url")
            self.scope = {key: arguments.get(key) for key in _SCOPE_ARGUMENTS}
            site = arguments.get("root") or store.fact("url")
            self.name = f"{site}, checked on {store.fact('started')[:10]}"
            self.site = stored_site(store)
            self.answers = stored_answers(store)
            findings = LinkFindings(store)
            urls = {x: self._relative(findings.display_url(x)) for x in findings.results}
            self.visited = set(urls.values())
            self.read_pages = {urls[x] for x in findings.sources() if not findings.results[x].kind}
            for row in findings.problems():
                target = self._relative(row.target)
                if row.severity == BROKEN:
                    self.broken.setdefault((target, self._relative(row.source)), row)
                elif row.severity == UNVERIFIED:
                    self.unverified.add(target)

    def _relative(self, url: str) -> str:
        return url.removeprefix(self._root)


def compare(old_folder: Path, new_folder: Path) -> Changes:
    """Compares the checks in two run folders, or raises `BadInput` if one cannot be read."""
    old = _StoredCheck(old_folder)
    new = _StoredCheck(new_folder)
    order = list(_TITLES)
    changes = sorted(_changes(old, new), key=lambda x: (order.index(x.change), x.target, x.source))
    references = Counter(x.change for x in changes)
    rows = []
    listings = []
    for key, title in _TITLES.items():
        matching = [x for x in changes if x.change == key]
        targets = {x.target for x in matching}
        rows.append([title, number(len(matching)), number(len(targets))])
        if key != "still_broken":
            listings.append(Listing(title, list(map(str, matching))))
    caption = "Broken links. A page's references to one target count once"
    return Changes(
        title="Two link checks compared",
        names=(old.name, new.name),
        answer=" ".join(f"{title}: {references[key]:,}." for key, title in _TITLES.items()),
        notes=_caveats(old, new),
        parts=[
            ChangesPart("Totals", [Figures(caption, ("change", "references", "targets"), rows)])
        ],
        listings=listings,
        files={"changes.csv": (LinkChange._fields, changes)},
        summary={key: references[key] for key in _TITLES},
        has_findings=references["newly_broken"] > 0,
    )


def _caveats(old: _StoredCheck, new: _StoredCheck) -> list[str]:
    notes = [f"{check.folder} is incomplete." for check in (old, new) if not check.is_complete]
    if old.start != new.start:
        notes.append("The two checks did not start at the same address.")
    differing = [f"{key}=" for key in _SCOPE_ARGUMENTS if old.scope[key] != new.scope[key]]
    if differing:
        notes.append(f"The two differ in {' and '.join(differing)}, so not all was checked alike.")
    return notes


def _changes(old: _StoredCheck, new: _StoredCheck) -> Iterator[LinkChange]:
    for pair, row in new.broken.items():
        yield _change("still_broken" if pair in old.broken else "newly_broken", row)
    has_other_scope = (old.start, old.scope) != (new.start, new.scope)
    # A page that could not be read may still have the link, and so may those behind it.
    has_unread_pages = not new.unverified.isdisjoint(old.read_pages)
    # A login or a notice leads nowhere, and a check with no earlier one in its folder believes it.
    masked = masked_pages(old.site, new.answers) if new.start else set()
    leads_nowhere = bool(new.start) and len(new.site.pages) == 1 < len(old.site.pages)
    has_unread_pages |= bool(masked) or leads_nowhere
    for target, source in old.broken.keys() - new.broken.keys():
        url = target.partition("#")[0]
        is_unread = (has_unread_pages and source not in new.read_pages) or source in masked
        is_left_out = has_other_scope and url not in new.visited
        is_unverified = target in new.unverified or url in new.unverified
        is_uncertain = not new.is_complete or is_unread or is_left_out or is_unverified
        yield _change("unknown" if is_uncertain else "mended", old.broken[target, source])


def _change(change: str, row: ProblemRow) -> LinkChange:
    return LinkChange(change, row.kind, row.target, row.source, row.line, row.detail)
