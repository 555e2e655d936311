"""A whole study, which fetches the titles of some pages. docs/extending.md explains it.

scrapy crawl titles -s SPIDER_MODULES=examples.titles -a urls=URL,URL -O titles.csv
"""

from dataclasses import asdict, dataclass

from webstudy.pages.parsing import parse_response, title_of
from webstudy.pages.urls import web_url
from webstudy.runs.arguments import Argument
from webstudy.runs.folders import RunFiles
from webstudy.runs.run import Run, StudyPipeline
from webstudy.runs.status import RunStatus, writing_reports
from webstudy.runs.writers import write_json
from webstudy.services import ServiceFailure, get, timeout
from webstudy.spiders import Study


@dataclass
class TitleRow:
    url: str
    title: str = ""
    failure: str = ""


class TitleRun(Run):
    """Holds what the spider and its pipelines share: the URLs, and the rows so far."""

    files = RunFiles(("titles.json",), summary_keys=("titles",))

    def prepare(self):
        self.urls = [web_url(url) for url in self.arguments.get("urls").split(",")]
        if not all(self.urls):
            raise self.arguments.bad("urls", "it must be URLs with commas between them")
        self.rows = []
        self.exported = 0
        _ = self.folder  # an unusable folder is refused before any request

    def new_records(self):
        new = self.rows[self.exported :]
        self.exported = len(self.rows)
        return map(asdict, new)


class CollectTitles(StudyPipeline[TitleRun]):
    """Keeps each row. A study that can resume would put it into a store."""

    def process_item(self, item):
        if isinstance(item, TitleRow):
            self.run.rows.append(item)
        return item


class ReportTitles(StudyPipeline[TitleRun]):
    """Writes the reports, prints the result and decides the exit status."""

    def write_reports(self):
        run = self.run
        if len(run.rows) < len(run.urls):
            run.report_fault("the run was stopped before its last URL")
        status = RunStatus(run.faults, has_findings=any(row.failure for row in run.rows))
        with writing_reports(run.folder, status.summary({"titles": len(run.rows)})):
            write_json(run.folder / "titles.json", [asdict(row) for row in run.rows])
        run.result_status = status.exit_status

    def show_result(self):
        for row in self.run.rows:
            self.run.terminal.say(f"{row.url}: {row.failure or row.title}")


class Titles(Study[TitleRun]):
    """Fetches the title of each of some pages."""

    name = "titles"
    arguments = {"urls": Argument("https://example.org/", "The pages, with commas between them.")}
    run_class = TitleRun
    pipelines = (CollectTitles, ReportTitles)

    async def work(self):
        for url in self.run.urls:
            try:
                response = await self.download(timeout(10, get(url)), meta={})
            except ServiceFailure as failure:
                yield TitleRow(url, failure=failure.legs[-1].kind)
            else:
                yield TitleRow(url, title_of(parse_response(response)))
