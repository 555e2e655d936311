"""Reads `source=`, which is a list with commas, although a path or a URL may have commas too."""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.studies.census.archives.sources import (
    ARCHIVE_SUFFIXES,
    LISTING_SUFFIXES,
    SAMPLE,
    ArchiveSource,
    find_sources,
)

_MAX_COMMAS_IN_AN_ITEM = 20


class SourceList(NamedTuple):
    """All that `source=` stands for."""

    sources: list[ArchiveSource]
    fingerprint: str
    """By this a resume knows that it has the same input."""
    headings: list[str]
    """Those of the user's own columns in the manifests."""


def read_source_list(text: str, common_crawl_url: str, by_folder: bool) -> SourceList:
    """Finds the sources of every item, each once. Raises ValueError for an item that is no use."""
    items = list(dict.fromkeys(split_list(text)))
    if not items:
        raise ValueError("it names no source")
    if by_folder and not any(map(_may_hold_folders, items)):
        raise ValueError("with sites=folders it must be a folder that has a folder for each site")
    read = []
    for item in items:
        try:
            read.append(find_sources(item, common_crawl_url, by_folder))
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or str(error)
            raise ValueError(f"{item}: {why}" if len(items) > 1 else why) from None
    # A store knows a source by its place, so the order of the items must not decide that.
    read.sort(key=lambda pair: pair[1])
    found = [sources for sources, _ in read]
    fingerprints = [fingerprint for _, fingerprint in read]
    headings = list(dict.fromkeys(heading for each in found for heading in _headings(each)))
    if len(items) == 1:
        return SourceList(found[0], fingerprints[0], headings)
    sources = [_with_columns(source, headings) for source in _each_once(found)]
    whole = hashlib.sha256(json.dumps([fingerprints, len(sources)]).encode())
    return SourceList(sources, whole.hexdigest(), headings)


def split_list(text: str) -> Iterator[str]:
    """Yields the items of a list. A comma stays if it is inside a URL or an existing path."""
    if _is_on_disk(text):
        yield text
        return
    parts = text.split(",")
    start = 0
    while start < len(parts):
        if "://" in parts[start]:
            end = _end_of_url(parts, start)
        else:
            end = _end_of_path(parts, start) or start + 1
        item = ",".join(parts[start:end]).strip()
        if item:
            yield item
        start = end


def _end_of_path(parts: list[str], start: int) -> int | None:
    """Gives the end of the longest run of parts from `start` that names something on disk."""
    ends = range(min(len(parts), start + 1 + _MAX_COMMAS_IN_AN_ITEM), start, -1)
    return next((end for end in ends if _is_on_disk(",".join(parts[start:end]).strip())), None)


def _end_of_url(parts: list[str], start: int) -> int:
    """A URL ends with the name of an archive, or where another source begins."""
    for end in range(start + 1, len(parts)):
        url = ",".join(parts[start:end]).strip().lower()
        is_complete = "?" not in url and url.endswith((*ARCHIVE_SUFFIXES, *LISTING_SUFFIXES))
        following = parts[end].strip()
        is_followed = following == SAMPLE or following.lower().startswith(("http://", "https://"))
        if is_complete or is_followed or _end_of_path(parts, end):
            return end
    return len(parts)


def _is_on_disk(text: str) -> bool:
    """True for a path that exists, and for a glob pattern that matches one."""
    path = os.path.expanduser(text)  # noqa: PTH111 (pathlib raises for ~nobody and for long names)
    return os.path.exists(path) or any(glob.iglob(path, recursive=True))  # noqa: PTH110, PTH207


def _may_hold_folders(item: str) -> bool:
    return item != SAMPLE and "://" not in item and not Path(item).expanduser().is_file()


def _each_once(found: list[list[ArchiveSource]]) -> Iterator[ArchiveSource]:
    """Drops what an earlier item has too. A manifest's row wins over its bare file."""
    keyed = [[(_identity(source), source) for source in sources] for sources in found]
    seen = {(file, "", "", "") for each in keyed for (file, url, *_), _ in each if url}
    for each in keyed:
        yield from (source for key, source in each if key not in seen)
        seen.update(key for key, _ in each)


def _identity(source: ArchiveSource) -> tuple[str, str, str, str]:
    """Gives the real file or the URL, with what tells a manifest's rows for one file apart."""
    facts = _facts(source)
    file = os.path.realpath(source.path) if source.path else source.location
    problem = facts["problem"] if facts.get("is_left_out") else ""
    return file, facts.get("url", ""), facts.get("captured_at", ""), problem


def _headings(sources: list[ArchiveSource]) -> list[str]:
    columns = (_facts(source).get("columns") for source in sources if source.facts)
    return [heading for heading, _ in next(filter(None, columns), ())]


def _with_columns(source: ArchiveSource, headings: list[str]) -> ArchiveSource:
    """Gives a manifest's row the columns of all manifests, as a grouping finds one by its place."""
    facts = _facts(source)
    if "columns" not in facts:
        return source
    cells = dict(facts["columns"])
    facts["columns"] = [(heading, cells.get(heading, "")) for heading in headings]
    return source._replace(facts=json.dumps(facts))


def _facts(source: ArchiveSource) -> dict[str, Any]:
    return json.loads(source.facts) if source.facts else {}
