"""Writes a safe copy of the page of each table that the report shows, into the folder `copies`."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from webstudy.runs.writers import atomic_write
from webstudy.studies.census.archives.sources import COPY_SUFFIX
from webstudy.studies.census.evidence.originals import read_originals
from webstudy.studies.census.evidence.places import TableKey, TablePlace, find_places
from webstudy.studies.census.evidence.safe_copy import TARGET, safe_copy
from webstudy.studies.census.store import CensusStore

COPIES = "copies"

MAX_SECONDS = 60
MAX_SECONDS_IF_UNFINISHED = 3  # whoever stops a run is waiting for it to end
MAX_PAGE_CHARACTERS = 10_000_000
MAX_TOTAL_BYTES = 100_000_000


@dataclass(frozen=True)
class ReportEvidence:
    """Where the tables of a report are, and the links to their copies."""

    places: dict[TableKey, TablePlace]
    links: dict[TablePlace, str]
    hit_a_limit: bool


def write_copies(store: CensusStore, shown: Iterable[TableKey]) -> ReportEvidence:
    """Makes the folder hold the copies of these tables only. One that is there already is kept."""
    places = find_places(store, shown)
    paths = {place: store.folder / COPIES / _file_name(place) for place in places.values()}
    for unused in set(store.folder.glob(f"{COPIES}/*{COPY_SUFFIX}")).difference(paths.values()):
        unused.unlink(missing_ok=True)
    room = MAX_TOTAL_BYTES
    missing = defaultdict[int, list[TablePlace]](list)
    for place, path in paths.items():
        if path.exists():
            room -= path.stat().st_size
        else:
            missing[place.page].append(place)
    seconds = MAX_SECONDS_IF_UNFINISHED if store.progress().pending else MAX_SECONDS
    deadline = time.monotonic() + seconds
    is_too_large = False
    for page, html in read_originals(store, missing, deadline):
        for place in missing[page]:
            if len(html) > min(MAX_PAGE_CHARACTERS, room):
                is_too_large = True
                break
            paths[place].parent.mkdir(exist_ok=True)
            with atomic_write(paths[place]) as file:
                file.write(safe_copy(html, place.table_index, place))
            room -= paths[place].stat().st_size
    links = {x: f"{COPIES}/{path.name}#{TARGET}" for x, path in paths.items() if path.exists()}
    is_late = len(links) < len(paths) and time.monotonic() > deadline
    return ReportEvidence(places, links, is_too_large or is_late)


def _file_name(place: TablePlace) -> str:
    """The name includes a hash, since a `page_id` may pass to another page until the run ends."""
    described = repr(place._replace(page=0))  # ids depend on the order in which pages were stored
    digest = sha256(described.encode(errors="replace")).hexdigest()[:8]
    stem = re.sub(r"[^a-zA-Z0-9]+", "-", place.page_id)[-60:].strip("-")
    return f"{stem}-{place.table_index}-{digest}{COPY_SUFFIX}"
