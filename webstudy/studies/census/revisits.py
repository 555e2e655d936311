"""Turns the revisit records of a census into pages, once all their originals can have been read.

A crawler writes a revisit for a page that has not changed. To leave those out would drop exactly
the unchanged pages, and so bias every trend.
"""

import sqlite3
from collections.abc import Sequence

from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.schema import COLUMNS

_FROM_THE_REVISIT = ("name", "source", "position", "url", "captured_at", "archive", "start")
_FROM_THE_ORIGINAL = [
    *("tables", "data_tables", "data_tables_2005"),
    *(column.name for column in COLUMNS["pages"] if column.name not in _FROM_THE_REVISIT),
]
_TABLE_COLUMNS = ["table_index", *(x.name for x in COLUMNS["tables"] if x.name != "preview")]


def count_revisits(db: sqlite3.Connection, measures: Sequence[MeasureDefinition]) -> None:
    """Makes each revisit a page with its original's counts. One without an original stays."""
    # A revisit may name another revisit, which must become a page first.
    while db.execute("SELECT 1 FROM revisits LIMIT 1").fetchone() and _resolve_revisits(
        db, measures
    ):
        pass


def revisits_without_original(db: sqlite3.Connection) -> int:
    """Counts the revisits that `count_revisits` could not make into pages."""
    return int(db.execute("SELECT count() FROM revisits").fetchone()[0])


def _resolve_revisits(db: sqlite3.Connection, measures: Sequence[MeasureDefinition]) -> bool:
    """Makes a page of each revisit whose original is stored. True if there was any.

    The original is found by its payload digest, or else by the URL and date that the revisit refers
    to.
    """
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
    # A copy of a revisit's page is made from the first capture with its digest.
    db.execute(
        "UPDATE pages SET digest = 'at ' || source || ' ' || position"
        " WHERE digest IS NULL AND id IN (SELECT original FROM found)"
    )
    joined = "found JOIN revisits ON revisits.rowid = revisit"
    db.execute(
        "INSERT OR IGNORE INTO names (name, outcome, pages_failed)"
        f" SELECT name, 'ok', 0 FROM {joined}"
    )
    values = [
        *(f"revisits.{x}" for x in _FROM_THE_REVISIT),
        *(f"pages.{x}" for x in _FROM_THE_ORIGINAL),
    ]
    added = db.execute(
        f"INSERT INTO pages (id, {', '.join([*_FROM_THE_REVISIT, *_FROM_THE_ORIGINAL])})"
        f" SELECT ? + found.rowid, {', '.join(values)} FROM {joined} JOIN pages ON id = original",
        [last_page],
    ).rowcount
    # A measure's function also sees the URL, so its count does not hold for a copy at another URL.
    db.executemany(
        "UPDATE pages SET measures = json_set(measures, ?, NULL) WHERE id IN"
        f" (SELECT ? + found.rowid FROM {joined} JOIN pages ON id = original"
        " WHERE pages.url != revisits.url)",
        [(f"$[{number}]", last_page) for number, measure in enumerate(measures) if measure.code],
    )
    columns = ", ".join(_TABLE_COLUMNS)
    db.execute(
        f"INSERT INTO tables (page, {columns})"
        f" SELECT ? + found.rowid, {columns} FROM found JOIN tables ON page = original",
        [last_page],
    )
    db.execute("DELETE FROM revisits WHERE rowid IN (SELECT revisit FROM found)")
    db.execute("DROP TABLE found")
    return added > 0
