"""Writes census.sqlite, and tells a resumed run what is left. `results/queries.py` reads it."""

import asyncio
import json
import platform
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from webstudy import __version__
from webstudy.items import (
    CountedPage,
    Problem,
    RecordingPart,
    RevisitedPage,
    SourceBatch,
    SurveyedName,
)
from webstudy.pages import signs
from webstudy.pages.urls import with_login_of
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import escape_formula, printable
from webstudy.runs.launching.program import started_as
from webstudy.runs.launching.resuming import Launch
from webstudy.runs.secrets import without_logins, without_secrets
from webstudy.runs.store import RunStore, now
from webstudy.studies.census.archives.choosing import hide_unchosen_pages, period_of
from webstudy.studies.census.archives.sources import ArchiveSource, PendingSource, url_fingerprint
from webstudy.studies.census.groupings import SQL_FUNCTIONS, Grouping
from webstudy.studies.census.job import CensusJob
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.names import Target
from webstudy.studies.census.picking import FIRST
from webstudy.studies.census.revisits import count_revisits
from webstudy.studies.census.schema import CENSUS_FORMAT, COLUMNS
from webstudy.studies.census.shards import stable_hash
from webstudy.studies.census.shared_pages import HashedHome, with_many_owners
from webstudy.tables.classifier.model import is_bundled

BETTER_CLAIM_SQL = """
    SELECT 1 FROM names AS rival
    WHERE rival.landing_site = {site} AND {name} != {site}
    AND (rival.name = {site} OR rival.name < {name}) AND rival.name NOT IN shared_homes
"""
"""SQL that finds a name with a better claim to a site than the given one has.

Of the names that land on a site, the one that equals it owns it, or else the first in the alphabet.
"""

KEPT_DOUBTS = "kept_doubts"

READER_VERSION = 5
"""The version of the archive reader.

A checkpoint is a number of items read from an archive. Raise this version whenever the reader comes
to yield other items, so that older checkpoints are discarded.
"""

_RECORDED_SETTINGS = (
    *("USER_AGENT", "ROBOTSTXT_OBEY", "DOWNLOAD_TIMEOUT", "DOWNLOAD_MAXSIZE"),
    *("DOWNLOAD_DELAY", "WEBSTUDY_RETRY_PAUSES"),
)
_NAMES_PER_QUERY = 1000
_TABLES_PER_INSERT = 5000

# Without these, sqlite3 does a slow search for an adapter for every bool and None that it binds.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), lambda _: None)


def insert_into(table: str, columns: Iterable[str]) -> str:
    """Returns the SQL that inserts one row of values into the named columns."""
    names = list(columns)
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


_NAME_FIELDS = [column.name for column in COLUMNS["names"]]
_PAGE_FIELDS = [column.name for column in COLUMNS["pages"]]
_TABLE_FIELDS = [column.name for column in COLUMNS["tables"]]
_UPDATE_NAME = "UPDATE names SET {} WHERE name = :name".format(
    ", ".join(f"{field} = :{field}" for field in _NAME_FIELDS if field != "name")
)
_INSERT_PAGE = insert_into(
    "pages",
    ("name", "source", "position", "tables", "data_tables", "data_tables_2005", *_PAGE_FIELDS),
)
_INSERT_REVISIT = insert_into("revisits", ("source", *RevisitedPage._fields))
_INSERT_TABLE = insert_into("tables", ("page", "table_index", *_TABLE_FIELDS))


class WorkDone(NamedTuple):
    """How far a census has come."""

    unit: str
    """What is counted: `files` for saved pages, and otherwise `names`."""
    done: int
    total: int

    @property
    def pending(self) -> int:
        return self.total - self.done


class CensusStore(RunStore):
    """The store of one census, from which it resumes and all its reports are written."""

    format = CENSUS_FORMAT

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        super().__init__(folder, connection)
        self.chosen_by: Grouping | None = None
        """The grouping within which `choose_pages` has applied `max_pages`, if it has."""
        connection.execute("CREATE TEMP TABLE shared_homes (name TEXT PRIMARY KEY) WITHOUT ROWID")
        for name, function in SQL_FUNCTIONS.items():
            connection.create_function(name, 1, function, deterministic=True)
        connection.create_function("display_location", 1, _display_location, deterministic=True)
        connection.create_function("inert", 1, lambda x: str(escape_formula(x)), deterministic=True)

    def begin(self, job: CensusJob, settings: Mapping[str, Any]) -> None:
        """Stores a new job, or resumes one. Raises `BadInput` if the folder holds another job."""
        with self.transaction():
            identity = _identity_of(job, names_digest=self._stage_names(job))
            if self.fact("identity") is None:
                self._store_new_job(job, identity)
            else:
                self._check_same_job(job, identity)
            self._save_report_options(job)
            is_listed = self.fact("listed")  # then their archives have replaced the listings
            self._put_sources(
                (number, source.without_secrets())
                for number, source in enumerate(job.sources)
                if not (is_listed and source.is_listing)
            )
            self._reset_stale_checkpoints()
            if not self.fact("finished"):
                self._record_run(job, settings)

    def arguments(self) -> dict[str, str]:
        """Returns the census's arguments, without the passwords that earlier releases stored."""
        return {key: without_secrets(value) for key, value in self.fact("arguments").items()}

    def pick(self) -> str | None:
        """Returns the rule that chose the pages: `spread`, `first`, or None if all are counted."""
        return _pick_of(self.fact("identity"))

    def choose_pages(self, groupings: Sequence[Grouping]) -> None:
        """Applies `max_pages` to a census of saved pages, for a report with these groupings.

        Call it before the pages are read. After it, no page can be stored.
        """
        max_pages = self.fact("identity").get("max_pages=")
        period = period_of(groupings)
        if max_pages and "source" in self.fact("arguments") and period != self.chosen_by:
            hide_unchosen_pages(self.db, max_pages, period)
            self.chosen_by = period

    def find_shared_homes(self) -> None:
        """Fills the temporary table `shared_homes` with the names that are placeholders for that.

        Call it in a transaction, after the names are stored and before their outcomes are read.
        """
        query = "SELECT name, landing_site, home_hash FROM names WHERE home_hash IS NOT NULL"
        shared = with_many_owners(map(HashedHome._make, self.db.execute(query)))
        self.db.execute("DELETE FROM shared_homes")
        self.db.executemany("INSERT INTO shared_homes VALUES (?)", zip(shared))

    def started_on(self) -> str:
        """Returns the day on which the census was begun, as in `2024-02-29`."""
        return str(self.fact("runs")[0]["started"][:10])

    def predates_pick(self) -> bool:
        """True if a release without `pick=` began this census, which then goes on by its rules.

        For those, a site is always a registered domain, and each URL is a page of its own.
        """
        identity = self.fact("identity")
        return identity is not None and "pick=" not in identity

    def is_listed(self, name: str) -> bool:
        """True if the job that `begin` was given has this name, in whichever shard."""
        return self.db.execute("SELECT 1 FROM given WHERE name = ?", [name]).fetchone() is not None

    def measures(self) -> list[MeasureDefinition]:
        """Returns the definitions of the census's measures, in the order of their stored counts."""
        return [MeasureDefinition(*fields) for fields in self.fact("measures") or ()]

    def classifiers(self) -> list[str]:
        """Names each model that has labelled tables. After an upgrade there may be several."""
        return list(self.fact("classifiers") or [self.fact("classifier")])

    def replace_listings(self, ids: Sequence[int], listed: Iterable[ArchiveSource]) -> None:
        """Replaces the listings on the web by those of their archives that are no source yet."""
        with self.transaction():
            locations = [
                location for (location,) in self.db.execute("SELECT location FROM sources")
            ]
            known = set(locations)
            public = (each._replace(location=without_logins(each.location)) for each in listed)
            added = [source for source in dict.fromkeys(public) if source.location not in known]
            free_ids = [*ids, *range(len(locations), len(locations) + len(added))]
            self.db.executemany("DELETE FROM sources WHERE id = ?", zip(ids))
            self._put_sources(zip(free_ids, added, strict=False))
            self.note(listed=True)

    async def add_name(self, result: SurveyedName, **facts: object) -> None:
        """Stores all that was learnt about one name, and any `facts` of the run, atomically.

        A page may have very many tables, so it yields to the event loop between batches of them. It
        must not be called again until it has returned.
        """
        with self.transaction():
            self._update_name(result)
            for position, page in enumerate(result.pages):
                rows = self._add_page(result.name, 0, position, page)
                while self._add_tables(islice(rows, _TABLES_PER_INSERT)) == _TABLES_PER_INSERT:
                    await asyncio.sleep(0)
            self.note(**facts)

    def add_batch(self, batch: SourceBatch) -> None:
        """Stores a source's next pages, and moves its checkpoint on.

        A batch that does not start at the checkpoint is ignored, since the one before it was lost.
        The source then stays pending.
        """
        with self.transaction():
            advanced = self.db.execute(
                "UPDATE sources SET checkpoint = ?, finished = ? WHERE id = ? AND checkpoint = ?",
                [batch.checkpoint, batch.finished, batch.source, batch.start],
            )
            if not advanced.rowcount:
                return
            sites = {capture.site for capture in batch.captures} | {x.name for x in batch.names}
            self.db.executemany(
                "INSERT OR IGNORE INTO names (name, outcome, pages_failed) VALUES (?, 'ok', 0)",
                [(site,) for site in sites],
            )
            for recorded in batch.names:
                self._update_name(recorded, batch.source)
            for site, position, page in batch.captures:
                self._add_tables(self._add_page(site, batch.source, position, page))
            self._add_problems(batch.problems, source=batch.source)
            self.db.executemany(_INSERT_REVISIT, [(batch.source, *x) for x in batch.revisits])
            if batch.parts:
                self.note(recording_parts=sorted({*self.recording_parts(), *batch.parts}))

    def recording_parts(self) -> list[RecordingPart]:
        """Returns what was found in each file of a recording among the sources."""
        return list(map(RecordingPart._make, self.fact("recording_parts") or ()))

    def save_faults(self, faults: Sequence[str]) -> None:
        """Stores what went wrong in the latest run, so that a later report can still say it."""
        if list(faults) != (self.fact("faults") or []):
            with self.transaction():
                self.note(faults=list(faults))

    def keep_doubts(self, doubts: Sequence[str]) -> None:
        """Stores the doubts from a check against another census, for every later report."""
        with self.transaction():
            self.note(**{KEPT_DOUBTS: list(doubts)})

    def mark_if_finished(self) -> None:
        """Settles the outcomes. If nothing is pending, it counts the revisits and notes the end."""
        with self.transaction():
            self.find_shared_homes()
            if not self.progress().pending and not self.fact("finished"):
                count_revisits(self.db, self.measures())
                self.note(finished=now())

    def progress(self) -> WorkDone:
        """Returns how many of the files, or else of the names, are done."""
        done, total = self.db.execute("SELECT total(finished), count() FROM sources").fetchone()
        if total:
            return WorkDone("files", int(done), total)
        query = "SELECT total(outcome != 'pending'), count() FROM names"
        done, total = self.db.execute(query).fetchone()
        return WorkDone("names", int(done), total)

    def page_count(self) -> int:
        return int(self.db.execute("SELECT count() FROM pages").fetchone()[0])

    def pending_targets(self) -> Iterator[Target]:
        """Yields the names that are yet to be surveyed, without loading them all at once."""
        last = 0
        query = (
            "SELECT id, name, scheme FROM names WHERE id > ? AND outcome = 'pending' ORDER BY id"
        )
        while rows := self.db.execute(f"{query} LIMIT {_NAMES_PER_QUERY}", [last]).fetchall():
            last = rows[-1][0]
            yield from (Target(name, scheme) for _, name, scheme in rows)

    def pending_sources(self, given: Sequence[ArchiveSource]) -> list[PendingSource]:
        """Returns the unfinished sources in order, each with the checkpoint to resume from.

        No password or key is stored, so those come from the `given` sources of the job.
        """
        columns = "id, checkpoint, location, site, facts"
        query = f"SELECT {columns} FROM sources WHERE NOT finished ORDER BY id"
        listings = [source.location for source in given if source.is_listing]
        listings = [url for url in listings if without_logins(url) != url]
        pending = []
        for number, checkpoint, *stored in self.db.execute(query):
            source = ArchiveSource(*stored)
            if number < len(given) and given[number].without_secrets() == source:
                source = given[number]
            elif source.is_remote:  # a listing has named it
                for listing in listings:
                    source = source._replace(location=with_login_of(listing, source.location))
            pending.append(PendingSource(number, source, checkpoint))
        return pending

    def answering_urls(self, count: int) -> list[str]:
        """Returns some URLs that have answered, with which a resumed run can test its network."""
        query = (
            "SELECT final_url FROM names WHERE outcome IN"
            " ('ok', 'robots', 'blocked', 'http_error', 'not_html') AND final_url != ''"
            " ORDER BY id DESC LIMIT ?"
        )
        return [url for (url,) in self.db.execute(query, [count])]

    def save_launch(self, launch: Launch) -> None:
        """Keeps how this run was launched, so that `scrapy report` can say how to resume it."""
        with self.transaction():
            self.note(launch=asdict(launch))

    def launch(self) -> Launch:
        """Returns how the last run was launched. An earlier release kept only its arguments."""
        stored = self.fact("launch")
        if stored:
            return Launch.from_stored(stored)
        return Launch(started_as(), str(Path.cwd()), "tablecensus", self.arguments())

    def is_outranked(self, name: str, site: str) -> bool:
        """True if a stored name has a better claim to the site, making `name` a duplicate."""
        query = BETTER_CLAIM_SQL.format(name=":name", site=":site")
        query += " AND rival.home_hash IS NULL"  # or it may yet be a placeholder, with no claim
        return self.db.execute(query, {"name": name, "site": site}).fetchone() is not None

    def _stage_names(self, job: CensusJob) -> str:
        """Puts the names in the temporary table `given`, and returns a digest of the set.

        The list's bad lines and the user's own columns replace those of any earlier run.
        """
        self.db.execute("DROP TABLE IF EXISTS temp.given")
        self.db.execute("CREATE TEMP TABLE given (name TEXT UNIQUE, scheme TEXT)")
        self.db.execute("DELETE FROM problems WHERE name IS NULL AND source IS NULL")
        self.db.execute("DELETE FROM listings")
        digest = 0
        for entry in job.targets:
            if not isinstance(entry, Target):
                self._add_problems([(None, entry)])
                continue
            if self.db.execute("INSERT OR IGNORE INTO given VALUES (?, ?)", entry[:2]).rowcount:
                digest += stable_hash(entry.name)
            if entry.columns and job.shard.has(entry.name):
                cells = json.dumps([cell for _, cell in entry.columns])
                self.db.execute("INSERT INTO listings VALUES (?, ?)", [entry.name, cells])
        return f"{digest:x}"

    def _store_new_job(self, job: CensusJob, identity: dict[str, object]) -> None:
        """Stores the job's facts, and those of the staged names that belong to its shard."""
        self.note(identity=identity, shard=job.shard, arguments=job.arguments)
        self.note(classifier=job.analysis.model.name, extract=job.analysis.extract)
        self.note(render=job.render)
        self.db.create_function("in_shard", 1, job.shard.has)
        self.db.execute(
            "INSERT INTO names (name, scheme)"
            " SELECT name, scheme FROM given WHERE in_shard(name) ORDER BY rowid"
        )

    def _check_same_job(self, job: CensusJob, identity: dict[str, object]) -> None:
        is_same_shard = self.fact("shard") == list(job.shard)
        differences = identity_differences(self.fact("identity"), identity)
        if is_same_shard and not differences:
            return
        if is_same_shard and differences == ["pick="]:
            raise BadInput(
                f"{self.folder} holds a census that was begun with pick={self.pick()}: "
                f"give that to resume it, or another out= for pick={job.pick}"
            )
        stored = self.arguments().items()
        arguments = " ".join(f"{key}={value}" for key, value in stored if key != "out")
        raise BadInput(
            f"{self.folder} holds a census of other input "
            f"({arguments}, with its files, measures and model as they were then): "
            "give that to resume it, or another out="
        )

    def _record_run(self, job: CensusJob, settings: Mapping[str, Any]) -> None:
        """Adds this start or resume to the census's history, with its notes and its model."""
        notes = [*(self.fact("notes") or []), *job.notes]
        runs = [*(self.fact("runs") or []), _describe_run(settings)]
        classifiers = [*self.classifiers(), job.analysis.model.name]
        self.note(notes=list(dict.fromkeys(notes)), runs=runs)
        self.note(classifiers=list(dict.fromkeys(classifiers)))

    def _save_report_options(self, job: CensusJob) -> None:
        """Stores what a resumed run may change, as it affects the reports and not the counts."""
        measures = [measure.definition for measure in job.analysis.measures]
        self.note(headings=job.headings, measures=measures)
        given = {key: job.arguments[key] for key in ("by", "export") if key in job.arguments}
        self.note(arguments=self.arguments() | given)

    def _reset_stale_checkpoints(self) -> None:
        """Discards the counts of each half-read source that cannot resume from its checkpoint.

        A file on the web may have changed, and is fetched from its start anyway. A checkpoint from
        another version of the archive reader may point at the wrong record.
        """
        is_stale = "location GLOB 'http*'" if self.fact("reader") == READER_VERSION else "TRUE"
        self.note(reader=READER_VERSION)
        ids = f"SELECT id FROM sources WHERE checkpoint AND NOT finished AND {is_stale}"
        if not self.db.execute(ids).fetchone():
            return
        pages = f"SELECT id FROM pages WHERE source IN ({ids})"
        self.db.execute(f"DELETE FROM tables WHERE page IN ({pages})")
        for table in ("pages", "problems", "revisits"):
            self.db.execute(f"DELETE FROM {table} WHERE source IN ({ids})")
        self.db.execute(f"UPDATE sources SET checkpoint = 0 WHERE id IN ({ids})")
        self.db.execute(
            "DELETE FROM names WHERE outcome = 'ok' AND landing_site IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM pages WHERE pages.name = names.name)"
        )

    def _put_sources(self, numbered: Iterable[tuple[int, ArchiveSource]]) -> None:
        # The same files may have been moved since the last run.
        self.db.executemany(
            "INSERT INTO sources (id, location, site, facts) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET location = excluded.location",
            ((number, *source) for number, source in numbered),
        )

    def _update_name(self, result: SurveyedName, source: int | None = None) -> None:
        values = {field: getattr(result, field) for field in _NAME_FIELDS}
        self.db.execute(_UPDATE_NAME, values | {"landing_site": result.landing_site or None})
        self._add_problems(enumerate(result.problems), result.name, source)
        self.db.executemany(
            "REPLACE INTO failed_pages VALUES (?, ?, ?, ?, ?)",
            [(result.name, position, *page) for position, page in enumerate(result.failed_pages)],
        )

    def _add_page(
        self, name: str, source: int, position: int, page: CountedPage
    ) -> Iterator[tuple[object, ...]]:
        """Stores a page, and returns the rows of its tables, which are yet to be stored."""
        data = sum(table.is_data for table in page.tables)
        data_2005 = sum(table.is_data_2005 for table in page.tables)
        declared = (getattr(page, field) for field in _PAGE_FIELDS)
        values = [name, source, position, len(page.tables), data, data_2005, *declared]
        page_id = self.db.execute(_INSERT_PAGE, values).lastrowid
        return ((page_id, index, *table) for index, table in enumerate(page.tables))

    def _add_tables(self, rows: Iterable[tuple[object, ...]]) -> int:
        return self.db.executemany(_INSERT_TABLE, rows).rowcount

    def _add_problems(
        self,
        problems: Iterable[tuple[int | None, Problem]],
        name: str | None = None,
        source: int | None = None,
    ) -> None:
        rows = [(name, source, at, *map(printable, problem)) for at, problem in problems]
        self.db.executemany("INSERT INTO problems VALUES (?, ?, ?, ?, ?)", rows)


@lru_cache
def _display_location(location: str) -> str:
    """Returns a source's path, or its URL without any password or key."""
    return ArchiveSource(location).name


def _identity_of(job: CensusJob, names_digest: str) -> dict[str, object]:
    """Returns all that decides the counts, on which every shard and resume must agree.

    The keys are stored, and error messages quote them.
    """
    analysis = job.analysis
    return {
        "the names": names_digest,
        "source=": job.fingerprint,
        "max_pages=": job.max_pages,
        "pick=": job.pick,
        "the model": analysis.model.name,
        "extract=": analysis.extract,
        "match=": analysis.match and analysis.match.pattern,
        "render=": job.render,
        "record=": job.records or None,
        "measures=": [each.definition.method for each in analysis.measures] or None,
        "WEBSTUDY_SIGNS": None if job.reads_sources else signs.digest() or None,
    }


def _pick_of(identity: Mapping[str, Any]) -> str | None:
    """Returns an identity's rule. The releases without `pick=` took the first pages."""
    rule: str | None = identity.get("pick=", FIRST if identity.get("max_pages=") else None)
    return rule


def _in_todays_terms(identity: Mapping[str, Any]) -> dict[str, Any]:
    source = identity.get("source=", "")
    fingerprint = url_fingerprint(source) if "://" in source else source
    return {**identity, "pick=": _pick_of(identity), "source=": fingerprint}


def identity_differences(identity: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Returns the keys in which two runs' identities differ, so that they are not one census.

    Two releases of the bundled model count as the same, so that an upgrade can resume a census.
    """
    identity = _in_todays_terms(identity)
    other = _in_todays_terms(other)
    keys = [key for key in {**identity, **other} if identity.get(key) != other.get(key)]
    if all(is_bundled(each["the model"]) for each in (identity, other)):
        return [key for key in keys if key != "the model"]
    return keys


def _describe_run(settings: Mapping[str, Any]) -> dict[str, object]:
    """Returns this run's entry for `runs` in summary.json."""
    versions = {"webstudy": __version__, "python": platform.python_version()}
    libraries = ("scrapy", "turbohtml", "pycurl", "publicsuffixlist")
    versions |= {name: metadata.version(name) for name in libraries}
    recorded = {name: settings.get(name) for name in _RECORDED_SETTINGS}
    return {"started": now(), "versions": versions, "settings": recorded}
