"""The cache of `cache=DIR`, which keeps the working links to other hosts until they expire."""

import json
import re
import time
from pathlib import Path
from typing import NamedTuple

from scrapy.http import Response

from webstudy.pages.headers import header, http_time
from webstudy.runs.store import StoreFormat, disk_errors, open_store
from webstudy.studies.links.checking.visiting import ReadLevel, VisitResult
from webstudy.studies.links.items import Resource

DEFAULT_TTL = 24 * 60 * 60
MAX_TTL = 30 * DEFAULT_TTL

_LOCK_SECONDS = 30
_FORMAT = StoreFormat(
    file_name="link-cache.sqlite",
    application_id=0x57534341,  # "WSCA"
    schema="""
    CREATE TABLE answers (
        url TEXT PRIMARY KEY,
        expires REAL NOT NULL,
        status INTEGER NOT NULL,
        location TEXT NOT NULL,
        media_type TEXT NOT NULL,
        was_read INTEGER NOT NULL,
        anchors TEXT NOT NULL
    )
    """,
)


class _CacheEntry(NamedTuple):
    """A row of the table, without its URL."""

    expires: float
    status: int
    location: str
    media_type: str
    was_read: bool
    """Whether the body was read for anchors."""
    anchors: str


class LinkCache:
    """Remembers results from one check to the next.

    The file is open only while it is loaded or saved, so that several checks can share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new: dict[str, _CacheEntry] = {}
        with open_store(folder, _FORMAT, write=True, wait=_LOCK_SECONDS) as db, disk_errors(folder):
            rows = db.execute("SELECT * FROM answers WHERE expires > ?", [time.time()])
            self._known = {row[0]: _CacheEntry._make(row[1:]) for row in rows}

    def get(self, url: str, level: ReadLevel) -> VisitResult | None:
        """Returns the cached result, unless there is none or it lacks anchors that are needed."""
        entry = self._known.get(url)
        if entry is None or (level is ReadLevel.ANCHORS and not entry.was_read):
            return None
        resource = Resource(url, entry.status, location=entry.location, media_type=entry.media_type)
        anchors = json.loads(entry.anchors)
        resource.anchors = None if anchors is None else frozenset(anchors)
        return VisitResult(resource)

    def put(self, result: VisitResult, level: ReadLevel) -> None:
        """Keeps a result if the link works. Nothing is written until `save`."""
        resource = result.resource
        response = result.response
        if response is None or response.status >= 400 or resource.kind or resource.location_login:
            return
        anchors = None if resource.anchors is None else list(resource.anchors)
        self._new[resource.url] = _CacheEntry(
            expires=time.time() + min(_freshness_lifetime(response), MAX_TTL),
            status=response.status,
            location=resource.location,
            media_type=resource.media_type,
            was_read=level is ReadLevel.ANCHORS,
            anchors=json.dumps(anchors),
        )

    def save(self) -> None:
        """Writes the new entries, and deletes those that have expired."""
        folder = self._folder
        with (
            open_store(folder, _FORMAT, write=True, wait=_LOCK_SECONDS) as db,
            disk_errors(folder),
            db,
        ):
            rows = [(url, *row) for url, row in self._new.items()]
            db.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM answers WHERE expires <= ?", [time.time()])


def _freshness_lifetime(response: Response) -> float:
    """Returns the seconds for which a response stays fresh, by its Cache-Control or Expires."""
    control = b",".join(response.headers.getlist("Cache-Control")).decode("latin-1").lower()
    if "no-store" in control or "no-cache" in control:
        return 0
    max_age = re.search(r'(?<![\w-])max-age="?(\d{1,12})', control)
    if max_age:
        age = header(response, "Age")
        return int(max_age[1]) - (int(age[:12]) if age.isdecimal() else 0)
    expires = header(response, "Expires")
    if expires:
        sent = http_time(header(response, "Date")) or time.time()
        return (http_time(expires) or 0) - sent
    return DEFAULT_TTL
