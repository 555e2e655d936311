"""What MakeFeed remembers between runs: the stories, and which of them each feed was sent.

A story has a copy for each source that carries it (`desk` explains the terms). A copy that leaves
its source keeps its text until every feed has had its turn at it, so a failed delivery loses
nothing. After that only its metadata is kept, by which a kill or an editor can still name it,
and hashes of its words, which tell a correction from another story under the same id.

copies     One row for each copy or kill. `gist` is its metadata once its text is gone.
texts      The whole story of a copy, as JSON.
marks      The stories that have had each fingerprint.
aliases    The former id of each story that turned out to be the same as another, and the other's.
feeds      For each feed, how many editions it has had, and up to which run it has caught up.
sent       The version of each story that each feed was last sent, under the id that it had then.
answers    The last response of each source on the web, encrypted.
"""

import json
import re
import secrets
import time
from collections import defaultdict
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
    *("series", "serial", "embargo", "expires", "vague_dates"),
)
_TO_VERSION_3 = """
    ALTER TABLE copies ADD COLUMN name TEXT NOT NULL DEFAULT '';
    ALTER TABLE copies ADD COLUMN series TEXT NOT NULL DEFAULT '';
    UPDATE copies SET name = key;
    CREATE TABLE aliases (alias TEXT PRIMARY KEY, story TEXT NOT NULL) WITHOUT ROWID;
    ALTER TABLE marks RENAME TO old_marks;
    CREATE TABLE marks (mark TEXT, story TEXT, PRIMARY KEY (mark, story)) WITHOUT ROWID;
    INSERT INTO marks SELECT * FROM old_marks;
    DROP TABLE old_marks;

    -- A withholding that another source had released used to stay.
    DELETE FROM copies AS kill WHERE status = 'withheld' AND EXISTS (
        SELECT * FROM copies WHERE story = kill.story AND status = ''
        AND revision > kill.revision AND instr(earlier, kill.version)
    );

    -- Each of NTB's versions was a story. They join their series, and get the kills that missed.
    CREATE TEMP TABLE ntb AS
    SELECT *, CAST(substr(id, length(stem) + 1) AS INTEGER) AS number FROM (
        SELECT key AS copy, id, rtrim(id, '0123456789') AS stem FROM (
            SELECT key, json_extract(ifnull(json, gist), '$.guid') AS id,
                json_extract(ifnull(json, gist), '$.supplier') AS supplier
            FROM copies LEFT JOIN texts ON key = copy
        ) WHERE id GLOB 'NTB*' OR supplier = 'NTB'
    ) WHERE stem GLOB '?*_' AND length(id) - length(stem) BETWEEN 1 AND 3;
    CREATE INDEX temp.ntb_by_copy ON ntb (copy);
    UPDATE copies SET series = (SELECT substr(stem, 1, length(stem) - 1) FROM ntb WHERE copy = key)
    WHERE key IN (SELECT copy FROM ntb);
    CREATE INDEX copies_by_series ON copies (series);
    CREATE TEMP TABLE missed AS
    SELECT kill.key AS kill, old.key AS old FROM copies AS kill
    JOIN ntb AS of_kill ON of_kill.copy = kill.key
    JOIN copies AS old ON old.series = kill.series AND old.scope = kill.scope AND old.status = ''
    JOIN ntb AS of_old ON of_old.copy = old.key
    WHERE kill.status != '' AND of_old.number < of_kill.number;
    INSERT INTO texts SELECT kill || old, json FROM missed JOIN texts ON copy = kill;
    INSERT INTO copies SELECT kill.key || old.key, old.story, kill.version, old.revision + 1,
        trim(old.earlier || ' ' || old.version), kill.date, kill.written, kill.received, kill.seen,
        kill.origin, old.scope, old.guid, old.link, kill.status, kill.gist, old.name, old.series
    FROM missed JOIN copies AS kill ON kill.key = missed.kill
    JOIN copies AS old ON old.key = missed.old;
    DROP TABLE ntb;
    DROP TABLE missed;

    -- The editors' entries that have withdrawn a story keep to it.
    INSERT INTO facts SELECT 'withdrawals', (
        SELECT json_group_object(entry.key, json(entry.value)) FROM json_each(orders.json) AS entry
        WHERE EXISTS (
            SELECT * FROM json_each(entry.value) AS named, json_each(withdrawn.json) AS dead
            WHERE named.value = dead.value
        )
    ) FROM facts AS orders, facts AS withdrawn
    WHERE orders.key = 'orders' AND withdrawn.key = 'withdrawn';

    -- Local times were taken for UTC, and nothing tells which they are.
    UPDATE texts SET json = json_set(json, '$.vague_dates', json((
        SELECT json_group_object(value, rtrim(value, 'Z')) FROM json_each(texts.json)
        WHERE key IN ('published', 'updated') AND value != ''
    )));
    UPDATE copies SET gist = json_set(gist, '$.vague_dates', json((
        SELECT json_group_object(value, rtrim(value, 'Z')) FROM json_each(copies.gist) AS field
        WHERE field.key IN ('published', 'updated') AND value != ''
    )));

    DELETE FROM texts WHERE copy NOT IN (SELECT key FROM copies);
    CREATE INDEX copies_by_name ON copies (name);
    CREATE INDEX copies_by_version ON copies (version)
"""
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
        _TO_VERSION_3,
    ),
)


class CopyRow(NamedTuple):
    """A row of the table `copies`: one source's copy or kill of a story, without its text."""

    key: str
    story: str
    """The story's id, which all its copies share."""
    version: str
    revision: int
    earlier: str
    """The versions that it replaces or kills, separated by spaces."""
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
    """`CANCELED` or `WITHHELD` for a kill."""
    gist: str = "{}"
    """The copy's metadata as JSON, once its text is no longer kept."""
    name: str = ""
    """See `Fingerprints.name`. Copies of several stories have it if the source reuses it."""
    series: str = ""
    """See `Fingerprints.series`."""

    @property
    def versions(self) -> list[str]:
        """The versions of the story that it has met. A kill's own words are not one."""
        return self.earlier.split() if self.is_a_kill else [*self.earlier.split(), self.version]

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
        return _copy(row, json.dumps(_metadata(self._story_json(row.key) or row.gist)))

    def kills(self) -> list[CopyRow]:
        """Returns all kills that are in force."""
        query = "SELECT copies.* FROM texts CROSS JOIN copies ON key = copy WHERE status != ''"
        return list(map(CopyRow._make, self.db.execute(query)))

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
            AND ifnull((SELECT story FROM aliases WHERE alias = sent.story), story)
                IN (SELECT value FROM json_each(?))
            AND NOT is_withdrawn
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

    def rows(
        self, column: Literal["story", "guid", "series", "version"], value: str
    ) -> list[CopyRow]:
        """Returns the copies and kills that have a value in one of the indexed columns."""
        rows = self.db.execute(f"SELECT * FROM copies WHERE {column} = ?", [value])
        return list(map(CopyRow._make, rows))

    def rows_with_id(self, name: str, guid: str, series: str) -> list[CopyRow]:
        """Returns the copies and kills that have any of these. An empty one matches nothing."""
        query = "SELECT * FROM copies WHERE name = ? OR guid = ? OR series = ?"
        return list(
            map(CopyRow._make, self.db.execute(query, [name, guid or None, series or None]))
        )

    def next_revision(self, story: str) -> int:
        """Returns a revision above any that a story has had."""
        return max((row.revision for row in self.rows("story", story)), default=0) + 1

    def raise_revisions(self, story: str, above: int) -> None:
        """Puts all of a story's copies above a revision that a notice has used, in their order."""
        story = self.present_id(story)
        step = above + 1 - min(row.revision for row in self.rows("story", story))
        if step > 0:
            with self.transaction():
                query = "UPDATE copies SET revision = revision + ? WHERE story = ?"
                self.db.execute(query, [step, story])

    def merge(self, alias: str, story: str) -> None:
        """Makes two stories one. The id `alias` stays valid for the feeds that were sent it."""
        for table in ("copies", "aliases"):
            self.db.execute(f"UPDATE {table} SET story = ? WHERE story = ?", [story, alias])
        self.db.execute("REPLACE INTO aliases VALUES (?, ?)", [alias, story])

    def present_id(self, story: str) -> str:
        """Returns the id of the story that this one was merged into, or else its own."""
        row = self.db.execute("SELECT story FROM aliases WHERE alias = ?", [story]).fetchone()
        return row[0] if row else story

    def aliases(self) -> dict[str, list[str]]:
        """Returns the former ids of each story that has any."""
        query = "SELECT story, group_concat(alias, ' ') FROM aliases GROUP BY story"
        return {story: aliases.split() for story, aliases in self.db.execute(query)}

    def word_hashes(self, row: CopyRow) -> set[str]:
        """Returns `Story.word_hashes` of a copy, which outlast its text."""
        if self._story_json(row.key):
            return self.stored_story(row).word_hashes
        return set(re.findall("....", json.loads(row.gist).get("words", "")))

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

    def put_row(self, row: CopyRow) -> None:
        """Stores a row in place of any that has the same key, and leaves its text as it is."""
        self.db.execute(f"REPLACE INTO copies VALUES ({', '.join('?' * len(row))})", row)

    def put(self, row: CopyRow, story: Story) -> None:
        """Stores a copy with its text, in place of any that has the same key."""
        self.put_row(row)
        self.db.execute(
            "INSERT INTO texts VALUES (:key, :json)"
            " ON CONFLICT (copy) DO UPDATE SET json = :json WHERE json != :json",
            {"key": row.key, "json": json.dumps({x: getattr(story, x) for x in _STORY_FIELDS})},
        )

    def delete(self, row: CopyRow) -> None:
        """Removes a row with its text."""
        self.db.execute("DELETE FROM copies WHERE key = ?", [row.key])
        self.db.execute("DELETE FROM texts WHERE copy = ?", [row.key])

    def forget_texts(self, story: str) -> None:
        """Drops the texts of a story's copies, so that no feed is sent it later."""
        with self.transaction():
            self._drop_texts("story = ?", [story])

    def _drop_texts(self, condition: str, values: Sequence[object]) -> None:
        # CROSS makes SQLite begin with the texts, which are far fewer than the copies.
        query = f"SELECT key, json FROM texts CROSS JOIN copies ON key = copy WHERE {condition}"
        updates = [(_gist(text), key) for key, text in self.db.execute(query, values)]
        self.db.executemany("UPDATE copies SET gist = ? WHERE key = ?", updates)
        self.db.executemany("DELETE FROM texts WHERE copy = ?", [[key] for _, key in updates])

    def add_fingerprints(self, fingerprints: Iterable[str], story: str) -> None:
        """Records that these fingerprints belong to the story with this id."""
        rows = [(fingerprint, story) for fingerprint in fingerprints]
        self.db.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", rows)

    def stories_with(self, fingerprints: Iterable[str]) -> dict[str, set[str]]:
        """Returns the stories that have had any of these fingerprints, and which ones."""
        query = """
            SELECT ifnull(aliases.story, marks.story) FROM marks
            LEFT JOIN aliases ON alias = marks.story WHERE mark = ?
        """
        found = defaultdict[str, set[str]](set)
        for fingerprint in fingerprints:
            for (story,) in self.db.execute(query, [fingerprint]):
                found[story].add(fingerprint)
        return found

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
            self.db.execute("DELETE FROM aliases WHERE story NOT IN (SELECT story FROM copies)")
            for table in ("marks", "sent"):
                self.db.execute(
                    f"DELETE FROM {table} WHERE story NOT IN (SELECT story FROM copies)"
                    " AND story NOT IN (SELECT alias FROM aliases)"
                )
            self.note(swept=self.run)


def _metadata(text: str) -> dict[str, Any]:
    stored = json.loads(text)
    metadata = {name: stored[name] for name in _METADATA_FIELDS if stored.get(name)}
    if "usage_terms" in stored:  # even if empty, as their absence means that they are not known
        metadata["usage_terms"] = stored["usage_terms"]
    return metadata


def _gist(text: str) -> str:
    words = "".join(sorted(Story(**_story_fields(text)).word_hashes))
    return json.dumps(_metadata(text) | {"words": words})


def _story_fields(text: str) -> dict[str, Any]:
    stored: dict[str, Any] = {"headline": "", "body": ""} | json.loads(text)
    stored.pop("words", None)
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
