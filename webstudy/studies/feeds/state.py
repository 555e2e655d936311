"""What MakeFeed remembers between runs: the stories, and which of them each feed was sent.

A story has a copy for each source that carries it (`desk` explains the terms). A copy that leaves
its source keeps its text until every feed has had its turn at it, so a failed delivery loses
nothing. After that only its metadata is kept, by which a kill or an editor can still name it.

copies     One row for each copy or kill. `gist` is its metadata once its text is gone.
texts      The whole story of a copy, as JSON.
marks      Which story each fingerprint belongs to.
feeds      For each feed, how many editions it has had, and up to which run it has caught up.
sent       The version of each story that each feed was last sent.
answers    The last response of each source on the web, encrypted.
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
from webstudy.studies.feeds.story import Attachment, Story, StoryCopy, has_zone, iso_timestamp

DAY = 24 * 60 * 60
RETENTION = 400 * DAY

_STORY_FIELDS = [field.name for field in fields(Story)]
_METADATA_FIELDS = (
    *("headline", "guid", "link", "supplier", "language", "published", "updated"),
    *("serial", "embargo", "expires", "vague_dates"),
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


class CopyRow(NamedTuple):
    """A row of the table `copies`: one source's copy of a story, without its text."""

    key: str
    story: str
    """The story's id, which all its copies share."""
    version: str
    revision: int
    earlier: str
    """The versions that it replaces, separated by spaces."""
    date: str
    written: float
    """When its file was written."""
    received: int
    """The run in which this version arrived."""
    seen: int
    """The last run in which it was in its source."""
    origin: str
    scope: str
    guid: str
    link: str
    status: str = ""
    """`CANCELED` or `WITHHELD` if a kill has taken the place of the copy."""
    gist: str = "{}"
    """The copy's metadata as JSON, once its text is no longer kept."""

    @property
    def is_a_kill(self) -> bool:
        return bool(self.status)

    @property
    def is_an_early_kill(self) -> bool:
        """True for a kill whose story has not arrived yet."""
        return self.is_a_kill and not self.earlier


SentVersion = tuple[int, str]
"""The revision and the version of a story that a feed was sent."""


class FeedState(RunStore):
    """The store that lasts from run to run, so that each feed gets only what is new to it.

    A run is identified by the Unix time at which it began. A feed has *caught up to* a run (the
    column `settled`) if it is owed no copy that was last seen in that run or earlier.
    """

    format = _FORMAT

    @classmethod
    @contextmanager
    def temporary_copy(cls, folder: Path) -> Iterator[Self]:
        """Opens a temporary copy of the state in a folder, or an empty one if there is none."""
        with TemporaryDirectory() as scratch, cls.open(Path(scratch), write=True) as state:
            if (folder / cls.format.file_name).exists():
                with cls.open(folder, write=False) as real, disk_errors(Path(scratch)):
                    real.db.backup(state.db)
            yield state

    def begin_run(self, feeds: Collection[str]) -> None:
        """Starts a run, registers any new feeds, and forgets what is no longer needed."""
        with self.transaction():
            previous = self.fact("run") or 0
            self.run: int = max(int(time.time()), previous + 1)
            self.token: str = self.fact("token") or secrets.token_hex(4)
            """Random, and made once for a state. It names `.part` files and salts the cache."""
            self.note(run=self.run, token=self.token)
            rows = [(name, previous) for name in feeds]
            self.db.executemany("INSERT OR IGNORE INTO feeds VALUES (?, 0, ?, '')", rows)
            self._caught_up_to = min(self.feed_progress(name)[1] for name in feeds)
            self._prune()

    def current_copies(self) -> list[StoryCopy]:
        """Returns the kills, and the copies that are in the sources now or may still be owed."""
        query = """
            SELECT copies.*, json FROM texts JOIN copies ON key = copy
            WHERE seen > ? OR status != ''
        """
        with self.transaction():
            rows = self.db.execute(query, [self._caught_up_to])
            return [_copy(CopyRow(*columns), text) for *columns, text in rows]

    def removed_duplicates(self) -> list[StoryCopy]:
        """Returns, without text, the copies that have left a source while another has the story."""
        query = """
            SELECT * FROM copies AS gone WHERE seen <= :settled AND status = ''
            AND story IN (SELECT story FROM copies WHERE seen > :settled OR status != '')
            AND scope NOT IN (SELECT scope FROM copies WHERE story = gone.story AND seen > :settled)
        """
        rows = self.db.execute(query, {"settled": self._caught_up_to})
        return [self.copy_without_text(CopyRow(*row)) for row in rows]

    def names_of_removed_copies(self) -> Iterator[tuple[str, ...]]:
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

    def copy_without_text(self, row: CopyRow) -> StoryCopy:
        """Returns a copy with only its metadata, whether or not its text is still kept."""
        return _copy(row, _metadata_json(self._story_json(row.key) or row.gist))

    def early_kills(self) -> list[CopyRow]:
        """Returns the kills whose stories have not come yet."""
        rows = self.db.execute("SELECT * FROM copies WHERE status != '' AND earlier = ''")
        return list(map(CopyRow._make, rows))

    def feed_progress(self, feed: str) -> tuple[int, int]:
        """Returns how many editions a feed has had, and the run up to which it has caught up."""
        query = "SELECT editions, settled FROM feeds WHERE name = ?"
        editions, caught_up_to = self.db.execute(query, [feed]).fetchone()
        return editions, caught_up_to

    def sent_versions(self, feed: str, stories: Iterable[str]) -> dict[str, SentVersion]:
        """Returns what a feed was last sent of each story, unless that was a withdrawal."""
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
        """Returns the stories of deliveries that were cut off, which the customer may have."""
        (ids,) = self.db.execute("SELECT in_transit FROM feeds WHERE name = ?", [feed]).fetchone()
        return set(ids.split())

    def set_in_transit(self, feed: str, stories: Iterable[str]) -> None:
        """Records, before a delivery begins, the stories that the customer may then have."""
        with self.transaction():
            self._write_in_transit(feed, stories)

    def _write_in_transit(self, feed: str, stories: Iterable[str]) -> None:
        query = "UPDATE feeds SET in_transit = ? WHERE name = ?"
        self.db.execute(query, [" ".join(stories), feed])

    def record_delivery(
        self, feed: str, delivered: Collection[StoryCopy], caught_up_to: int
    ) -> None:
        """Records that a feed was sent these copies, and has caught up to the given run."""
        with self.transaction():
            rows = [
                (feed, copy.id, copy.revision, copy.version, copy.is_withdrawn)
                for copy in delivered
            ]
            self.db.executemany("REPLACE INTO sent VALUES (?, ?, ?, ?, ?)", rows)
            self.db.execute(
                "UPDATE feeds SET editions = editions + ?, settled = max(settled, ?)"
                " WHERE name = ?",
                [bool(rows), caught_up_to, feed],
            )
            self._write_in_transit(feed, self.in_transit(feed) - {copy.id for copy in delivered})

    def row(self, key: str) -> CopyRow | None:
        """Returns the copy or the kill that has a key, if any."""
        return next(iter(self.rows("key", key)), None)

    def move(self, key: str, new_key: str) -> None:
        """Gives a copy another key, which frees its own."""
        self.db.execute("UPDATE OR REPLACE copies SET key = ? WHERE key = ?", [new_key, key])
        self.db.execute("UPDATE OR REPLACE texts SET copy = ? WHERE copy = ?", [new_key, key])

    def rows(self, column: Literal["key", "story", "guid"], value: str) -> list[CopyRow]:
        """Returns the copies and kills that have a key, a story's id, or the digest of a guid."""
        rows = self.db.execute(f"SELECT * FROM copies WHERE {column} = ?", [value])
        return list(map(CopyRow._make, rows))

    def full_story(self, key: str) -> Story | None:
        """Returns the story of a copy, or None if its text is no longer kept."""
        text = self._story_json(key)
        return Story(**_story_fields(text)) if text else None

    def stored_story(self, row: CopyRow) -> Story:
        """Returns as much of a copy's story as is kept: all of it, or else its metadata."""
        return Story(**_story_fields(self._story_json(row.key) or row.gist))

    def terms_of(self, row: CopyRow) -> tuple[str | None, str]:
        """Returns a copy's usage terms (None if an earlier release lost them) and its embargo."""
        stored = json.loads(self._story_json(row.key) or row.gist)
        return stored.get("usage_terms"), stored.get("embargo", "")

    def _story_json(self, key: str) -> str:
        row = self.db.execute("SELECT json FROM texts WHERE copy = ?", [key]).fetchone()
        return row[0] if row else ""

    def put(self, row: CopyRow, story: Story) -> None:
        """Stores a copy with its text, in place of any that has the same key."""
        self.db.execute(f"REPLACE INTO copies VALUES ({', '.join('?' * len(row))})", row)
        self.db.execute(
            "INSERT INTO texts VALUES (:key, :json)"
            " ON CONFLICT (copy) DO UPDATE SET json = :json WHERE json != :json",
            {"key": row.key, "json": json.dumps({x: getattr(story, x) for x in _STORY_FIELDS})},
        )

    def forget_texts(self, story: str) -> None:
        """Drops the texts of a story's copies, so that no feed is sent it later."""
        with self.transaction():
            self._drop_texts("story = ?", [story])

    def _drop_texts(self, condition: str, values: Sequence[object]) -> None:
        # CROSS makes SQLite begin with the texts, which are far fewer than the copies.
        query = f"SELECT key, json FROM texts CROSS JOIN copies ON key = copy WHERE {condition}"
        updates = [(_metadata_json(text), key) for key, text in self.db.execute(query, values)]
        self.db.executemany("UPDATE copies SET gist = ? WHERE key = ?", updates)
        self.db.executemany("DELETE FROM texts WHERE copy = ?", [[key] for _, key in updates])

    def add_fingerprints(self, fingerprints: Iterable[str], story: str) -> None:
        """Records that these fingerprints belong to the story with this id."""
        self.db.executemany("REPLACE INTO marks VALUES (?, ?)", [(x, story) for x in fingerprints])

    def story_with_fingerprint(self, fingerprint: str) -> str | None:
        """Returns the id of the story that a fingerprint belongs to, if any."""
        row = self.db.execute("SELECT story FROM marks WHERE mark = ?", [fingerprint]).fetchone()
        return row[0] if row else None

    def cached_response(self, source: str) -> bytes | None:
        """Returns the last response of a source on the web, as `readers.polling` stored it."""
        with self.transaction():
            query = "SELECT sealed FROM answers WHERE source = ?"
            row = self.db.execute(query, [source]).fetchone()
        return row[0] if row else None

    def cache_response(self, source: str, encrypted: bytes | None) -> None:
        """Replaces the cached response of a source. None only removes it."""
        with self.transaction():
            self.db.execute("DELETE FROM answers WHERE source = ?", [source])
            if encrypted is not None:
                self.db.execute("INSERT INTO answers VALUES (?, ?)", [source, encrypted])

    def drop_cached_responses(self, keep: list[str]) -> None:
        """Removes the cached responses of all sources but those named."""
        query = "DELETE FROM answers WHERE source NOT IN (SELECT value FROM json_each(?))"
        with self.transaction():
            self.db.execute(query, [json.dumps(keep)])

    def _prune(self) -> None:
        """Drops the texts that no feed is owed, and once a day all that is past `RETENTION`."""
        oldest = self.run - RETENTION
        # A kill keeps its text to the end, as it is owed to a feed however long that is away.
        self._drop_texts("seen < iif(status = '', ?, ?)", [max(self._caught_up_to, oldest), oldest])
        if self.run - (self.fact("swept") or 0) > DAY:
            self.db.execute("DELETE FROM copies WHERE seen < ?", [oldest])
            for table in ("marks", "sent"):
                self.db.execute(
                    f"DELETE FROM {table} WHERE story NOT IN (SELECT story FROM copies)"
                )
            self.note(swept=self.run)


def _metadata_json(text: str) -> str:
    stored = json.loads(text)
    metadata = {name: stored[name] for name in _METADATA_FIELDS if stored.get(name)}
    if "usage_terms" in stored:  # even if empty, as their absence means that they are not known
        metadata["usage_terms"] = stored["usage_terms"]
    return json.dumps(metadata)


def _story_fields(text: str) -> dict[str, Any]:
    stored: dict[str, Any] = {"headline": "", "body": ""} | json.loads(text)
    attachments = tuple(Attachment(*each) for each in stored.get("attachments", ()))
    return stored | {"categories": tuple(stored.get("categories", ())), "attachments": attachments}


def _copy(row: CopyRow, text: str) -> StoryCopy:
    stored = _story_fields(text)
    date = stored.get("vague_dates", {}).get(row.date, row.date)
    received = iso_timestamp(datetime.fromtimestamp(row.received, UTC))
    return StoryCopy(
        **stored,
        key=row.key,
        id=row.story,
        version=row.version,
        revision=row.revision,
        earlier=frozenset(row.earlier.split()),
        date=date,
        timestamp=date if has_zone(date) else received,
        seen=row.seen,
        origin=row.origin,
    )
