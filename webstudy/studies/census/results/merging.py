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
from webstudy.studies.census.store import CensusStore, differences, insert_into

_OF_ONE_RUN = ("shard", "out", "cluster")
_UNNUMBERED = ("failed_pages", "revisits", "listings")
_TABLES = ("facts", "names", "sources", "pages", "tables", "problems", *_UNNUMBERED)
_MISSING_NAMED = 30
_SHARED_FACTS = ("identity", "classifier", "extract", "render", "listed", "headings", "measures")


class _Part(NamedTuple):
    folder: Path
    shard: Shard
    facts: dict[str, Any]
    inputs: dict[str, object]
    classifiers: list[str]


@contextmanager
def merged(folders: Sequence[Path], out: Path) -> Iterator[CensusStore]:
    """Merges the shards in `folders` into a store in `out`, and opens that for the caller.

    It raises `BadInput` unless they are all the shards of one census, each given once and finished.
    """
    parts = sorted(map(_part, folders), key=lambda part: part.shard)
    _check(parts)
    objection = CENSUS_FILES.in_the_way(out)
    if objection:
        raise BadInput(f"cannot write to {out}, as {objection}: choose another --out")
    first = parts[0].facts
    with CensusStore.open(out, write=True) as store:
        if store.fact("identity") and not store.fact("merged"):
            raise BadInput(f"{out} holds a census of its own: choose another --out")
        with store.transaction():
            for table in _TABLES:
                store.db.execute(f"DELETE FROM {table}")
            for part in parts:
                with CensusStore.open(part.folder, write=False) as shard, shard.transaction():
                    _copy(shard, store, is_first=part is parts[0])
            runs = ({"shard": str(x.shard), **run} for x in parts for run in x.facts["runs"])
            store.note(
                **{key: first[key] for key in _SHARED_FACTS},
                arguments={k: v for k, v in first["arguments"].items() if k not in _OF_ONE_RUN},
                runs=sorted(runs, key=lambda run: str(run["started"])),
                finished=max(part.facts["finished"] or "" for part in parts) or None,
                classifiers=list(dict.fromkeys(x for part in parts for x in part.classifiers)),
                notes=list(dict.fromkeys(x for part in parts for x in part.facts["notes"] or ())),
                shard=WHOLE,
                merged=True,
            )
            count_revisits(store.db, store.measures())  # an original may be in another shard
        yield store


def _part(folder: Path) -> _Part:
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
    return _Part(folder, shard, facts, inputs, classifiers)


def _check(parts: list[_Part]) -> None:
    first = parts[0]
    for previous, part in pairwise(parts):
        if part.shard.total != first.shard.total:
            raise BadInput(
                f"the shards do not match: {first.folder} is {first.shard}, "
                f"and {part.folder} is {part.shard}"
            )
        differing = differences(first.inputs, part.inputs)
        if differing:
            raise BadInput(
                f"the shards do not match: {first.folder} and {part.folder} "
                f"differ in {' and '.join(differing)}"
            )
        if part.shard == previous.shard:
            raise BadInput(
                f"the shards overlap: {previous.folder} and {part.folder} are both {part.shard}"
            )
    every = {Shard(number + 1, first.shard.total) for number in range(first.shard.total)}
    missing = sorted(every - {part.shard for part in parts})
    if missing:
        unnamed = len(missing) - _MISSING_NAMED
        more = f" and {unnamed:,} more" if unnamed > 0 else ""
        raise BadInput(f"shards are missing: {', '.join(map(str, missing[:_MISSING_NAMED]))}{more}")


def _copy(shard: CensusStore, store: CensusStore, is_first: bool) -> None:
    """Adds a shard's rows. Which name owns a site is decided later, when the store is read."""
    query = "SELECT (SELECT coalesce(max(id), 0) FROM names), coalesce(max(id), 0) FROM pages"
    names, pages = store.db.execute(query).fetchone()
    renumbered = [("names", "id", names), ("pages", "id", pages), ("tables", "page", pages)]
    renumbered += [(table, "", 0) for table in _UNNUMBERED]
    if is_first:  # every shard has the same sources
        renumbered.append(("sources", "id", 0))
    for table, key, taken in renumbered:
        columns = [column[1] for column in shard.db.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(f"{x} + {taken}" if x == key else x for x in columns)
        rows = shard.db.execute(f"SELECT {values} FROM {table}")
        store.db.executemany(insert_into(table, columns), rows)
    # Each shard has seen the bad lines of the list, and the damage in the archives.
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
