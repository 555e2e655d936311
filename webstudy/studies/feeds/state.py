"""What MakeFeed remembers between runs: the stories, and which of them each feed has had.

A story has a copy for each source that tells it. A copy that leaves its source is kept until
every feed has had its turn at it, so a failed delivery loses nothing. After that only its gist is
kept, by which a kill or an editor can still name it.
"""

import json
import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

from webstudy.runs.store import RunStore, StoreFormat, disk_errors
from webstudy.studies.feeds.story import Attachment, Copy, Story, stamp

DAY = 24 * 60 * 60
REMEMBERED = 400 * DAY

_STORY_FIELDS = [field.name for field in fields(Story)]
_GIST = (
    *("headline", "guid", "link", "supplier", "language", "published", "updated"),
    *("serial", "embargo", "expires"),
)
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
        ALTER TABLE copies ADD COLUMN gist TEXT NOT NULL DEFAULT '{}';
        CREATE INDEX copies_by_guid ON copies (guid);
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
    gist: str = "{}"
    """What is left of the copy once its text is forgotten, as JSON."""

    @property
    def is_an_early_kill(self) -> bool:
        """Says whether this is a kill whose story has not come yet."""
        return bool(self.status) and not self.earlier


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

    def departed_twins(self) -> list[Copy]:
        """Returns the gists of copies that have left their sources while another has the story."""
        query = """
            SELECT * FROM copies AS gone WHERE seen <= :settled AND status = ''
            AND story IN (SELECT story FROM copies WHERE seen > :settled OR status != '')
            AND scope NOT IN (SELECT scope FROM copies WHERE story = gone.story AND seen > :settled)
        """
        rows = self.db.execute(query, {"settled": self._settled})
        return [self.bare(Row(*row)) for row in rows]

    def names_of_the_departed(self) -> Iterator[tuple[str, ...]]:
        """Yields the story, origin, id, link and headline of each copy that has left its source.

        The last to leave comes first.
        """
        names = (
            f"ifnull(json_extract(ifnull(json, gist), '$.{name}'), '')"
            for name in ("guid", "link", "headline")
        )
        query = f"""
            SELECT story, origin, {", ".join(names)} FROM copies LEFT JOIN texts ON key = copy
            WHERE seen < ? ORDER BY seen DESC
        """
        yield from self.db.execute(query, [self.run])

    def bare(self, row: Row) -> Copy:
        """Returns a copy with nothing but its gist, whether or not its text is still kept."""
        return _copy(row, _gist_of(self._text(row.key) or row.gist))

    def early_kills(self) -> list[Row]:
        """Returns the kills whose stories have not come yet."""
        rows = self.db.execute("SELECT * FROM copies WHERE status != '' AND earlier = ''")
        return list(map(Row._make, rows))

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

    def count_feeds_with(self, stories: Iterable[str]) -> int:
        """Counts the feeds that have had any of these stories, and no kill of it."""
        query = """
            SELECT count(DISTINCT feed) FROM sent WHERE feed IN (SELECT name FROM feeds)
            AND story IN (SELECT value FROM json_each(?)) AND NOT is_withdrawn
        """
        return int(self.db.execute(query, [json.dumps(list(stories))]).fetchone()[0])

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

    def rows(self, column: Literal["key", "story", "guid"], value: str) -> list[Row]:
        """Returns the copy that has a key, or all copies of a story or with a source's own id."""
        rows = self.db.execute(f"SELECT * FROM copies WHERE {column} = ?", [value])
        return list(map(Row._make, rows))

    def told(self, key: str) -> Story | None:
        """Returns the story as a copy tells it, unless its text is no longer kept."""
        text = self._text(key)
        return Story(**_fields_in(text)) if text else None

    def gist(self, row: Row) -> Story:
        """Returns as much of a copy's story as is kept, which is at least its gist."""
        return Story(**_fields_in(self._text(row.key) or row.gist))

    def _text(self, key: str) -> str:
        row = self.db.execute("SELECT json FROM texts WHERE copy = ?", [key]).fetchone()
        return row[0] if row else ""

    def put(self, row: Row, story: Story) -> None:
        self.db.execute(f"REPLACE INTO copies VALUES ({', '.join('?' * len(row))})", row)
        self.db.execute(
            "INSERT INTO texts VALUES (:key, :json)"
            " ON CONFLICT (copy) DO UPDATE SET json = :json WHERE json != :json",
            {"key": row.key, "json": json.dumps({x: getattr(story, x) for x in _STORY_FIELDS})},
        )

    def forget_texts(self, story: str) -> None:
        with self.transaction():
            self._keep_only_gists("story = ?", [story])

    def _keep_only_gists(self, condition: str, values: Sequence[object]) -> None:
        # CROSS makes SQLite begin with the texts, which are far fewer than the copies.
        query = f"SELECT key, json FROM texts CROSS JOIN copies ON key = copy WHERE {condition}"
        gists = [(_gist_of(text), key) for key, text in self.db.execute(query, values)]
        self.db.executemany("UPDATE copies SET gist = ? WHERE key = ?", gists)
        self.db.executemany("DELETE FROM texts WHERE copy = ?", [[key] for _, key in gists])

    def mark(self, marks: Iterable[str], story: str) -> None:
        """Notes that these marks belong to the story with this id."""
        self.db.executemany("REPLACE INTO marks VALUES (?, ?)", [(x, story) for x in marks])

    def marked(self, mark: str) -> str | None:
        """Returns the id of the story that a mark belongs to, if any."""
        row = self.db.execute("SELECT story FROM marks WHERE mark = ?", [mark]).fetchone()
        return row[0] if row else None

    def _forget(self) -> None:
        self._keep_only_gists(
            "seen < iif(status = '', ?, ?)",
            [max(self._settled, self.run - REMEMBERED), self.run - REMEMBERED],
        )
        if self.run - (self.fact("swept") or 0) > DAY:
            self.db.execute("DELETE FROM copies WHERE seen < ?", [self.run - REMEMBERED])
            for table in ("marks", "sent"):
                self.db.execute(
                    f"DELETE FROM {table} WHERE story NOT IN (SELECT story FROM copies)"
                )
            self.note(swept=self.run)


def _gist_of(text: str) -> str:
    told = json.loads(text)
    return json.dumps({name: told[name] for name in _GIST if told.get(name)})


def _fields_in(text: str) -> dict[str, Any]:
    told: dict[str, Any] = {"headline": "", "body": ""} | json.loads(text)
    attachments = tuple(Attachment(*each) for each in told.get("attachments", ()))
    return told | {"categories": tuple(told.get("categories", ())), "attachments": attachments}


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
