"""Turns the revisit records of a census into pages, once all their originals can have been read.

A crawler writes a revisit for a page that has not changed. To leave those out would drop exactly
the unchanged pages, and so bias every trend.
"""

import sqlite3
from collections.abc import Sequence

from webstudy.studies.census.measuring.measures import Definition
from webstudy.studies.census.schema import COLUMNS

_OWN = ("name", "source", "position", "url", "captured_at", "archive", "start")
_COPIED = [
    *("tables", "data_tables", "data_tables_2005"),
    *(column.name for column in COLUMNS["pages"] if column.name not in _OWN),
]
_OF_A_TABLE = ["table_index", *(x.name for x in COLUMNS["tables"] if x.name != "preview")]


def count_revisits(db: sqlite3.Connection, measures: Sequence[Definition]) -> None:
    """Gives each revisit its original's counts. Those whose original is absent stay as they are."""
    # A revisit may name another revisit, which must become a page first.
    while db.execute("SELECT 1 FROM revisits LIMIT 1").fetchone() and _count_some(db, measures):
        pass


def revisits_without_original(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count() FROM revisits").fetchone()[0])


def _count_some(db: sqlite3.Connection, measures: Sequence[Definition]) -> bool:
    db.execute("CREATE INDEX IF NOT EXISTS pages_by_digest ON pages (digest, source, position)")
    db.execute("CREATE INDEX IF NOT EXISTS pages_by_capture ON pages (url, captured_at)")
    (last_page,) = db.execute("SELECT coalesce(max(id), 0) FROM pages").fetchone()
    db.execute("""
        CREATE TEMP TABLE found AS SELECT rowid AS revisit, coalesce(
            (SELECT id FROM pages WHERE digest = revisits.digest ORDER BY source, position LIMIT 1),
            (SELECT id FROM pages WHERE url = original_url AND captured_at = original_captured_at
                ORDER BY source, position LIMIT 1)
        ) AS original FROM revisits
    """)
    db.execute("DELETE FROM found WHERE original IS NULL")
    joined = "found JOIN revisits ON revisits.rowid = revisit"
    db.execute(
        "INSERT OR IGNORE INTO names (name, outcome, pages_failed)"
        f" SELECT name, 'ok', 0 FROM {joined}"
    )
    values = [*(f"revisits.{x}" for x in _OWN), *(f"pages.{x}" for x in _COPIED)]
    added = db.execute(
        f"INSERT INTO pages (id, {', '.join([*_OWN, *_COPIED])})"
        f" SELECT ? + found.rowid, {', '.join(values)} FROM {joined} JOIN pages ON id = original",
        [last_page],
    ).rowcount
    # A function is given the URL too, so what it found does not hold for a copy at another one.
    db.executemany(
        "UPDATE pages SET measures = json_set(measures, ?, NULL) WHERE id IN"
        f" (SELECT ? + found.rowid FROM {joined} JOIN pages ON id = original"
        " WHERE pages.url != revisits.url)",
        [(f"$[{number}]", last_page) for number, measure in enumerate(measures) if measure.code],
    )
    columns = ", ".join(_OF_A_TABLE)
    db.execute(
        f"INSERT INTO tables (page, {columns})"
        f" SELECT ? + found.rowid, {columns} FROM found JOIN tables ON page = original",
        [last_page],
    )
    db.execute("DELETE FROM revisits WHERE rowid IN (SELECT revisit FROM found)")
    db.execute("DROP TABLE found")
    return added > 0
