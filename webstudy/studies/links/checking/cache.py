"""The cache of `cache=DIR`, which keeps other hosts' good answers until they expire."""

import json
import re
import time
from pathlib import Path

from scrapy.http import Response

from webstudy.items import Resource
from webstudy.pages.headers import header, http_time
from webstudy.runs.store import StoreFormat, disk_errors, open_store
from webstudy.studies.links.checking.visiting import Need, Visit

USUAL_LIFE = 24 * 60 * 60
LONGEST_LIFE = 30 * USUAL_LIFE

_LOCK_WAIT = 30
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
_Row = tuple[float, int, str, str, bool, str]


class Cache:
    """Remembers answers from one check to the next.

    The file is open only while it is loaded or saved, so that several checks can share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new: dict[str, _Row] = {}
        with open_store(folder, _FORMAT, write=True, wait=_LOCK_WAIT) as db, disk_errors(folder):
            rows = db.execute("SELECT * FROM answers WHERE expires > ?", [time.time()])
            self._known: dict[str, _Row] = {row[0]: row[1:] for row in rows}

    def get(self, url: str, need: Need) -> Visit | None:
        """Returns the cached answer, unless there is none or it lacks anchors that are needed."""
        if url not in self._known:
            return None
        _, status, location, media_type, was_read, anchors = self._known[url]
        if need is Need.ANCHORS and not was_read:
            return None
        names = json.loads(anchors)
        resource = Resource(url, status, location=location, media_type=media_type)
        resource.anchors = None if names is None else frozenset(names)
        return Visit(resource)

    def put(self, visit: Visit, need: Need) -> None:
        """Keeps the answer if it is a good one. Nothing is written until `save`."""
        resource, response = visit
        if response is not None and response.status < 400 and not resource.kind:
            anchors = json.dumps(None if resource.anchors is None else list(resource.anchors))
            answer = (response.status, resource.location, resource.media_type)
            self._new[resource.url] = (
                time.time() + _life(response),
                *answer,
                need is Need.ANCHORS,
                anchors,
            )

    def save(self) -> None:
        """Writes the new answers, and deletes those that have expired."""
        folder = self._folder
        with (
            open_store(folder, _FORMAT, write=True, wait=_LOCK_WAIT) as db,
            disk_errors(folder),
            db,
        ):
            rows = [(url, *row) for url, row in self._new.items()]
            db.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM answers WHERE expires <= ?", [time.time()])


def _life(response: Response) -> float:
    """Returns the seconds for which an answer stays fresh, going by its headers."""
    control = b",".join(response.headers.getlist("Cache-Control")).decode("latin-1").lower()
    max_age = re.search(r'(?<![\w-])max-age="?(\d{1,12})', control)
    age = header(response, "Age")
    expires = header(response, "Expires")
    life: float = USUAL_LIFE
    if "no-store" in control or "no-cache" in control:
        life = 0
    elif max_age:
        life = int(max_age[1]) - (int(age[:12]) if age.isdecimal() else 0)
    elif expires:
        life = (http_time(expires) or 0) - (http_time(header(response, "Date")) or time.time())
    return min(life, LONGEST_LIFE)
