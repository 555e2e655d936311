"""What changed between two link checks."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webstudy.items import ProblemRow
from webstudy.runs.comparison import Changes, Figures, Listing
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import number
from webstudy.studies.links.checking.verdicts import BROKEN, WARNING
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.store import LinkStore

_REACH = ("recursive", "external", "include", "exclude", "max_depth", "accept", "render")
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


class _Check:
    """What a comparison needs to know of one stored check."""

    def __init__(self, folder: Path) -> None:
        with LinkStore.open(folder, write=False) as store, store.transaction():
            if store.fact("arguments") is None:
                raise BadInput(f"the check in {folder} never began: run it again")
            findings = Findings(store)
            self._root = store.fact("root") or "\0"
            self.folder = folder
            self.is_complete = bool(store.fact("finished"))
            self.start = self.key(self._root if store.fact("root") else store.fact("url"))
            checked = store.fact("arguments").get("root") or store.fact("url")
            self.name = f"{checked}, checked on {store.fact('started')[:10]}"
            rows = [row for row in findings.problems() if row.severity != WARNING]
            read = (number for number in findings.sources() if not findings.answers[number].kind)
            answered = (findings.shown(number) for number in findings.answers)
            self.answered = set(map(self.key, answered))
            self.reach = {key: store.fact("arguments").get(key) for key in _REACH}
            self.read = {self.key(findings.shown(number)) for number in read}
        self.broken = {self.pair(row): row for row in reversed(rows) if row.severity == BROKEN}
        self.doubted = {self.key(row.target) for row in rows if row.severity != BROKEN}

    def key(self, url: str) -> str:
        """Makes a file's URL relative to the checked folder, which may have moved since."""
        return url.removeprefix(self._root)

    def pair(self, row: ProblemRow) -> tuple[str, str]:
        return self.key(row.target), self.key(row.source)


def compare(old_folder: Path, new_folder: Path) -> Changes:
    """Compares the checks in two run folders: which links broke, and which were mended."""
    old = _Check(old_folder)
    new = _Check(new_folder)
    changes = sorted(
        _changes(old, new), key=lambda x: (list(_TITLES).index(x.change), x.target, x.source)
    )
    references = Counter(x.change for x in changes)
    targets = Counter(change for change, _ in {(x.change, x.target) for x in changes})
    notes = [f"{check.folder} is incomplete." for check in (old, new) if not check.is_complete]
    if old.start != new.start:
        notes.append("The two checks did not start at the same address.")
    differing = [f"{key}=" for key in _REACH if old.reach[key] != new.reach[key]]
    if differing:
        notes.append(f"The two differ in {' and '.join(differing)}, so not all was checked alike.")
    lines = {key: [str(x) for x in changes if x.change == key] for key in _TITLES}
    caption = "Broken links. A page's references to one target count once"
    rows = [[_TITLES[key], number(references[key]), number(targets[key])] for key in _TITLES]
    return Changes(
        title="Two link checks compared",
        names=(old.name, new.name),
        notes=notes,
        tables=[Figures(caption, ("change", "references", "targets"), rows)],
        listings=[Listing(_TITLES[x], lines[x]) for x in _TITLES if x != "still_broken"],
        files={"changes.csv": (LinkChange._fields, changes)},
        summary={key: references[key] for key in _TITLES},
        has_findings=references["newly_broken"] > 0,
    )


def _changes(old: _Check, new: _Check) -> Iterator[LinkChange]:
    for pair, row in new.broken.items():
        yield _change("still_broken" if pair in old.broken else "newly_broken", row)
    for target, source in old.broken.keys() - new.broken.keys():
        # A page that could not be read may still have the link, and so may those behind it.
        is_unread = source not in new.read and bool(new.doubted & old.read)
        url = target.partition("#")[0]
        is_left_out = (old.start, old.reach) != (new.start, new.reach) and url not in new.answered
        is_doubted = not new.doubted.isdisjoint((target, url))
        is_uncertain = not new.is_complete or is_unread or is_left_out or is_doubted
        yield _change("unknown" if is_uncertain else "mended", old.broken[target, source])


def _change(change: str, row: ProblemRow) -> LinkChange:
    return LinkChange(change, row.kind, row.target, row.source, row.line, row.detail)
