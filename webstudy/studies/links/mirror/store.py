"""mirror.sqlite: each file as the site served it, and what was written to the copy."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from webstudy.pages.headers import media_type
from webstudy.runs.store import RunStore, StoreFormat

MIRROR_FORMAT = StoreFormat(
    file_name="mirror.sqlite",
    application_id=0x57534D52,  # "WSMR"
    schema="""
    CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE originals (
        url TEXT PRIMARY KEY,
        status INTEGER NOT NULL,
        headers TEXT NOT NULL,
        size INTEGER NOT NULL,
        was_private INTEGER NOT NULL,
        had_login INTEGER NOT NULL,
        resumable_since REAL
    );
    CREATE TABLE bodies (
        url TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (url, part)
    );
    CREATE TABLE written (
        path TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (path, digest)
    ) WITHOUT ROWID
    """,
)

_SUPERSEDED = "superseded "
"""Before a URL, it is the key of the response that a run has replaced, until a run completes."""
_PART_BYTES = 16 * 1024 * 1024  # SQLite limits the size of a value


class StoredResponse(NamedTuple):
    """The last good response for a URL, which is a file or a redirect, without its body."""

    url: str
    status: int
    headers: Mapping[str, str]
    size: int = 0
    was_private: bool = False
    had_login: bool = False
    resumable_since: float | None = None
    """When it was fetched or revalidated. It is None once a run has reached its end."""

    @property
    def location(self) -> str:
        return self.headers.get("Location", "")

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "")

    @property
    def media_type(self) -> str:
        return media_type(self.content_type)

    @property
    def content_base(self) -> str:
        return self.headers.get("Content-Base", "").strip('"')


class MirrorStore(RunStore):
    """Lasts from one run to the next, so that a rerun can resume, revalidate or fall back."""

    format = MIRROR_FORMAT

    def response(self, url: str) -> StoredResponse | None:
        row = self.db.execute("SELECT * FROM originals WHERE url = ?", [url]).fetchone()
        return StoredResponse(row[0], row[1], json.loads(row[2]), *row[3:]) if row else None

    def body(self, url: str) -> bytes:
        parts = self.db.execute("SELECT bytes FROM bodies WHERE url = ? ORDER BY part", [url])
        return b"".join(part for (part,) in parts)

    def put(self, response: StoredResponse, body: bytes) -> None:
        """Stores a response and its body in one transaction. An earlier one can be restored."""
        url = response.url
        starts = range(0, len(body), _PART_BYTES)
        with self.transaction():
            is_changed = body != self.body(url)
            if is_changed and self.response(_SUPERSEDED + url) is None:
                self._rename(url, _SUPERSEDED + url)
            self.db.execute(
                "REPLACE INTO originals VALUES (?, ?, ?, ?, ?, ?, ?)",
                [url, response.status, json.dumps(response.headers), *response[3:]],
            )
            if is_changed:
                self.db.execute("DELETE FROM bodies WHERE url = ?", [url])
                parts = ((url, start, body[start : start + _PART_BYTES]) for start in starts)
                self.db.executemany("INSERT INTO bodies VALUES (?, ?, ?)", parts)

    def restore(self, urls: Iterable[str]) -> None:
        """Gives each URL back the response that it had after the last complete run."""
        with self.transaction():
            for url in urls:
                if self.response(_SUPERSEDED + url):
                    self._rename(_SUPERSEDED + url, url)

    def _rename(self, url: str, key: str) -> None:
        for table in ("originals", "bodies"):
            self.db.execute(f"DELETE FROM {table} WHERE url = ?", [key])
            self.db.execute(f"UPDATE {table} SET url = ? WHERE url = ?", [key, url])

    def forget(self, urls: Collection[str]) -> None:
        with self.transaction():
            for table in ("originals", "bodies"):
                self.db.executemany(f"DELETE FROM {table} WHERE url = ?", ([url] for url in urls))

    def keep_only(self, urls: Collection[str]) -> None:
        """Forgets every URL but these."""
        known = [url for (url,) in self.db.execute("SELECT url FROM originals")]
        self.forget([url for url in known if url not in urls])

    def end_resumption(self) -> None:
        """Records that a run has tried every URL, so that the next one fetches each again."""
        with self.transaction():
            self.db.execute("UPDATE originals SET resumable_since = NULL")

    def written(self) -> set[tuple[str, str]]:
        """Returns the path and the digest of each file that we may have written to `site/`."""
        return set(self.db.execute("SELECT path, digest FROM written"))

    def set_written(self, files: Iterable[tuple[str, str]]) -> None:
        with self.transaction():
            self.db.execute("DELETE FROM written")
            self.db.executemany("INSERT INTO written VALUES (?, ?)", files)
