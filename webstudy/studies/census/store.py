"""Writes census.sqlite, and says what is left to do. `results/queries.py` reads it."""

import asyncio
import json
import platform
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

from webstudy import __version__
from webstudy.items import CountedPage, Problem, RevisitedPage, SourceBatch, SurveyedName
from webstudy.pages import signs
from webstudy.pages.urls import without_login
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import inert_cell, printable
from webstudy.runs.store import RunStore, now
from webstudy.studies.census.archives.sources import PendingSource, Source
from webstudy.studies.census.groupings import SQL_FUNCTIONS
from webstudy.studies.census.job import CensusJob
from webstudy.studies.census.measuring.measures import Definition
from webstudy.studies.census.names import Target
from webstudy.studies.census.revisits import count_revisits
from webstudy.studies.census.schema import CENSUS_FORMAT, COLUMNS
from webstudy.studies.census.shards import number_of
from webstudy.tables.model import is_bundled

OUTRANKS = """
    SELECT 1 FROM names AS rival
    WHERE rival.landing_site = {site} AND {name} != {site}
    AND (rival.name = {site} OR rival.name < {name})
"""
"""SQL that finds a name with a better claim to a site than the given one has.

Of the names that land on a site, the one that equals it owns it, or else the first in the alphabet.
"""

READER = 3
"""A checkpoint counts what was found in an archive. Raise this if other things are found."""

_SETTINGS_OF_NOTE = (
    *("USER_AGENT", "ROBOTSTXT_OBEY", "DOWNLOAD_TIMEOUT", "DOWNLOAD_MAXSIZE"),
    *("DOWNLOAD_DELAY", "WEBSTUDY_RETRY_PAUSES"),
)
_NAMES_AT_A_TIME = 1000
_TABLES_AT_A_TIME = 5000

# Without an adapter, sqlite3 searches long for a way to bind each of the many bools and Nones.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), lambda _: None)


def insert_into(table: str, columns: Iterable[str]) -> str:
    """Writes the SQL that inserts one row of values for the named columns."""
    names = list(columns)
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


_NAME_FIELDS, _PAGE_FIELDS, _TABLE_FIELDS = (
    [column.name for column in COLUMNS[table]] for table in ("names", "pages", "tables")
)
_UPDATE_NAME = "UPDATE names SET {} WHERE name = :name".format(
    ", ".join(f"{field} = :{field}" for field in _NAME_FIELDS if field != "name")
)
_INSERT_PAGE = insert_into(
    "pages",
    ("name", "source", "position", "tables", "data_tables", "data_tables_2005", *_PAGE_FIELDS),
)
_INSERT_REVISIT = insert_into("revisits", ("source", *RevisitedPage._fields))
_INSERT_TABLE = insert_into("tables", ("page", "table_index", *_TABLE_FIELDS))


class CensusStore(RunStore):
    """The store of one census, from which it resumes and all its reports are written."""

    format = CENSUS_FORMAT

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        super().__init__(folder, connection)
        for name, function in SQL_FUNCTIONS.items():
            connection.create_function(name, 1, function, deterministic=True)
        connection.create_function("shown", 1, _shown, deterministic=True)
        connection.create_function("inert", 1, lambda x: str(inert_cell(x)), deterministic=True)

    def begin(self, job: CensusJob, settings: Mapping[str, Any]) -> None:
        """Stores a new job, or checks that a resumed one is the job that this folder holds."""
        analysis = job.analysis
        with self.transaction():
            # All shards and resumes of a census must agree on this. Error messages quote the keys.
            identity = {
                "the names": self._stage(job),
                "source=": job.fingerprint,
                "max_pages=": job.max_pages,
                "the model": analysis.model.name,
                "extract=": analysis.extract,
                "match=": analysis.match and analysis.match.pattern,
                "render=": job.render,
                "record=": job.records or None,
                "measures=": [each.definition.method for each in analysis.measures] or None,
                "WEBSTUDY_SIGNS": None if job.reads_sources else signs.digest() or None,
            }
            if self.fact("identity") is None:
                self.note(identity=identity, shard=job.shard, arguments=job.arguments)
                self.note(classifier=analysis.model.name, extract=analysis.extract)
                self.note(render=job.render)
                self.db.create_function("is_ours", 1, job.shard.has)
                self.db.execute(
                    "INSERT INTO names (name, scheme)"
                    " SELECT name, scheme FROM given WHERE is_ours(name) ORDER BY rowid"
                )
            elif differences(self.fact("identity"), identity) or self.fact("shard") != [*job.shard]:
                held = self.fact("arguments").items()
                raise BadInput(
                    f"{self.folder} holds a census of other input "
                    f"({' '.join(f'{key}={value}' for key, value in held if key != 'out')}, "
                    "with its files, measures and model as they were then): "
                    "give that to resume it, or another out="
                )
            self.db.execute("DROP TABLE given")
            self._note_the_questions(job)
            if not (job.sources and job.sources[0].is_listing and self.fact("listed")):
                self._put_sources(job.sources)
            self._distrust_checkpoints()
            if not self.fact("finished"):
                self.note(notes=list(dict.fromkeys([*(self.fact("notes") or []), *job.notes])))
                self.note(runs=[*(self.fact("runs") or []), _this_run(settings)])
                self.note(
                    classifiers=list(dict.fromkeys([*self.classifiers(), analysis.model.name]))
                )

    def measures(self) -> list[Definition]:
        return list(map(Definition._make, self.fact("measures") or ()))

    def classifiers(self) -> list[str]:
        """Names each model that has labelled tables. After an upgrade there may be several."""
        return list(self.fact("classifiers") or [self.fact("classifier")])

    def replace_sources(self, listed: Iterable[Source]) -> None:
        """Puts the archives that a listing on the web names in the place of that listing."""
        with self.transaction():
            self._put_sources(listed)
            self.note(listed=True)

    async def add_name(self, result: SurveyedName, **facts: object) -> None:
        """Stores all that was learnt about one name, together with the facts.

        It lets the crawl go on now and then while it stores a page of very many tables, and must
        not be called again meanwhile.
        """
        with self.transaction():
            self._update_name(result)
            for position, page in enumerate(result.pages):
                rows = self._add_page(result.name, 0, position, page)
                while self._add_tables(islice(rows, _TABLES_AT_A_TIME)) == _TABLES_AT_A_TIME:
                    await asyncio.sleep(0)
            self.note(**facts)

    def add_batch(self, batch: SourceBatch) -> None:
        """Stores a source's next pages. After a batch that was lost, the source stays pending."""
        with self.transaction():
            moved_on = self.db.execute(
                "UPDATE sources SET checkpoint = ?, finished = ? WHERE id = ? AND checkpoint = ?",
                [batch.checkpoint, batch.finished, batch.source, batch.start],
            )
            if not moved_on.rowcount:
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

    def keep_faults(self, faults: Sequence[str]) -> None:
        """Stores what went wrong in the latest run, so that a later report can still say it."""
        if list(faults) != (self.fact("faults") or []):
            with self.transaction():
                self.note(faults=list(faults))

    def mark_if_finished(self) -> None:
        """Counts the revisits and notes the time as the end, if nothing is pending any more."""
        _, done, total = self.progress()
        if done == total and not self.fact("finished"):
            with self.transaction():
                count_revisits(self.db, self.measures())
                self.note(finished=now())

    def progress(self) -> tuple[str, int, int]:
        """Gives the unit of work (`files` or `names`), how many are done, and the total."""
        done, total = self.db.execute("SELECT total(finished), count() FROM sources").fetchone()
        if total:
            return "files", int(done), total
        query = "SELECT total(outcome != 'pending'), count() FROM names"
        done, total = self.db.execute(query).fetchone()
        return "names", int(done), total

    def page_count(self) -> int:
        return int(self.db.execute("SELECT count() FROM pages").fetchone()[0])

    def pending_targets(self) -> Iterator[Target]:
        """Yields the names that are yet to be surveyed, without loading them all at once."""
        last = 0
        query = (
            "SELECT id, name, scheme FROM names WHERE id > ? AND outcome = 'pending' ORDER BY id"
        )
        while rows := self.db.execute(f"{query} LIMIT {_NAMES_AT_A_TIME}", [last]).fetchall():
            last = rows[-1][0]
            yield from (Target(name, scheme) for _, name, scheme in rows)

    def pending_sources(self) -> list[PendingSource]:
        columns = "id, checkpoint, location, site, facts"
        query = f"SELECT {columns} FROM sources WHERE NOT finished ORDER BY id"
        return [PendingSource(row[0], Source(*row[2:]), row[1]) for row in self.db.execute(query)]

    def answering_urls(self, count: int) -> list[str]:
        """Gives some URLs that have answered, with which a resumed run can test its network."""
        query = (
            "SELECT final_url FROM names WHERE outcome IN"
            " ('ok', 'robots', 'blocked', 'http_error', 'not_html') AND final_url != ''"
            " ORDER BY id DESC LIMIT ?"
        )
        return [url for (url,) in self.db.execute(query, [count])]

    def is_outranked(self, name: str, site: str) -> bool:
        """Says whether a stored name has a better claim to the site, making `name` a duplicate."""
        query = OUTRANKS.format(name=":name", site=":site")
        return self.db.execute(query, {"name": name, "site": site}).fetchone() is not None

    def _stage(self, job: CensusJob) -> str:
        """Puts the names in a temporary table, and gives a digest that ignores their order."""
        self.db.execute("CREATE TEMP TABLE given (name TEXT UNIQUE, scheme TEXT)")
        self.db.execute("DELETE FROM problems WHERE name IS NULL AND source IS NULL")
        self.db.execute("DELETE FROM listings")
        digest = 0
        for entry in job.targets:
            if not isinstance(entry, Target):
                self._add_problems([(None, entry)])
                continue
            if self.db.execute("INSERT OR IGNORE INTO given VALUES (?, ?)", entry[:2]).rowcount:
                digest += number_of(entry.name)
            if entry.columns and job.shard.has(entry.name):
                cells = json.dumps([cell for _, cell in entry.columns])
                self.db.execute("INSERT INTO listings VALUES (?, ?)", [entry.name, cells])
        return f"{digest:x}"

    def _note_the_questions(self, job: CensusJob) -> None:
        """Keeps what a later run may change, as it bears on the reports and not on the counts."""
        measures = [measure.definition for measure in job.analysis.measures]
        self.note(headings=job.headings, measures=measures)
        if "by" in job.arguments:
            self.note(arguments=self.fact("arguments") | {"by": job.arguments["by"]})

    def _distrust_checkpoints(self) -> None:
        """Forgets what was counted of a source that may not go on from its checkpoint.

        A file on the web may have changed, and is fetched from its start anyway. A checkpoint
        that another reader of archives has left means nothing to ours.
        """
        which = "location GLOB 'http*'" if self.fact("reader") == READER else "TRUE"
        self.note(reader=READER)
        ids = f"SELECT id FROM sources WHERE checkpoint AND NOT finished AND {which}"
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

    def _put_sources(self, sources: Iterable[Source]) -> None:
        # The same files may have been moved since the last run.
        self.db.executemany(
            "INSERT INTO sources (id, location, site, facts) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET location = excluded.location",
            ((number, *source) for number, source in enumerate(sources)),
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
        """Stores a page, and gives the rows of its tables, which are yet to be stored."""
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
        rows = [(name, source, position, *problem) for position, problem in problems]
        self.db.executemany("INSERT INTO problems VALUES (?, ?, ?, ?, ?)", rows)


def _shown(location: str) -> str:
    """Gives a source's path, or its URL without any user name and password."""
    source = Source(location)
    return printable(
        str(source.path or (without_login(location)[0] if source.is_remote else location))
    )


def differences(identity: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Names what keeps two runs from being one census. An upgrade of the bundled model does not."""
    keys = [key for key in {**identity, **other} if identity.get(key) != other.get(key)]
    if all(is_bundled(each["the model"]) for each in (identity, other)):
        return [key for key in keys if key != "the model"]
    return keys


def _this_run(settings: Mapping[str, Any]) -> dict[str, object]:
    versions = {"webstudy": __version__, "python": platform.python_version()}
    libraries = ("scrapy", "turbohtml", "pycurl", "publicsuffixlist")
    versions |= {name: metadata.version(name) for name in libraries}
    noted = {name: settings.get(name) for name in _SETTINGS_OF_NOTE}
    return {"started": now(), "versions": versions, "settings": noted}
