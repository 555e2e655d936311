"""One call of the linter: plans its checks, collects their failures, and prints the result.

The `links` command runs the link checker's spider once for each `LintJob`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from webstudy.items import Link
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.run import StudyPipeline
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import print_error, print_note, print_verbatim
from webstudy.studies.links.linting.baseline import Baseline
from webstudy.studies.links.linting.failures import FailureReader
from webstudy.studies.links.linting.inputs import CheckPlanner, InputTargets, LintCheck
from webstudy.studies.links.linting.options import LinterOptions
from webstudy.studies.links.linting.result import LintResult, format_result
from webstudy.studies.links.pipelines import StoreLinks
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.results.reports import write_reports
from webstudy.studies.links.results.summary import STOPPED
from webstudy.studies.links.run import LinkRun


@dataclass(frozen=True)
class LintJob:
    """One check to run, the folder for its store, and the result that its failures are added to."""

    check: LintCheck
    folder: Path
    reader: FailureReader
    result: LintResult
    writes_reports: bool


class LinterRun(LinkRun):
    """A link check that takes its files and ignore rules from `job`, which is set beforehand."""

    job: LintJob

    def prepare(self) -> None:
        self.site = self.job.check.site
        super().prepare()

    def ignores(self, source: str, link: Link) -> bool:
        return self.job.reader.ignores(source, link)

    def last_records(self) -> tuple[()]:
        """The linter exports nothing."""
        return ()


class CollectFailures(StudyPipeline[LinterRun]):
    """Adds a check's failures to the linter's result, and prints nothing."""

    def finish(self) -> None:
        job = self.run.job
        job.result.add(LinkFindings(self.run.store), job.reader)

    def write_reports(self) -> None:
        run = self.run
        if run.job.writes_reports:
            write_reports(run.store, run.faults)
        run.result_status = ExitStatus.DONE if run.is_finished else ExitStatus.INCOMPLETE


PIPELINES = (StoreLinks, CollectFailures)


class Linter:
    """Turns paths and URLs into jobs, and the runs of those jobs into one printed result.

    The constructor raises `BadInput` for anything unusable, so that nothing is checked in vain.
    """

    def __init__(
        self,
        targets: Sequence[str],
        options: LinterOptions,
        max_bytes: int,
        *,
        updates_baseline: bool,
    ) -> None:
        self._options = options
        self._format = options.format
        self._updates_baseline = updates_baseline
        self._baseline = None
        baseline_file = options.path("baseline")
        if baseline_file:
            self._baseline = Baseline(baseline_file, options.project, may_be_new=updates_baseline)
        elif updates_baseline:
            raise BadInput("--update-baseline needs --baseline FILE")
        self._targets = InputTargets(targets)
        planner = CheckPlanner(self._targets, options, max_bytes)
        self._checks = planner.checks
        self._result = LintResult([*self._targets.notes, *planner.notes])

    def jobs(self, scratch: Path) -> list[LintJob]:
        """Returns a job for each check. Without `--out`, their stores go under `scratch`."""
        out = self._options.path("out")
        jobs = []
        for number, check in enumerate(self._checks, 1):
            folder = (out or scratch) / str(number)
            if out and len(self._checks) == 1:
                folder = out
            reader = FailureReader(check.site, self._options)
            jobs.append(LintJob(check, folder, reader, self._result, writes_reports=bool(out)))
        return jobs

    def report(self, runs: Sequence[LinkRun]) -> ExitStatus:
        """Applies the baseline, prints the result, and returns the exit status.

        There are fewer `runs` than jobs if the user has stopped the linter.
        """
        result = self._result
        out = self._options.path("out")
        if out:
            result.notes.append(f"the reports are in {out}")
        self._collect_faults(runs)
        if self._baseline:
            if self._updates_baseline and not result.faults:
                self._baseline.update(result)
            self._baseline.apply(result)
        print_verbatim(format_result(result, self._format, self._options.project))
        for line in result.summary_lines():
            print_note(line)
        return result.status.exit_status

    def _collect_faults(self, runs: Sequence[LinkRun]) -> None:
        """Adds every reason why the result is incomplete. A run has already printed its own."""
        unprinted = list(self._targets.faults)
        sites = [check.site for check in self._checks if check.site]
        unread = sum(len(site.unread.keys() & site.names) for site in sites)
        if unread:
            unprinted.append(f"{counted(unread, 'file')} could not be read")
        was_interrupted = any(run.exit_status and not run.faults for run in runs)
        if was_interrupted or len(runs) < len(self._checks):
            unprinted.append(STOPPED)
        for fault in unprinted:
            print_error(fault)
        for run in runs:
            self._result.faults += run.faults
        self._result.faults += unprinted
