"""One call of the linter: plans its checks, makes them, and prints the result."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import print_error, print_note, print_verbatim
from webstudy.studies.links.linting.failures import FailureReader
from webstudy.studies.links.linting.inputs import CheckPlanner, InputTargets, LintCheck
from webstudy.studies.links.linting.jobs import LintJob
from webstudy.studies.links.linting.options import LinterOptions
from webstudy.studies.links.linting.result import LintResult, format_result
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.results.summary import STOPPED

WebChecker = Callable[[Sequence[LintJob]], None]
"""Runs the crawler for each of the jobs, until the user stops it."""


def lint(
    targets: Sequence[str],
    options: LinterOptions,
    max_bytes: int,
    check_web: WebChecker,
    *,
    updates_baseline: bool = False,
) -> ExitStatus:
    """Checks paths and URLs, prints the result, and returns the exit status.

    It raises `BadInput` for anything unusable before it checks, and calls `check_web` only if there
    is a link to the web to check.
    """
    format_name = options.format
    baseline = None
    baseline_file = options.path("baseline")
    if baseline_file:
        from webstudy.studies.links.linting.baseline import Baseline  # it imports pydantic

        baseline = Baseline(baseline_file, options.project, may_be_new=updates_baseline)
    elif updates_baseline:
        raise BadInput("--update-baseline needs --baseline FILE")
    inputs = InputTargets(targets)
    planner = CheckPlanner(inputs, options, max_bytes)
    result = LintResult([*inputs.notes, *planner.notes])
    with ExitStack() as resources:
        jobs = _jobs(planner.checks, options, resources)
        with suppress(KeyboardInterrupt):  # what is known by then is printed
            for job in jobs:
                job.check_files()
            on_the_web = [job for job in jobs if job.needs_crawler]
            if on_the_web:
                check_web(on_the_web)
        for job in jobs:
            _add_findings(result, job)
    if options.path("out"):
        result.notes.append(f"the reports are in {options.path('out')}")
    _add_faults(result, inputs, jobs)
    if baseline:
        if updates_baseline and not result.faults:
            baseline.update(result)
        baseline.apply(result)
    print_verbatim(format_result(result, format_name, options.project))
    for line in result.summary_lines():
        print_note(line)
    return result.status.exit_status


def _jobs(checks: list[LintCheck], options: LinterOptions, resources: ExitStack) -> list[LintJob]:
    out = options.path("out")
    jobs = []
    for number, check in enumerate(checks, 1):
        folder = out / str(number) if out and len(checks) > 1 else out
        jobs.append(LintJob(check, FailureReader(check.site, options), folder, resources))
    return jobs


def _add_findings(result: LintResult, job: LintJob) -> None:
    if job.store is None:
        return
    result.add(LinkFindings(job.store), job.reader)
    if job.out:
        from webstudy.studies.links.results.reports import write_reports

        write_reports(job.store, job.faults)


def _add_faults(result: LintResult, inputs: InputTargets, jobs: list[LintJob]) -> None:
    """Adds every reason why the result is incomplete, and prints those that are not yet printed."""
    unprinted = list(inputs.faults)
    sites = [job.check.site for job in jobs if job.check.site]
    unread = sum(len(site.unread.keys() & site.names) for site in sites)
    if unread:
        unprinted.append(f"{counted(unread, 'file')} could not be read")
    if any(not job.is_finished and not job.faults for job in jobs):
        unprinted.append(STOPPED)
    for fault in unprinted:
        print_error(fault)
    for job in jobs:
        result.faults += job.faults
    result.faults += unprinted
