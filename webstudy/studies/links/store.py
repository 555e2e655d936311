"""links.sqlite: the files of a site, their links, and what came of each."""

import json
from collections.abc import Iterable

from webstudy import __version__
from webstudy.items import Resource
from webstudy.runs.formatting import printable
from webstudy.runs.store import RunStore, StoreFormat, now
from webstudy.studies.links.plan import Plan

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
)


class _Numbers(dict[str, int]):
    """Numbers each URL at its first look-up. `new` lists those that are not yet stored."""

    def __init__(self) -> None:
        self.new: list[tuple[int, str]] = []

    def __missing__(self, url: str) -> int:
        number = self[url] = len(self)
        self.new.append((number, url))
        return number


class LinkStore(RunStore):
    """Holds everything that a check has found. The reports are written from it alone."""

    format = LINKS_FORMAT

    def begin(self, plan: Plan, spider: str) -> None:
        """Starts a check. It is of the site as it is now, so it replaces any earlier one here."""
        self._numbers = _Numbers()
        with self.transaction():
            for table in ("facts", "urls", "resources", "links"):
                self.db.execute(f"DELETE FROM {table}")
            self.note(spider=spider, arguments=plan.arguments, started=now(), version=__version__)
            self.note(url=plan.url, root=plan.root and plan.root.as_uri() + "/", notices=[])
            self.note(render=plan.render)

    def add(self, resources: Iterable[Resource]) -> None:
        """Stores the resources in one transaction, each in place of any earlier visit's result."""
        numbers = self._numbers
        with self.transaction():
            for each in resources:
                source = numbers[each.url]
                location, _, fragment = each.location.partition("#")
                anchors = None if each.anchors is None else json.dumps(list(each.anchors))
                detail = each.detail.encode(errors="replace").decode()
                self.db.execute(
                    "REPLACE INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [
                        *(source, each.status, each.kind, detail),
                        *(numbers[location] if location else None, fragment),
                        *(each.media_type, each.role, anchors),
                        *(each.rendered, printable(each.why_unrendered)),
                    ],
                )
                self.db.execute("DELETE FROM links WHERE source = ?", [source])
                self.db.executemany(
                    "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [
                        (source, position, numbers[target], fragment, line, text, flaw)
                        for position, (target, fragment, line, text, _, flaw, _, _) in enumerate(
                            each.links
                        )
                    ],
                )
            self.db.executemany("INSERT INTO urls VALUES (?, ?)", numbers.new)
            numbers.new.clear()
