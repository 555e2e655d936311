"""What MakeFeed remembers between runs: the stories, and which of them each feed has had.

A story has a copy for each source that tells it. A copy that leaves its source is kept until
every feed has had its turn at it, so a failed delivery loses nothing.
"""

import json
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

from webstudy.feeds.story import Attachment, Copy, Story, stamp
from webstudy.runs.store import RunStore, StoreFormat, disk_errors

DAY = 24 * 60 * 60
REMEMBERED = 400 * DAY

_STORY_FIELDS = [field.name for field in fields(Story)]
_FORMAT = StoreFormat(
    file_name="makefeed.sqlite",
    application_id=0x57534D46,  # "WSMF"
    schema="""
    CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE copies (
        key TEXT PRIMARY KEY,
        story TEXT NOT NULL,
        version TEXT NOT NULL,
        revision INTEGER NOT NULL,
        earlier TEXT NOT NULL,
        date TEXT NOT NULL,
        written REAL NOT NULL,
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
    migrations=(
        """
        ALTER TABLE copies ADD COLUMN status TEXT NOT NULL DEFAULT '';
        ALTER TABLE feeds ADD COLUMN in_transit TEXT NOT NULL DEFAULT '';
        CREATE TABLE answers (source TEXT PRIMARY KEY, sealed BLOB NOT NULL);  -- see polling.py
        ALTER TABLE sent ADD COLUMN is_withdrawn INTEGER NOT NULL DEFAULT 0
        """,
    ),
)


class Row(NamedTuple):
    """A row of the table `copies`: one source's copy of a story, without its text."""

    key: str
    story: str
    version: str
    revision: int
    earlier: str
    date: str
    written: float
    received: int
    seen: int
    origin: str
    scope: str
    guid: str
    link: str
    status: str = ""
    """That of a kill, which has taken the place of the copy."""


Had = tuple[int, str]
"""The revision and the version of a story that a feed has had."""


class State(RunStore):
    """The store that lasts from run to run, so that each feed gets only what is new to it.

    A run is named by the time at which it began. A feed is settled up to a run if it is owed no
    copy that was last seen in that run or earlier.
    """

    format = _FORMAT

    @classmethod
    @contextmanager
    def to_throw_away(cls, folder: Path) -> Iterator[Self]:
        """Opens a temporary copy of the state in a folder, or an empty one if there is none."""
        with TemporaryDirectory() as scratch, cls.open(Path(scratch), write=True) as state:
            if (folder / cls.format.file_name).exists():
                with cls.open(folder, write=False) as real, disk_errors(Path(scratch)):
                    real.db.backup(state.db)
            yield state

    def begin(self, feeds: Collection[str]) -> None:
        """Starts a run, registers any new feeds, and forgets what is no longer needed."""
        with self.transaction():
            previous = self.fact("run") or 0
            self.run: int = max(int(time.time()), previous + 1)
            self.token: str = self.fact("token") or secrets.token_hex(4)
            self.note(run=self.run, token=self.token)
            rows = [(name, previous) for name in feeds]
            self.db.executemany("INSERT OR IGNORE INTO feeds VALUES (?, 0, ?, '')", rows)
            self._settled = min(self.progress(name)[1] for name in feeds)
            self._forget()

    def copies(self) -> list[Copy]:
        """Returns the kills, and the copies that are in the sources now or may still be owed."""
        query = """
            SELECT copies.*, json FROM texts JOIN copies ON key = copy
            WHERE seen > ? OR status != ''
        """
        with self.transaction():
            return [_copy(Row(*x[:-1]), x[-1]) for x in self.db.execute(query, [self._settled])]

    def bare_copies(self, story: str) -> list[Copy]:
        """Returns the copies of a story whose text is no longer kept."""
        nothing = '{"headline": "", "body": "", "categories": []}'
        return [_copy(row, nothing) for row in self.rows("story", story)]

    def progress(self, feed: str) -> tuple[int, int]:
        """Returns how many editions a feed has had, and up to which run it is settled."""
        query = "SELECT editions, settled FROM feeds WHERE name = ?"
        editions, settled = self.db.execute(query, [feed]).fetchone()
        return editions, settled

    def sent(self, feed: str, stories: Iterable[str]) -> dict[str, Had]:
        """Returns what a feed has had of each story, unless that has since been withdrawn."""
        rows = self.db.execute(
            "SELECT story, revision, version FROM sent"
            " WHERE feed = ? AND NOT is_withdrawn AND story IN (SELECT value FROM json_each(?))",
            [feed, json.dumps(list(stories))],
        )
        return {story: (revision, version) for story, revision, version in rows}

    def in_transit(self, feed: str) -> set[str]:
        """Returns the stories that a feed may have had, in a delivery whose end is not known."""
        (ids,) = self.db.execute("SELECT in_transit FROM feeds WHERE name = ?", [feed]).fetchone()
        return set(ids.split())

    def note_in_transit(self, feed: str, stories: Iterable[str]) -> None:
        with self.transaction():
            self._set_in_transit(feed, stories)

    def _set_in_transit(self, feed: str, stories: Iterable[str]) -> None:
        query = "UPDATE feeds SET in_transit = ? WHERE name = ?"
        self.db.execute(query, [" ".join(stories), feed])

    def record(self, feed: str, delivered: Collection[Copy], settled: int) -> None:
        """Notes that a feed has had these copies, and is settled up to the given run."""
        with self.transaction():
            rows = [
                (feed, copy.id, copy.revision, copy.version, copy.is_withdrawn)
                for copy in delivered
            ]
            self.db.executemany("REPLACE INTO sent VALUES (?, ?, ?, ?, ?)", rows)
            self.db.execute(
                "UPDATE feeds SET editions = editions + ?, settled = max(settled, ?)"
                " WHERE name = ?",
                [bool(rows), settled, feed],
            )
            self._set_in_transit(feed, self.in_transit(feed) - {copy.id for copy in delivered})

    def row(self, key: str) -> Row | None:
        return next(iter(self.rows("key", key)), None)

    def move(self, key: str, new_key: str) -> None:
        """Gives a copy another key, which frees its own."""
        self.db.execute("UPDATE OR REPLACE copies SET key = ? WHERE key = ?", [new_key, key])
        self.db.execute("UPDATE OR REPLACE texts SET copy = ? WHERE copy = ?", [new_key, key])

    def rows(self, column: Literal["key", "story"], value: str) -> list[Row]:
        """Returns the copy that has a key, or all copies of a story."""
        rows = self.db.execute(f"SELECT * FROM copies WHERE {column} = ?", [value])
        return list(map(Row._make, rows))

    def told(self, key: str) -> Story | None:
        """Returns the story as a copy tells it, unless its text is no longer kept."""
        row = self.db.execute("SELECT json FROM texts WHERE copy = ?", [key]).fetchone()
        return Story(**_fields_in(row[0])) if row else None

    def put(self, row: Row, story: Story) -> None:
        self.db.execute(f"REPLACE INTO copies VALUES ({', '.join('?' * len(row))})", row)
        self.db.execute(
            "INSERT INTO texts VALUES (:key, :json)"
            " ON CONFLICT (copy) DO UPDATE SET json = :json WHERE json != :json",
            {"key": row.key, "json": json.dumps({x: getattr(story, x) for x in _STORY_FIELDS})},
        )

    def forget_texts(self, story: str) -> None:
        with self.transaction():
            query = "DELETE FROM texts WHERE copy IN (SELECT key FROM copies WHERE story = ?)"
            self.db.execute(query, [story])

    def mark(self, marks: Iterable[str], story: str) -> None:
        """Notes that these marks belong to the story with this id."""
        self.db.executemany("REPLACE INTO marks VALUES (?, ?)", [(x, story) for x in marks])

    def marked(self, mark: str) -> str | None:
        """Returns the id of the story that a mark belongs to, if any."""
        row = self.db.execute("SELECT story FROM marks WHERE mark = ?", [mark]).fetchone()
        return row[0] if row else None

    def _forget(self) -> None:
        self.db.execute(
            "DELETE FROM texts WHERE"
            " (SELECT seen < iif(status = '', ?, ?) FROM copies WHERE key = copy)",
            [max(self._settled, self.run - REMEMBERED), self.run - REMEMBERED],
        )
        if self.run - (self.fact("swept") or 0) > DAY:
            self.db.execute("DELETE FROM copies WHERE seen < ?", [self.run - REMEMBERED])
            for table in ("marks", "sent"):
                self.db.execute(
                    f"DELETE FROM {table} WHERE story NOT IN (SELECT story FROM copies)"
                )
            self.note(swept=self.run)


def _fields_in(text: str) -> dict[str, Any]:
    told: dict[str, Any] = json.loads(text)
    attachments = tuple(Attachment(*each) for each in told.get("attachments", ()))
    return told | {"categories": tuple(told["categories"]), "attachments": attachments}


def _copy(row: Row, text: str) -> Copy:
    return Copy(
        **_fields_in(text),
        key=row.key,
        id=row.story,
        version=row.version,
        revision=row.revision,
        earlier=frozenset(row.earlier.split()),
        date=row.date or stamp(datetime.fromtimestamp(row.received, UTC)),
        seen=row.seen,
        origin=row.origin,
    )
