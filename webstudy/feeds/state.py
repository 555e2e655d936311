"""What MakeFeed remembers between runs: the stories, and which of them each feed has had.

A story has a copy for each source that tells it. A copy that leaves its source is kept until
every feed has had its turn at it, so a failed delivery loses nothing.
"""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import UTC, datetime
from typing import NamedTuple

from webstudy.feeds.identity import Marks, digest, marks_of
from webstudy.feeds.reading import Document
from webstudy.feeds.story import Copy, Story, stamp
from webstudy.store import RunStore, StoreFormat

DAY = 24 * 60 * 60
REMEMBERED = 400 * DAY

_STORY_FIELDS = [field.name for field in fields(Story)]
_FORMAT = StoreFormat(
    file_name="makefeed.sqlite",
    application_id=0x57534D46,  # "WSMF"
    version=1,
    schema="""
    CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE copies (
        key TEXT PRIMARY KEY,
        story TEXT NOT NULL,
        version TEXT NOT NULL,
        revision INTEGER NOT NULL,
        date TEXT NOT NULL,
        received INTEGER NOT NULL,  -- this and the next are runs, which are named by their time
        seen INTEGER NOT NULL,
        origin TEXT NOT NULL,
        scope TEXT NOT NULL,
        guid TEXT NOT NULL,
        link TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX copies_by_story ON copies (story);
    CREATE TABLE texts (copy TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE marks (mark TEXT PRIMARY KEY, story TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE feeds (
        name TEXT PRIMARY KEY,
        editions INTEGER NOT NULL,
        settled INTEGER NOT NULL  -- it is owed no copy that was last seen in this run or earlier
    );
    CREATE TABLE sent (
        feed TEXT NOT NULL,
        story TEXT NOT NULL,
        revision INTEGER NOT NULL,
        version TEXT NOT NULL,
        PRIMARY KEY (feed, story)
    ) WITHOUT ROWID
    """,
)


class _Row(NamedTuple):
    key: str
    story: str
    version: str
    revision: int
    date: str
    received: int
    seen: int
    origin: str
    scope: str
    guid: str
    link: str


class State(RunStore):
    format = _FORMAT

    def begin(self, feeds: Collection[str]) -> None:
        with self.transaction():
            previous = self.fact("run") or 0
            self.run: int = max(int(time.time()), previous + 1)
            self.token: str = self.fact("token") or secrets.token_hex(4)
            self.note(run=self.run, token=self.token)
            rows = [(name, previous) for name in feeds]
            self.db.executemany("INSERT OR IGNORE INTO feeds VALUES (?, 0, ?)", rows)
            self._settled = min(self.progress(name)[1] for name in feeds)
            self._forget()

    def take(self, documents: Iterable[Document]) -> None:
        """A correction may lie beside what it corrects: the later date or file counts."""
        told = defaultdict[str, list[tuple[Story, Marks, str]]](list)
        for document in documents:
            for story, marks in marks_of(document):
                told[marks.copy].append((story, marks, document.origin))
        with self.transaction():
            for versions in told.values():
                *earlier, latest = sorted(versions, key=lambda each: _date_of(each[0]))
                story_id = self._take(*latest)
                for _, marks, _ in earlier:
                    self._mark(marks, story_id)

    def copies(self) -> list[Copy]:
        """Those in the sources now, and those that a feed may still be owed."""
        query = "SELECT copies.*, json FROM texts JOIN copies ON key = copy WHERE seen > ?"
        with self.transaction():
            return [_copy(_Row(*x[:-1]), x[-1]) for x in self.db.execute(query, [self._settled])]

    def progress(self, feed: str) -> tuple[int, int]:
        """How many editions it has had, and up to which run it is settled."""
        query = "SELECT editions, settled FROM feeds WHERE name = ?"
        editions, settled = self.db.execute(query, [feed]).fetchone()
        return editions, settled

    def sent(self, feed: str, stories: Iterable[str]) -> dict[str, tuple[int, str]]:
        """The revision and the version that the feed has of each."""
        rows = self.db.execute(
            "SELECT story, revision, version FROM sent"
            " WHERE feed = ? AND story IN (SELECT value FROM json_each(?))",
            [feed, json.dumps(list(stories))],
        )
        return {story: (revision, version) for story, revision, version in rows}

    def record(self, feed: str, delivered: Collection[Copy], settled: int) -> None:
        with self.transaction():
            rows = [(feed, copy.id, copy.revision, copy.version) for copy in delivered]
            self.db.executemany("REPLACE INTO sent VALUES (?, ?, ?, ?)", rows)
            self.db.execute(
                "UPDATE feeds SET editions = editions + ?, settled = max(settled, ?)"
                " WHERE name = ?",
                [bool(rows), settled, feed],
            )

    def _take(self, story: Story, marks: Marks, origin: str) -> str:
        known = next(iter(self._rows("key", marks.copy)), None)
        story_id = known.story if known else self._story_of(marks)
        whence = origin, marks.scope, marks.guid, marks.link
        date, run = _date_of(story), self.run
        row = _Row(marks.copy, story_id, marks.version, 0, date, run, run, *whence)
        if known and known.version == marks.version:
            row = row._replace(revision=known.revision, received=known.received)
        elif known and "" < row.date < known.date and self._marked(marks.words) == row.story:
            return row.story  # an earlier version, back from a cache or left in a folder
        else:
            self._mark(marks, row.story)
            row = row._replace(revision=self._revision(row, known))
        self.db.execute(f"REPLACE INTO copies VALUES ({', '.join('?' * len(row))})", row)
        self.db.execute(
            "INSERT INTO texts VALUES (:key, :json)"
            " ON CONFLICT (copy) DO UPDATE SET json = :json WHERE json != :json",
            {"key": row.key, "json": json.dumps({x: getattr(story, x) for x in _STORY_FIELDS})},
        )
        return row.story

    def _mark(self, marks: Marks, story: str) -> None:
        rows = [(mark, story) for mark in (*marks.certain, *marks.likely)]
        self.db.executemany("REPLACE INTO marks VALUES (?, ?)", rows)

    def _story_of(self, marks: Marks) -> str:
        for story in filter(None, map(self._marked, marks.certain)):
            return story
        for story in filter(None, map(self._marked, marks.likely)):
            if not any(_are_told_apart(marks, other) for other in self._rows("story", story)):
                return story
        return digest("story", marks.copy)

    def _revision(self, row: _Row, known: _Row | None) -> int:
        """Another source's different words are no correction, unless its id and date say so."""
        others = self._rows("story", row.story)
        same = [other.revision for other in others if other.version == row.version]
        corrects = known or any(
            (other.origin == row.origin and other.seen < self.run)
            or (row.guid and other.guid == row.guid and "" < other.date < row.date)
            for other in others
        )
        if same and not known:
            return max(same)
        return max(other.revision for other in others) + 1 if corrects else 0

    def _marked(self, mark: str) -> str | None:
        row = self.db.execute("SELECT story FROM marks WHERE mark = ?", [mark]).fetchone()
        return row[0] if row else None

    def _rows(self, column: str, value: str) -> list[_Row]:
        rows = self.db.execute(f"SELECT * FROM copies WHERE {column} = ?", [value])
        return list(map(_Row._make, rows))

    def _forget(self) -> None:
        self.db.execute(
            "DELETE FROM texts WHERE (SELECT seen FROM copies WHERE key = copy) < ?",
            [max(self._settled, self.run - REMEMBERED)],
        )
        if self.run - (self.fact("swept") or 0) > DAY:
            self.db.execute("DELETE FROM copies WHERE seen < ?", [self.run - REMEMBERED])
            for table in ("marks", "sent"):
                self.db.execute(
                    f"DELETE FROM {table} WHERE story NOT IN (SELECT story FROM copies)"
                )
            self.note(swept=self.run)


def _date_of(story: Story) -> str:
    return story.updated or story.published


def _are_told_apart(marks: Marks, other: _Row) -> bool:
    ours, theirs = (marks.guid, other.guid) if marks.guid else (marks.link, other.link)
    return marks.scope == other.scope and bool(ours and theirs) and ours != theirs


def _copy(row: _Row, text: str) -> Copy:
    told = json.loads(text)
    return Copy(
        **told | {"categories": tuple(told["categories"])},
        key=row.key,
        id=row.story,
        version=row.version,
        revision=row.revision,
        date=row.date or stamp(datetime.fromtimestamp(row.received, UTC)),
        seen=row.seen,
        origin=row.origin,
    )
