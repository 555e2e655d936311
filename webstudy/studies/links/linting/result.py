"""What all the checks of one call of the linter have found together."""

from collections import Counter
from dataclasses import dataclass, field

from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.verdicts import BROKEN, SEVERITIES, SEVERITY, UNVERIFIED
from webstudy.studies.links.linting.failures import Failure, FailureReader, Place
from webstudy.studies.links.results import coverage
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.results.summary import notices


@dataclass
class Result:
    """The failures, and all that tells how far their absence can be believed."""

    notes: list[str]
    faults: list[str]
    """Why the result is incomplete."""
    failures: list[Failure] = field(default_factory=list)
    read: set[Place] = field(default_factory=set)
    """The files and pages whose links were checked."""
    unasked: set[Place] = field(default_factory=set)
    """The targets that were left out, or that gave no certain answer."""
    links: int = 0
    ignored: int = 0
    known: int = 0
    """How many broken links the baseline has excused."""
    unchecked: Counter[str] = field(default_factory=Counter)

    def add(self, findings: Findings, reader: FailureReader) -> None:
        """Takes in one check, except for the pages that an earlier one has read."""
        self.failures += (x for x in reader.failures(findings) if x.source not in self.read)
        self.ignored += reader.ignored
        counts = dict(findings.store.db.execute("SELECT source, count() FROM links GROUP BY 1"))
        for number in findings.sources():
            place = reader.place(findings.urls[number])
            is_read = number in counts or findings.anchors(number) is not None
            if place not in self.read and (is_read or not isinstance(place, str)):
                self.read.add(place)
                self.links += counts.get(number, 0)
        for url, ending in zip(findings.urls, findings.endings, strict=True):
            if ending.final not in findings.answers or SEVERITY.get(ending.kind) == UNVERIFIED:
                self.unasked.add(reader.place(url))
        self.unchecked += coverage.reasons_for_not_checking(findings)
        self.notes += notices(findings)

    @property
    def exit_status(self) -> int:
        return 3 if self.faults else int(self.count(BROKEN) > 0)

    def count(self, severity: str) -> int:
        return sum(failure.severity == severity for failure in self.failures)

    def in_words(self) -> list[str]:
        """Sums the result up, in a few lines."""
        broken, unverified, warnings = map(self.count, SEVERITIES)
        counts = [f"{broken:,} broken", f"{unverified:,} unverified", counted(warnings, "warning")]
        counts += [f"{self.known:,} in the baseline"] if self.known else []
        counts += [f"{self.ignored:,} ignored"] if self.ignored else []
        lines = [f"Note: {note}" for note in dict.fromkeys(self.notes)]
        links = counted(self.links, "link")
        files = counted(len(self.read), "file")
        lines.append(f"{links} in {files}: {', '.join(counts)}.")
        if self.unchecked:
            lines.append(f"Not checked: {coverage.in_words(self.unchecked)}.")
        return [*lines, "The check is incomplete."] if self.faults else lines
