"""Reads and checks the arguments of a census."""

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from webstudy.items import Problem
from webstudy.pages.urls import site_of
from webstudy.runs.arguments import RENDER_MODES, Argument, Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.launching.program import install_command
from webstudy.studies.census.archives.source_lists import read_source_list
from webstudy.studies.census.archives.sources import ArchiveSource
from webstudy.studies.census.common_crawl.crawls import read_crawls
from webstudy.studies.census.groupings import read_groupings
from webstudy.studies.census.lists.columns import BadColumn
from webstudy.studies.census.lists.domains import is_from_the_web, list_url, read_domains
from webstudy.studies.census.lists.rows import DomainList
from webstudy.studies.census.measuring.measures_file import read_measures
from webstudy.studies.census.names import Target, letter_range, read_target
from webstudy.studies.census.pages import Analysis
from webstudy.studies.census.picking import PICK_RULES, SPREAD
from webstudy.studies.census.shards import WHOLE, Shard
from webstudy.tables.classifier.model import bundled_model, load_model

ARGUMENTS = {
    "range": Argument("aaa-azz", "The names to survey, as letters. The default is aaa-zzz."),
    "tld": Argument("org", "What follows the letters of a range. The default is com."),
    "domains": Argument(
        "domains.txt",
        "A list or spreadsheet of names, its URL, or the names with commas, instead of a range.",
        ",",
    ),
    "column": Argument(
        "Website",
        "The heading or number of the list's column that has the names, if it is unclear.",
    ),
    "source": Argument(
        "'archives/*.warc.gz'",
        "Saved pages to count instead of crawling: WARC, ARC or HTML files, a folder, a URL, "
        "a manifest, a Common Crawl listing, or `sample` for the bundled archive. "
        "Several go in a list, with commas.",
        ",",
    ),
    "crawl": Argument(
        "CC-MAIN-2024-10",
        "Takes the names' pages from this crawl of Common Crawl (or several, with commas), "
        "and asks no site for anything.",
        ",",
    ),
    "sites": Argument("folders", "Makes each top-level folder of saved pages a site of its own."),
    "max_pages": Argument(
        "10", "How many pages to count on each site. The default is 10, and all with `source`."
    ),
    "pick": Argument(
        "first",
        "Which pages those are: spread over the site (the default), or the first that the home "
        "page links to.",
    ),
    "extract": Argument("1", "Writes the cells of each data table to tables.jsonl."),
    "match": Argument("'(?i)price|cost'", "Also counts the tables whose text matches this."),
    "by": Argument(
        "year,lang",
        "Also groups the figures by tld, year, month, lang, generator, source, or a column of "
        "the list or manifest.",
        ",",
    ),
    "export": Argument(
        "summary",
        "The records for -O, FEEDS and your pipelines: pages (the default), summary, sites or "
        "tables.",
    ),
    "measures": Argument("measures.toml", "A file of other things to count on every page."),
    "model": Argument(
        "model.json", "A classifier from the command `train`, instead of the bundled one."
    ),
    "render": Argument(
        "auto", "Runs scripts in a browser first: never (the default), auto or always."
    ),
    "record": Argument("1", "Keeps what was fetched as WARC files, in the folder archive/."),
    "series": Argument(
        "monthly",
        "For a schedule: resumes the newest run in this folder or starts a dated one, checks it "
        "against the last good one, and rewrites the trend.",
    ),
    "shard": Argument("3/8", "Takes one share of the sites. `report --merge` joins them."),
    "cluster": Argument("tcp://scheduler:8786", "A Dask scheduler whose workers count `source`."),
}
_BAD_LINES_SHOWN = 3


@dataclass(frozen=True)
class CensusJob:
    """What the user asked for: `targets` to survey, live or in `crawls`, or else `sources`."""

    arguments: dict[str, str]
    """The arguments as they were given, with the defaults filled in."""
    analysis: Analysis
    targets: Iterable[Target | Problem] = ()
    max_pages: int = 0
    pick: str | None = None
    """The rule that chooses a site's `max_pages` pages, or None if all pages are counted."""
    sources: Sequence[ArchiveSource] = ()
    fingerprint: str = ""
    """Identifies the sources or the crawls. It stays the same if their files are moved."""
    crawls: tuple[str, ...] = ()
    subdomains: Collection[str] = ()
    """The targets that are only a part of a registered domain. Iterating `targets` fills it."""
    render: str = "never"
    shard: Shard = WHOLE
    cluster: str = ""
    records: bool = False
    """Whether what is fetched is recorded as WARC files."""
    headings: Sequence[str] = ()
    """The headings of the user's own columns in the list or manifest."""
    notes: Sequence[str] = ()
    """What a reader must know about the input before believing the figures."""

    @property
    def reads_sources(self) -> bool:
        """True for a census of saved pages, and False for one of names."""
        return "source" in self.arguments

    @property
    def has_domain_list(self) -> bool:
        """Whether the user listed the names one by one, and so vouches for their addresses."""
        return "domains" in self.arguments and not is_from_the_web(self.arguments["domains"])


def read_job(
    arguments: Arguments, common_crawl_url: str, download: Callable[[str], bytes]
) -> CensusJob:
    """Makes the job that the arguments describe, or raises `BadInput` for one that is wrong.

    `download` fetches the list if `domains=` is a URL.
    """
    arguments.choice("pick", *PICK_RULES)  # a mistake is to be found before that request
    try:
        shard = Shard.read(arguments.get("shard", str(WHOLE)))
    except ValueError as error:
        raise arguments.bad("shard", str(error)) from None
    crawls = _read_crawls(arguments)
    cluster = _read_cluster(arguments)
    records = arguments.flag("record")
    if records:
        arguments.exclude("source", "record")
    job = _read_input(arguments, common_crawl_url, download)
    try:
        read_groupings(arguments.get("by"), job.headings, job.reads_sources)
    except ValueError as error:
        raise arguments.bad("by", str(error)) from None
    if crawls:
        job = replace(job, fingerprint=",".join(crawls), crawls=crawls)
    pick = _read_pick(arguments, job)
    return replace(
        _noting_subdomains(job), pick=pick, shard=shard, cluster=cluster, records=records
    )


def checked_crawls(arguments: Arguments) -> tuple[str, ...]:
    """Returns the crawls that `crawl=` names, after checking all the other arguments too.

    It is for a caller that needs them before the run begins. Raises `BadInput`.
    """
    crawls = _read_crawls(arguments)
    listed = os.path.expanduser(arguments.get("domains"))  # noqa: PTH111 (it may be no path)
    is_a_pipe = os.path.exists(listed) and not os.path.isfile(listed)  # noqa: PTH110, PTH113
    if not is_a_pipe and not list_url(listed):  # those are read only once
        read_job(arguments, "", download=lambda url: b"")
    return crawls


def _read_cluster(arguments: Arguments) -> str:
    cluster = arguments.get("cluster")
    if not cluster:
        return ""
    if not arguments.get("source"):
        raise BadInput("cluster= is for archives (source=): share a crawl out with shard=")
    if not re.fullmatch(r"(?:(?:tcp|tls|wss?)://)?[^\s/]+:\d{1,5}/?", cluster):
        raise arguments.bad("cluster", "it must be the address and port of a Dask scheduler")
    if not find_spec("distributed"):
        raise BadInput(f"cluster= needs Dask: {install_command('distributed')}")
    return cluster.rstrip("/")


def _read_crawls(arguments: Arguments) -> tuple[str, ...]:
    if not arguments.get("crawl"):
        return ()
    arguments.exclude("crawl", "source", "cluster")
    if arguments.choice("render", *RENDER_MODES) != "never":
        arguments.exclude("crawl", "render")
    if arguments.flag("record"):
        arguments.exclude("crawl", "record")
    try:
        return read_crawls(arguments.get("crawl"))
    except ValueError as error:
        raise arguments.bad("crawl", str(error)) from None


def _read_pick(arguments: Arguments, job: CensusJob) -> str | None:
    pick = arguments.choice("pick", *PICK_RULES)
    if job.reads_sources and pick != SPREAD:
        raise BadInput(
            f"pick={pick} follows links, so it cannot be used with source=: leave it out"
        )
    if not job.max_pages and arguments.get("pick"):
        raise BadInput(
            "source= is counted whole, so pick= has nothing to choose: give max_pages= too"
        )
    return pick if job.max_pages else None


def _noting_subdomains(job: CensusJob) -> CensusJob:
    """Makes a job fill its `subdomains`, as its targets can be read only once."""
    subdomains: set[str] = set()

    def note_subdomain(entry: Target | Problem) -> Target | Problem:
        if isinstance(entry, Target) and site_of(entry.name) != entry.name:
            subdomains.add(entry.name)
        return entry

    return replace(job, targets=map(note_subdomain, job.targets), subdomains=subdomains)


def _read_input(
    arguments: Arguments, common_crawl_url: str, download: Callable[[str], bytes]
) -> CensusJob:
    """Reads what is to be counted: saved pages, a list of names, or a range of letters."""
    arguments.exclude("source", "domains", "range", "tld")
    render = arguments.choice("render", *RENDER_MODES)
    if render != "never":
        arguments.exclude("source", "render")
    arguments.exclude("domains", "range", "tld")
    given = dict(arguments.given)
    analysis = _read_analysis(arguments)
    source = arguments.get("source")
    by_folder = arguments.choice("sites", "one", "folders") == "folders"
    if by_folder and not source:
        raise BadInput("sites= is for saved pages: give source= too")
    if arguments.get("column") and not arguments.get("domains"):
        raise BadInput("column= is for a list of names: give domains= too")
    if source:
        try:
            sources, fingerprint, headings = read_source_list(source, common_crawl_url, by_folder)
        except (OSError, ValueError) as error:
            raise arguments.bad("source", _error_reason(error)) from None
        job = CensusJob(given, analysis, sources=sources, fingerprint=fingerprint)
        return replace(job, headings=headings, max_pages=arguments.count("max_pages", 0))
    max_pages = arguments.count("max_pages", 10)
    given["max_pages"] = str(max_pages)
    if arguments.get("domains"):
        listed = _read_list(arguments, download)
        entries, headings = _with_headings(listed.entries, arguments)
        job = CensusJob(given, analysis, entries, max_pages, render=render, headings=headings)
        return replace(job, notes=[listed.note] if listed.note else [])
    given = {"range": "aaa-zzz", "tld": "com"} | given
    targets = _read_range(arguments, given["range"], given["tld"].strip("."))
    return CensusJob(given, analysis, targets, max_pages, render=render)


def _read_analysis(arguments: Arguments) -> Analysis:
    try:
        path = arguments.get("model")
        model = load_model(Path(path).expanduser()) if path else bundled_model()
    except (OSError, ValueError) as error:
        raise arguments.bad("model", _error_reason(error)) from None
    try:
        match = re.compile(arguments.typed["match"]) if arguments.get("match") else None
    except re.error as error:
        raise arguments.bad("match", f"it is not a regular expression ({error})") from None
    try:
        path = arguments.get("measures")
        measures = read_measures(Path(path).expanduser()) if path else ()
    except (OSError, ValueError) as error:
        raise arguments.bad("measures", _error_reason(error)) from None
    return Analysis(model, arguments.flag("extract"), match, measures)


def _read_range(arguments: Arguments, span: str, tld: str) -> Iterator[Target]:
    try:
        labels = letter_range(span)
    except ValueError as error:
        raise arguments.bad("range", str(error)) from None
    example = read_target(f"a.{tld}")
    if example is None or not tld.replace(".", "").replace("-", "").isalnum():
        raise arguments.bad("tld", "it is not the end of a domain name")
    return (Target(label + example.name[1:]) for label in labels)


def _read_list(arguments: Arguments, download: Callable[[str], bytes]) -> DomainList:
    try:
        return read_domains(arguments.get("domains"), download, arguments.get("column"))
    except BadInput:
        raise
    except BadColumn as error:
        raise arguments.bad("column", str(error)) from None
    except (OSError, ValueError) as error:
        raise arguments.bad("domains", _error_reason(error)) from None


def _with_headings(
    entries: Iterator[Target | Problem], arguments: Arguments
) -> tuple[Iterator[Target | Problem], list[str]]:
    """Returns a list's entries again, and the headings of the user's own columns.

    It reads as far as the first name, so that a list without any is refused before the run starts.
    """
    skipped: list[Problem] = []
    for entry in entries:
        if isinstance(entry, Target):
            headings = [heading for heading, _ in entry.columns]
            return itertools.chain(skipped, [entry], entries), headings
        skipped.append(entry)
    lines = "".join(f" ({where}: {what})" for where, what in skipped[:_BAD_LINES_SHOWN])
    if arguments.get("column"):
        raise arguments.bad("column", f"that column has no host name or URL in it{lines}")
    raise arguments.bad("domains", f"the file has no host name or URL in it{lines}")


def _error_reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
