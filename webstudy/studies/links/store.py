"""links.sqlite: a check's URLs, their links and their results, and its backup during a rerun."""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from webstudy import __version__
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import printable
from webstudy.runs.secrets import without_logins
from webstudy.runs.store import RunStore, StoreFormat, disk_errors, now, temporary_store
from webstudy.studies.links.items import Resource
from webstudy.studies.links.plan import Plan

BACKUP = "last-complete"
"""The subfolder that keeps a complete check while another runs in the same folder."""

LINKS_FORMAT = StoreFormat(
    file_name="links.sqlite",
    application_id=0x57534C43,  # "WSLC"
    schema="""
    CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE urls (id INTEGER PRIMARY KEY, url TEXT NOT NULL);
    CREATE TABLE resources (
        url INTEGER PRIMARY KEY,
        status INTEGER,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        location INTEGER,
        location_fragment TEXT NOT NULL,
        media_type TEXT NOT NULL,
        role TEXT NOT NULL,
        anchors TEXT,
        rendered INTEGER,
        why_unrendered TEXT NOT NULL
    );
    CREATE TABLE links (
        source INTEGER NOT NULL,
        position INTEGER NOT NULL,
        target INTEGER NOT NULL,
        fragment TEXT NOT NULL,
        line INTEGER NOT NULL,
        text TEXT NOT NULL,
        flaw TEXT NOT NULL,
        PRIMARY KEY (source, position)
    ) WITHOUT ROWID
    """,
    migrations=("ALTER TABLE resources ADD COLUMN fingerprint TEXT",),
)
CHECK_FILES = RunFiles(
    ("problems.csv", "pages.csv", "found.csv", "junit.xml"), store=LINKS_FORMAT.file_name
)
ALL_REPORTS = ("summary.json", "report.html", *CHECK_FILES.names)


class _UrlIds(dict[str, int]):
    """Gives each URL an id at its first look-up. `new` lists those that are not yet stored."""

    def __init__(self) -> None:
        self.new: list[tuple[int, str]] = []

    def __missing__(self, url: str) -> int:
        url_id = len(self)
        self[url] = url_id
        self.new.append((url_id, url))
        return url_id


class LinkStore(RunStore):
    """Holds everything that a check has found. The reports are written from it alone."""

    format = LINKS_FORMAT

    def begin(self, plan: Plan, spider: str) -> None:
        """Starts a check. It is of the site as it is now, so it replaces any earlier one here."""
        self._ids = _UrlIds()
        with self.transaction():
            for table in ("facts", "urls", "resources", "links"):
                self.db.execute(f"DELETE FROM {table}")
            self.note(spider=spider, arguments=plan.arguments, started=now(), version=__version__)
            self.note(url=plan.url, root=plan.root and plan.root.as_uri() + "/", notices=[])
            self.note(render=plan.render)

    def add(self, resources: Iterable[Resource]) -> None:
        """Stores the resources in one transaction, each in place of any earlier visit's result."""
        with self.transaction():
            for resource in resources:
                self._put_result(resource)
                self._put_links(resource)
            self.db.executemany("INSERT INTO urls VALUES (?, ?)", self._ids.new)
            self._ids.new.clear()

    def end(
        self,
        start_url: str | None,
        notices: Sequence[str],
        left_out: Mapping[str, str],
        faults: Sequence[str],
    ) -> None:
        """Stores what the reports need beside the results. `left_out` has each URL's reason."""
        by_reason = defaultdict(list)
        for url, why in left_out.items():
            by_reason[why].append(url)
        with self.transaction():
            self.note(start=start_url, notices=notices, left_out=by_reason, faults=faults)

    def mark_finished(self) -> None:
        with self.transaction():
            self.note(finished=now())
        self.delete_backup()

    def back_up(self, reports: Iterable[str]) -> None:
        """Copies the store and the named reports to `BACKUP`, which appears whole or not at all."""
        backup = self.folder / BACKUP
        draft = self.folder / f".{BACKUP}"
        if backup.exists() and not self._has_backup():
            raise BadInput(
                f"{backup} is in the way of the earlier check: move it, or give another out="
            )
        with disk_errors(self.folder):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            with closing(sqlite3.connect(draft / LINKS_FORMAT.file_name)) as copy:
                self.db.backup(copy)
            for name in reports:
                if (self.folder / name).exists():
                    shutil.copy2(self.folder / name, draft / name)
            self.delete_backup()
            draft.rename(backup)

    def delete_backup(self) -> None:
        if not self._has_backup():
            return
        outdated = self.folder / f".{BACKUP}-outdated"
        with disk_errors(self.folder):
            shutil.rmtree(outdated, ignore_errors=True)
            (self.folder / BACKUP).rename(outdated)  # so that a kill leaves no half of it
            shutil.rmtree(outdated)

    def backup_name(self) -> str:
        """Returns the backup's subfolder if this check is incomplete and has one, or else ""."""
        return BACKUP if not self.fact("finished") and self._has_backup() else ""

    def _has_backup(self) -> bool:
        return (self.folder / BACKUP / LINKS_FORMAT.file_name).exists()

    def _put_result(self, resource: Resource) -> None:
        location, _, fragment = resource.location.partition("#")
        anchors = None if resource.anchors is None else json.dumps(list(resource.anchors))
        row = (
            self._ids[resource.url],
            resource.status,
            resource.kind,
            printable(resource.detail),
            self._ids[location] if location else None,
            fragment,
            resource.media_type,
            resource.role,
            anchors,
            resource.rendered,
            printable(resource.why_unrendered),
            resource.fingerprint,
        )
        self.db.execute(f"REPLACE INTO resources VALUES ({', '.join('?' * len(row))})", row)

    def _put_links(self, resource: Resource) -> None:
        source = self._ids[resource.url]
        rows = []
        for position, link in enumerate(resource.links):
            target = self._ids[link.target]
            text = without_logins(link.text)
            rows.append((source, position, target, link.fragment, link.line, text, link.flaw))
        self.db.execute("DELETE FROM links WHERE source = ?", [source])
        self.db.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


class TemporaryLinkStore(LinkStore):
    """The store of a check that leaves nothing behind."""

    @classmethod
    @contextmanager
    def create(cls) -> Iterator[Self]:
        with closing(temporary_store(cls.format)) as connection:
            yield cls(Path("a temporary file"), connection)  # as an error will name it

    def _has_backup(self) -> bool:
        return False
