"""Writes census.sqlite, and says what is left to do. `results.py` reads it."""

import platform
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from typing import Any

from webstudy import __version__
from webstudy.census.archives.sources import PendingSource, Source
from webstudy.census.job import CensusJob
from webstudy.census.names import Target
from webstudy.census.schema import CENSUS_FORMAT
from webstudy.census.shards import number_of
from webstudy.items import CountedPage, CountedTable, Problem, SourceBatch, SurveyedName
from webstudy.runs.errors import BadInput
from webstudy.runs.store import RunStore, now

OUTRANKS = """
    SELECT 1 FROM names AS rival
    WHERE rival.landing_site = {site} AND {name} != {site}
    AND (rival.name = {site} OR rival.name < {name})
"""
"""A site belongs to the name that equals it, else to the first in the alphabet."""

_SETTINGS_OF_NOTE = ("USER_AGENT", "ROBOTSTXT_OBEY", "DOWNLOAD_TIMEOUT", "DOWNLOAD_MAXSIZE")
_INSERT_TABLE = f"INSERT INTO tables VALUES (?, ?{', ?' * len(CountedTable._fields)})"
_NAMES_AT_A_TIME = 1000

# sqlite3 looks long for a way to bind each None and each bool, and tables have many of both.
_INSERT_USUAL = _INSERT_TABLE.replace("?, ?, ?)", "NULL, NULL, NULL)")
_NO_EXTRAS = (None, None, None)
sqlite3.register_adapter(bool, int)


class CensusStore(RunStore):
    format = CENSUS_FORMAT

    def begin(self, job: CensusJob, settings: Mapping[str, Any]) -> None:
        """Takes the job in, or checks that it is the one that this folder holds."""
        analysis = job.analysis
        with self.transaction():
            # What the shards of one census have in common, by the words that a refusal uses.
            identity = {
                "the names": self._stage(job),
                "source=": job.fingerprint,
                "max_pages=": job.max_pages,
                "the model": analysis.model.name,
                "extract=": analysis.extract,
                "match=": analysis.match and analysis.match.pattern,
                "render=": job.render,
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
            elif (self.fact("identity"), self.fact("shard")) != (identity, list(job.shard)):
                held = self.fact("arguments").items()
                raise BadInput(
                    f"{self.folder} holds a census of other input "
                    f"({' '.join(f'{key}={value}' for key, value in held if key != 'out')}, "
                    "with its files and model as they were then): "
                    "give that to resume it, or another out="
                )
            self.db.execute("DROP TABLE given")
            if not (job.sources and job.sources[0].is_listing and self.fact("listed")):
                self._put_sources(job.sources)
            if not self.fact("finished"):
                self.note(runs=[*(self.fact("runs") or []), _this_run(settings)])

    def replace_sources(self, listed: Iterable[Source]) -> None:
        with self.transaction():
            self._put_sources(listed)
            self.note(listed=True)

    def add_name(self, result: SurveyedName) -> None:
        with self.transaction():
            self.db.execute(
                "UPDATE names SET outcome = ?, detail = ?, final_url = ?, title = ?,"
                " landing_site = nullif(?, '') WHERE name = ?",
                [
                    *(result.outcome, result.detail, result.final_url, result.title),
                    *(result.landing_site, result.name),
                ],
            )
            for position, page in enumerate(result.pages):
                self._add_page(result.name, 0, position, page)
            self._add_problems(enumerate(result.problems), name=result.name)

    def add_batch(self, batch: SourceBatch) -> None:
        with self.transaction():
            self.db.executemany(
                "INSERT OR IGNORE INTO names (name, outcome) VALUES (?, 'ok')",
                [(site,) for site in {capture.site for capture in batch.captures}],
            )
            for site, position, page in batch.captures:
                self._add_page(site, batch.source, position, page)
            self._add_problems(batch.problems, source=batch.source)
            self.db.execute(
                "UPDATE sources SET checkpoint = ?, finished = ? WHERE id = ?",
                [batch.checkpoint, batch.finished, batch.source],
            )

    def mark_if_finished(self) -> None:
        _, done, total = self.progress()
        if done == total and not self.fact("finished"):
            with self.transaction():
                self.note(finished=now())

    def progress(self) -> tuple[str, int, int]:
        """What the work is counted in, how much is done, and how much there is."""
        done, total = self.db.execute("SELECT total(finished), count() FROM sources").fetchone()
        if total:
            return "files", int(done), total
        query = "SELECT total(outcome != 'pending'), count() FROM names"
        done, total = self.db.execute(query).fetchone()
        return "names", int(done), total

    def page_count(self) -> int:
        return int(self.db.execute("SELECT count() FROM pages").fetchone()[0])

    def pending_targets(self) -> Iterator[Target]:
        last = 0
        query = (
            "SELECT id, name, scheme FROM names WHERE id > ? AND outcome = 'pending' ORDER BY id"
        )
        while rows := self.db.execute(f"{query} LIMIT {_NAMES_AT_A_TIME}", [last]).fetchall():
            last = rows[-1][0]
            yield from (Target(name, scheme) for _, name, scheme in rows)

    def pending_sources(self) -> list[PendingSource]:
        query = "SELECT id, location, site, checkpoint FROM sources WHERE NOT finished ORDER BY id"
        return [PendingSource(row[0], Source(*row[1:3]), row[3]) for row in self.db.execute(query)]

    def answering_urls(self, count: int) -> list[str]:
        query = (
            "SELECT final_url FROM names WHERE outcome IN"
            " ('ok', 'robots', 'blocked', 'http_error', 'not_html') AND final_url != ''"
            " ORDER BY id DESC LIMIT ?"
        )
        return [url for (url,) in self.db.execute(query, [count])]

    def is_outranked(self, name: str, site: str) -> bool:
        query = OUTRANKS.format(name=":name", site=":site")
        return self.db.execute(query, {"name": name, "site": site}).fetchone() is not None

    def _stage(self, job: CensusJob) -> str:
        """Gives a digest of the names that is the same in any order."""
        self.db.execute("CREATE TEMP TABLE given (name TEXT UNIQUE, scheme TEXT)")
        self.db.execute("DELETE FROM problems WHERE name IS NULL AND source IS NULL")
        digest = 0
        for entry in job.targets:
            if not isinstance(entry, Target):
                self._add_problems([(None, entry)])
            elif self.db.execute("INSERT OR IGNORE INTO given VALUES (?, ?)", entry).rowcount:
                digest += number_of(entry.name)
        return f"{digest:x}"

    def _put_sources(self, sources: Iterable[Source]) -> None:
        # The same files may have been moved since the last run.
        self.db.executemany(
            "INSERT INTO sources (id, location, site) VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET location = excluded.location",
            ((number, *source) for number, source in enumerate(sources)),
        )

    def _add_page(self, name: str, source: int, position: int, page: CountedPage) -> None:
        data = sum(table.is_data for table in page.tables)
        data_2005 = sum(table.is_data_2005 for table in page.tables)
        counts = len(page.tables), data, data_2005
        row = self.db.execute(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [name, source, position, page.url, page.title, *counts, page.rendered],
        ).lastrowid
        rows = [(row, index, *table) for index, table in enumerate(page.tables)]
        self.db.executemany(_INSERT_USUAL, [x[:-3] for x in rows if x[-3:] == _NO_EXTRAS])
        if unusual := [x for x in rows if x[-3:] != _NO_EXTRAS]:
            self.db.executemany(_INSERT_TABLE, unusual)

    def _add_problems(
        self,
        problems: Iterable[tuple[int | None, Problem]],
        name: str | None = None,
        source: int | None = None,
    ) -> None:
        rows = [(name, source, position, *problem) for position, problem in problems]
        self.db.executemany("INSERT INTO problems VALUES (?, ?, ?, ?, ?)", rows)


def _this_run(settings: Mapping[str, Any]) -> dict[str, object]:
    versions = {"webstudy": __version__, "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in ("scrapy", "turbohtml", "tldextract")}
    noted = {name: settings.get(name) for name in _SETTINGS_OF_NOTE}
    return {"started": now(), "versions": versions, "settings": noted}
