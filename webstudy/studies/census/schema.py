"""The format of census.sqlite: version 1 as it was released, and the migrations since."""

from webstudy.items import CountedPage, CountedTable, SurveyedName
from webstudy.runs.columns import columns_of
from webstudy.runs.folders import CHARTS, RunFiles
from webstudy.runs.store import StoreFormat

COLUMNS = {
    "names": columns_of(SurveyedName),
    "pages": columns_of(CountedPage),
    "tables": columns_of(CountedTable),
}
"""For each table of the store, the columns that the fields of its record declare."""

# By version. The ADD COLUMN statements for `COLUMNS` are generated, and are not listed here.
_EXPLICIT_MIGRATIONS = {
    2: [
        "CREATE TABLE failed_pages (name TEXT NOT NULL, position INTEGER NOT NULL,"
        " url TEXT NOT NULL, outcome TEXT NOT NULL, detail TEXT NOT NULL,"
        " PRIMARY KEY (name, position)) WITHOUT ROWID"
    ],
    3: [
        "ALTER TABLE sources ADD COLUMN facts TEXT NOT NULL DEFAULT ''",
        "CREATE TABLE revisits (source INTEGER NOT NULL, name TEXT NOT NULL,"
        " position INTEGER NOT NULL, url TEXT NOT NULL, captured_at TEXT NOT NULL, archive TEXT,"
        " start INTEGER, digest TEXT NOT NULL, original_url TEXT NOT NULL,"
        " original_captured_at TEXT NOT NULL)",
    ],
    4: ["CREATE TABLE listings (name TEXT NOT NULL, cells TEXT NOT NULL)"],
}


def _migrations() -> tuple[str, ...]:
    """Returns the SQL that leads to each version from 2 on."""
    declared = [(table, column) for table, columns in COLUMNS.items() for column in columns]
    steps = {version: list(statements) for version, statements in _EXPLICIT_MIGRATIONS.items()}
    for table, column in declared:
        added = f"ALTER TABLE {table} ADD COLUMN {column.name} {column.sql_type}"
        steps.setdefault(column.since, []).append(added)
    return tuple(";".join(steps.get(version, ())) for version in range(2, max(steps) + 1))


CENSUS_FORMAT = StoreFormat(
    file_name="census.sqlite",
    application_id=0x57535443,  # "WSTC"
    migrations=_migrations(),
    schema="""
    CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE names (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        scheme TEXT NOT NULL DEFAULT '',
        outcome TEXT NOT NULL DEFAULT 'pending',
        detail TEXT NOT NULL DEFAULT '',
        final_url TEXT NOT NULL DEFAULT '',
        title TEXT NOT NULL DEFAULT '',
        landing_site TEXT
    );
    CREATE INDEX names_by_landing ON names (landing_site, name) WHERE landing_site IS NOT NULL;
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY,
        location TEXT NOT NULL,
        site TEXT NOT NULL,
        checkpoint INTEGER NOT NULL DEFAULT 0,
        finished INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE pages (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        source INTEGER NOT NULL,
        position INTEGER NOT NULL,
        url TEXT NOT NULL,
        title TEXT NOT NULL,
        tables INTEGER NOT NULL,
        data_tables INTEGER NOT NULL,
        data_tables_2005 INTEGER NOT NULL,
        rendered INTEGER,
        UNIQUE (name, source, position)
    );
    CREATE TABLE tables (
        page INTEGER NOT NULL,
        table_index INTEGER NOT NULL,
        is_data INTEGER NOT NULL,
        probability REAL NOT NULL,
        is_data_2005 INTEGER NOT NULL,
        rows INTEGER NOT NULL,
        columns INTEGER NOT NULL,
        depth INTEGER NOT NULL,
        line INTEGER NOT NULL,
        has_pictures INTEGER NOT NULL,
        has_forms INTEGER NOT NULL,
        has_numbers INTEGER NOT NULL,
        has_prices INTEGER NOT NULL,
        has_header_cells INTEGER NOT NULL,
        is_announced INTEGER NOT NULL,
        matches INTEGER,
        preview TEXT,
        extract TEXT,
        PRIMARY KEY (page, table_index)
    ) WITHOUT ROWID;
    CREATE TABLE problems (
        name TEXT,
        source INTEGER,
        position INTEGER,
        place TEXT NOT NULL,
        what TEXT NOT NULL
    )
    """,
)

CENSUS_FILES = RunFiles(
    (
        *("summary.csv", "sites.csv", "failures.csv", "tables.csv", "tables.jsonl"),
        *("problems.csv", "accessibility.csv", "failed_pages.csv", "pages.csv"),
        *("by-*.csv", "by-*.svg", "measures.csv", "measures.svg", "values.csv"),
        *(f"{CHARTS}/measures-*.svg", f"{CHARTS}/values-*.svg"),
        "copies/*.webstudy-copy.html",
    ),
    store=CENSUS_FORMAT.file_name,
)
