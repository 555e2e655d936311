"""The exporters behind `-O hits.bib` and `-O hits.ris`."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, ClassVar, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter

from webstudy.items import Hit, ResultRow
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import counted, printable
from webstudy.runs.user_files import decode_text, detect_encoding
from webstudy.studies.search.authors import authors_in
from webstudy.studies.search.references.bibtex import BibTeX
from webstudy.studies.search.references.ris import Ris
from webstudy.studies.search.run import SearchRun
from webstudy.studies.search.works import doi_in, group_by_work, keys_of, merge_hits

_CITED_COLUMNS = ("url", "title", "snippet", "authors", "year", "venue", "doi")


class ReferenceExporter(BaseItemExporter):
    """Writes one entry for each work, however many queries found it, unless the file has it.

    An entry needs more than a record's columns, such as the kind of work, so it is made from the
    run's hits. What a user's pipeline has changed in the record is laid over that. A later query
    may add to a work, so the entries are written only when all records have come.
    """

    format: ClassVar[type[BibTeX | Ris]]

    def __init__(self, file: IO[bytes], run: SearchRun, **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self._file = file
        self._run = run
        existing = _existing_bytes(file)
        self._encoding = detect_encoding(existing)
        """Entries are added in the encoding that the file has, since a mixture is unreadable."""
        self._is_text = True
        try:
            earlier = decode_text(existing)
        except ValueError as error:
            run.report_fault(f"cannot add to {file.name}: {error}")
            self._is_text = False
            earlier = ""
        self._writer = self.format(earlier)
        self._needs_blank_line = bool(earlier)
        self._records: list[dict[str, Any]] = []
        self._works: dict[str, Hit] = {}
        """The merged work for the URL of each hit."""
        self._in_the_file: set[Hit] = set()
        self._seen: set[Hit] = set()

    @staticmethod
    def objection(uri: str, options: Mapping[str, Any], spider: str) -> str:
        """Says why a feed cannot be written, so that this is known before the run."""
        if spider == "metasearch":
            return ""
        name = options.get("format") or Path(uri).suffix.removeprefix(".")
        return f"only metasearch writes .{name} files, and {spider} writes .csv, .json or .jsonl"

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        run = getattr(crawler.spider, "run", None)
        if not isinstance(run, SearchRun):
            raise TypeError("only metasearch exports references")
        return cls(file, run, **options)

    def export_item(self, item: Any) -> None:
        if self._is_text:
            self._records.append(ItemAdapter(item).asdict())

    def finish_exporting(self) -> None:
        self._merge_the_hits()
        rows = {(row.query, row.rank): row for row in self._run.rows()}
        for record in self._records:
            self._add_entry(record, rows.get((record.get("query", ""), record.get("rank", 0))))
        known = len(self._seen & self._in_the_file)
        if known:
            works = counted(known, "result")
            self._run.terminal.say(f"Not added to {self._file.name}, which had them: {works}")

    def _add_entry(self, record: Mapping[str, Any], row: ResultRow | None) -> None:
        work = self._works.get(row.url if row else str(record.get("url")))
        if work in self._seen:
            return
        if work:
            self._seen.add(work)
        if work in self._in_the_file:
            return
        if row and work and not work.authors:  # a page has the title that the results show
            work = work._replace(url=row.url, title=row.title)
        changes = {
            name: record[name]
            for name in _CITED_COLUMNS
            if name in record and (row is None or record[name] != getattr(row, name))
        }
        self._write(self._writer.lines(_with_changes(work or Hit("", ""), changes)))

    def _write(self, lines: list[str]) -> None:
        blank_line = [""] if self._needs_blank_line else []
        text = self._writer.line_end.join([*blank_line, *lines, ""])
        try:
            self._file.write(text.encode(self._encoding))
        except UnicodeEncodeError:
            self._run.report_fault(
                f"some entries were not added to {self._file.name}, as they have characters that "
                f"{self._encoding} lacks: save the file as UTF-8, and search again"
            )
        else:
            self._needs_blank_line = True

    def _merge_the_hits(self) -> None:
        answers = (answer for result in self._run.results for answer in result.answers)
        hits = [hit for answer in answers for hit in answer.hits]
        earlier = filter(
            None, (_hit_for_earlier_entry(*names) for names in self._writer.earlier_works)
        )
        for group in group_by_work([*hits, *earlier]):
            found = [hits[position] for position in group if position < len(hits)]
            if not found:
                continue
            work = merge_hits(found)
            self._works |= dict.fromkeys((hit.url for hit in found), work)
            if len(found) < len(group):
                self._in_the_file.add(work)


class BibTeXExporter(ReferenceExporter):
    format = BibTeX


class RisExporter(ReferenceExporter):
    format = Ris


def _existing_bytes(file: IO[bytes]) -> bytes:
    """Returns the contents of a local file that `-o` appends to."""
    if getattr(file, "mode", "") != "ab" or not Path(file.name).is_file():
        return b""
    return Path(file.name).read_bytes()


def _hit_for_earlier_entry(url: str, doi: str, paper: str) -> Hit | None:
    """Makes a hit that is known by the same names as an earlier entry."""
    on_arxiv = paper and f"https://arxiv.org/abs/{paper}"
    urls = list(filter(None, map(web_url, (url, on_arxiv, doi and f"https://doi.org/{doi}"))))
    aliases = tuple(key for each in urls for key in keys_of(Hit(each, "")))
    return Hit(urls[0], "", doi=doi, aliases=aliases) if urls else None


def _with_changes(work: Hit, changes: Mapping[str, Any]) -> Hit:
    """Applies the columns that a user's pipeline has changed to a work."""
    values: dict[str, Any] = {name: printable(str(x or "")) for name, x in changes.items()}
    if "authors" in changes:
        given = changes["authors"]
        names = given if isinstance(given, list | tuple) else [values["authors"]]
        values["authors"] = tuple(x for name in names for x in authors_in(printable(str(name))))
    if "year" in changes:
        values["year"] = int(values["year"]) if values["year"].isdecimal() else None
    if "doi" in changes:
        values["doi"] = doi_in(values["doi"])
    if "url" in changes:  # it stays the same work
        values["aliases"] = tuple(keys_of(work))
    return work._replace(**values)
