"""The crawler's part in a job of the linter: a site on the web, or the web links of files."""

from collections.abc import Callable, Iterator

from webstudy.runs.run import StudyPipeline
from webstudy.runs.status import ExitStatus
from webstudy.studies.links.items import Link, Resources
from webstudy.studies.links.linting.jobs import LintJob
from webstudy.studies.links.pipelines import StoreLinks
from webstudy.studies.links.run import LinkRun
from webstudy.studies.links.store import LinkStore


class LinterRun(LinkRun):
    """A link check that takes its store and ignore rules from `job`, which is set beforehand."""

    job: LintJob

    def prepare(self) -> None:
        self.site = self.job.check.site
        super().prepare()

    def begin_store(self) -> LinkStore:
        return self.job.begin(self.plan)

    def compares_with_last_run(self) -> bool:
        return self.job.out is not None and super().compares_with_last_run()

    def read_files(self, on_external: Callable[[str, Link], None]) -> Iterator[Resources]:
        """The job has read them already."""
        self.left_out |= self.job.left_out
        for source, link in self.job.web_links:
            on_external(source, link)
        return iter(())

    def ignores(self, source: str, link: Link) -> bool:
        return self.job.reader.ignores(source, link)

    def last_records(self) -> tuple[()]:
        """The linter exports nothing."""
        return ()


class EndJob(StudyPipeline[LinterRun]):
    """Tells the job how its crawl has ended. The linter writes the reports, and prints."""

    def write_reports(self) -> None:
        run = self.run
        run.job.faults = run.faults
        run.job.is_finished = run.is_finished
        run.result_status = ExitStatus.DONE


PIPELINES = (StoreLinks, EndJob)
