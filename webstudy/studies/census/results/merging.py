"""Joins the shards of a census into the store that a single run would have left."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.studies.census.revisits import count_revisits
from webstudy.studies.census.schema import CENSUS_FILES
from webstudy.studies.census.shards import WHOLE, Shard
from webstudy.studies.census.store import CensusStore, identity_differences, insert_into

_PER_SHARD_ARGUMENTS = ("shard", "out", "cluster")
_TABLES_WITHOUT_IDS = ("failed_pages", "revisits", "listings")
_TABLES = ("facts", "names", "sources", "pages", "tables", "problems", *_TABLES_WITHOUT_IDS)
_MAX_MISSING_SHOWN = 30
_SHARED_FACTS = (
    *("identity", "classifier", "extract", "render", "listed", "headings", "measures"),
    "recording_parts",
)

_NOTE_ON_MIXED_RELEASES = (
    "Some shards were begun by an earlier release. They count a page under each of its URLs, "
    "and take the listed hosts of one domain for one site."
)


class _ShardInfo(NamedTuple):
    folder: Path
    shard: Shard
    facts: dict[str, Any]
    inputs: dict[str, object]
    """What all the shards must agree on, by the names that an error message uses."""
    classifiers: list[str]


@contextmanager
def merged(folders: Sequence[Path], out: Path) -> Iterator[CensusStore]:
    """Merges the shards in `folders` into a store in `out`, and opens that for the caller.

    It raises `BadInput` unless they are all the shards of one census, each given once and finished.
    """
    shards = sorted(map(_read_shard, folders), key=lambda info: info.shard)
    _check_complete_set(shards)
    objection = CENSUS_FILES.conflict_reason(out)
    if objection:
        raise BadInput(f"cannot write to {out}, as {objection}: choose another --out")
    with CensusStore.open(out, write=True) as store:
        if store.fact("identity") and not store.fact("merged"):
            raise BadInput(f"{out} holds a census of its own: choose another --out")
        with store.transaction():
            for table in _TABLES:
                store.db.execute(f"DELETE FROM {table}")
            for info in shards:
                with CensusStore.open(info.folder, write=False) as shard, shard.transaction():
                    _copy_rows(shard, store, is_first=info is shards[0])
            store.note(**_merged_facts(shards))
            count_revisits(store.db, store.measures())  # an original may be in another shard
            store.find_shared_homes()
        yield store


def _merged_facts(shards: list[_ShardInfo]) -> dict[str, object]:
    """Returns the facts that one run over all the sites would have stored."""
    first = shards[0].facts
    arguments = first["arguments"].items()
    runs = [{"shard": str(info.shard), **run} for info in shards for run in info.facts["runs"]]
    classifiers = [name for info in shards for name in info.classifiers]
    notes = [note for info in shards for note in info.facts["notes"] or ()]
    if (
        len({"pick=" in info.facts["identity"] for info in shards}) > 1
        and first["identity"]["max_pages="]
    ):
        notes.append(_NOTE_ON_MIXED_RELEASES)
    return {
        **{key: first[key] for key in _SHARED_FACTS},
        "arguments": {key: value for key, value in arguments if key not in _PER_SHARD_ARGUMENTS},
        "runs": sorted(runs, key=lambda run: str(run["started"])),
        "finished": max(info.facts["finished"] or "" for info in shards) or None,
        "classifiers": list(dict.fromkeys(classifiers)),
        "notes": list(dict.fromkeys(notes)),
        "shard": WHOLE,
        "merged": True,
        "shard_folders": [str(info.folder.resolve()) for info in shards],  # with their recordings
    }


def _read_shard(folder: Path) -> _ShardInfo:
    """Reads what a merge must know of one shard. Raises `BadInput` unless it is a finished one."""
    with CensusStore.open(folder, write=False) as store, store.transaction():
        keys = (*_SHARED_FACTS, "shard", "arguments", "runs", "finished", "notes")
        facts = {key: store.fact(key) for key in keys}
        unit, done, total = store.progress()
        classifiers = store.classifiers()
        # HTML files are named after their folder, and a listing on the web may change.
        query = "SELECT iif(location GLOB 'file:*', site, location) FROM sources ORDER BY id"
        sources = hashlib.sha256("\n".join(name for (name,) in store.db.execute(query)).encode())
    if "shard" not in (facts["arguments"] or ()):
        raise BadInput(f"{folder} is no shard: it was not run with -a shard=")
    shard = Shard(*facts["shard"])
    inputs = facts["identity"] | {"the files listed, or their folder's name": sources.digest()}
    inputs["the columns of the list"] = facts["headings"] or []
    if done < total:
        pending = f"{total - done:,} of {total:,} {unit} are pending"
        raise BadInput(f"shard {shard} in {folder} is incomplete ({pending}): resume it first")
    return _ShardInfo(folder, shard, facts, inputs, classifiers)


def _check_complete_set(shards: list[_ShardInfo]) -> None:
    """Raises `BadInput` if the sorted shards do not match, overlap, or leave a gap."""
    first = shards[0]
    for previous, info in pairwise(shards):
        if info.shard.total != first.shard.total:
            raise BadInput(
                f"the shards do not match: {first.folder} is {first.shard}, "
                f"and {info.folder} is {info.shard}"
            )
        differing = identity_differences(first.inputs, info.inputs)
        if differing:
            raise BadInput(
                f"the shards do not match: {first.folder} and {info.folder} "
                f"differ in {' and '.join(differing)}"
            )
        if info.shard == previous.shard:
            raise BadInput(
                f"the shards overlap: {previous.folder} and {info.folder} are both {info.shard}"
            )
    every = {Shard(number + 1, first.shard.total) for number in range(first.shard.total)}
    missing = sorted(every - {info.shard for info in shards})
    if missing:
        unnamed = len(missing) - _MAX_MISSING_SHOWN
        more = f" and {unnamed:,} more" if unnamed > 0 else ""
        raise BadInput(
            f"shards are missing: {', '.join(map(str, missing[:_MAX_MISSING_SHOWN]))}{more}"
        )


def _copy_rows(shard: CensusStore, store: CensusStore, is_first: bool) -> None:
    """Adds a shard's rows. Which name owns a site is decided later, when the store is read."""
    query = "SELECT (SELECT coalesce(max(id), 0) FROM names), coalesce(max(id), 0) FROM pages"
    names, pages = store.db.execute(query).fetchone()
    # Each entry is a table, its id column, and the offset that keeps the new ids unique.
    renumbered = [("names", "id", names), ("pages", "id", pages), ("tables", "page", pages)]
    renumbered += [(table, "", 0) for table in _TABLES_WITHOUT_IDS]
    if is_first:  # every shard has the same sources
        renumbered.append(("sources", "id", 0))
    for table, key, offset in renumbered:
        columns = [column[1] for column in shard.db.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(f"{x} + {offset}" if x == key else x for x in columns)
        rows = shard.db.execute(f"SELECT {values} FROM {table}")
        store.db.executemany(insert_into(table, columns), rows)
    # Every shard has reported the list's bad lines and the archives' damage. Keep one copy.
    seen = set(store.db.execute("SELECT source, position FROM problems WHERE name IS NULL"))
    problems = shard.db.execute("SELECT * FROM problems ORDER BY rowid")
    store.db.executemany(
        "INSERT INTO problems VALUES (?, ?, ?, ?, ?)",
        (
            (name, source, position, *what)
            for name, source, position, *what in problems
            if is_first or name or (source is not None and (source, position) not in seen)
        ),
    )
