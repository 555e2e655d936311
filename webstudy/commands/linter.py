"""Runs the link checker for `webstudy links`: once for each project, site and URL it is given."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scrapy import signals
from scrapy.crawler import Crawler, CrawlerProcessBase

from webstudy.commands.crawl import raise_what_ended, spare_the_cpu
from webstudy.items import Link
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.limits import max_bytes
from webstudy.runs.pipeline import StudyPipeline
from webstudy.runs.terminal import Terminal, complain
from webstudy.spiders import check_settings
from webstudy.spiders.charliespider import CharlieSpider
from webstudy.studies.links.linting import formats
from webstudy.studies.links.linting.baseline import Baseline
from webstudy.studies.links.linting.failures import FailureReader
from webstudy.studies.links.linting.given import Given
from webstudy.studies.links.linting.inputs import Check, Inputs
from webstudy.studies.links.linting.options import Options
from webstudy.studies.links.linting.result import Result
from webstudy.studies.links.pipelines import StoreLinks
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.results.reports import write_reports
from webstudy.studies.links.results.summary import STOPPED
from webstudy.studies.links.run import LinkRun


@dataclass(frozen=True)
class _Job:
    """One check, and where its failures go."""

    check: Check
    reader: FailureReader
    result: Result
    writes_reports: bool


class _LinterRun(LinkRun):
    job: _Job


class _CollectFailures(StudyPipeline[_LinterRun]):
    """Adds a check's failures to the linter's result, and prints nothing."""

    def close_spider(self) -> None:
        run = self.run
        job = self.run.job
        if job.writes_reports:
            write_reports(run.store, run.faults)
        job.result.add(Findings(run.store), job.reader)
        run.verdict = 0 if run.is_finished else 3


class _LinterSpider(CharlieSpider):
    """The link checker, given its files and the user's ignore rules."""

    run_class = _LinterRun
    pipelines = (StoreLinks, _CollectFailures)
    run: _LinterRun

    def __init__(self, /, job: _Job, **given: object) -> None:
        super().__init__(**given)
        self._job = job

    def prepare(self) -> None:
        self.run.job = self._job
        self.run.site = self._job.check.site
        super().prepare()

    def ignores(self, source: str, link: Link) -> bool:
        return self._job.reader.spares(source, link)


def lint(
    process: CrawlerProcessBase, words: Sequence[str], options: Options, *, updates_baseline: bool
) -> int:
    """Checks the inputs, prints the failures, and gives the exit status."""
    check_settings(process.settings)
    output = options.format
    baseline_file = options.path("baseline")
    if updates_baseline and not baseline_file:
        raise BadInput("--update-baseline needs --baseline FILE")
    baseline = baseline_file and Baseline(
        baseline_file, options.project, may_be_new=updates_baseline
    )
    given = Given(words)
    inputs = Inputs(given, options, max_bytes(process.settings))
    result = Result([*given.notes, *inputs.notes], [])
    with tempfile.TemporaryDirectory(prefix="webstudy-links-") as scratch:
        crawlers = _run_in_turn(process, inputs.checks, options, result, Path(scratch))
    _note_faults(result, given, inputs, crawlers)
    if baseline and updates_baseline and not result.faults:
        baseline.update(result)
    if baseline:
        baseline.excuse(result)
    Terminal().verbatim(formats.written(result, output, options.project))
    for line in result.in_words():
        Terminal(stdout_is_taken=True).say(line)
    return result.exit_status


def _run_in_turn(
    process: CrawlerProcessBase,
    checks: list[Check],
    options: Options,
    result: Result,
    scratch: Path,
) -> list[Crawler]:
    """Runs one check after the other, as two at once would not share the pace of a host."""
    out = options.path("out")
    crawlers = list[Crawler]()
    runs = []

    def start_the_next() -> None:
        was_stopped = crawlers and crawlers[-1].stats.get_value("finish_reason") == "shutdown"
        if was_stopped or len(crawlers) == len(checks):
            return
        check = checks[len(crawlers)]
        crawler = process.create_crawler(_LinterSpider)
        crawlers.append(crawler)
        folder = out if out and len(checks) == 1 else (out or scratch) / str(len(crawlers))
        job = _Job(check, FailureReader(check.site, options), result, writes_reports=bool(out))
        spare_the_cpu(crawler.settings)
        crawler.signals.connect(start_the_next, signals.engine_stopped)
        runs.append(process.crawl(crawler, job=job, out=folder, **check.arguments))

    start_the_next()
    if runs:
        process.start()
    for run in runs:
        raise_what_ended(run)
    if out:
        result.notes.append(f"the reports are in {out}")
    return crawlers


def _note_faults(result: Result, given: Given, inputs: Inputs, crawlers: list[Crawler]) -> None:
    """Adds every reason why the result is incomplete, and says those that no run has said."""
    runs = [each.spider.run for each in crawlers if isinstance(each.spider, _LinterSpider)]
    said = [fault for run in runs for fault in run.faults]
    unsaid = list(given.faults)
    sites = filter(None, (check.site for check in inputs.checks))
    unread = sum(len(site.unread.keys() & site.names) for site in sites)
    if unread:
        unsaid.append(f"{counted(unread, 'file')} could not be read")
    if len(runs) < len(inputs.checks) or any(run.exit_status and not run.faults for run in runs):
        unsaid.append(STOPPED)
    for fault in unsaid:
        complain(fault)
    result.faults += [*said, *unsaid]
