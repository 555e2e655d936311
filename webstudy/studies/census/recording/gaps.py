"""Compares what a replay has found with what its recordings say that they hold."""

from collections import defaultdict
from collections.abc import Iterator

from webstudy.items import RecordingPart
from webstudy.runs.formatting import counted
from webstudy.studies.census.recording import HEADLESS
from webstudy.studies.census.shards import Shard

_MAX_SHARDS_SHOWN = 30


def missing_names(parts: list[RecordingPart]) -> Iterator[str]:
    """Yields a fault for each recording of which the parts have fewer names than it should hold."""
    if any(part.recording == HEADLESS for part in parts):
        yield "a file of a recording lacks its beginning, which says what the recording holds"
    by_recording = defaultdict[str, dict[str, RecordingPart]](dict)
    for part in sorted(parts, key=lambda part: part.found):  # of two copies, the fuller counts
        by_recording[part.recording][part.file] = part
    for _, files in sorted(by_recording.items()):
        found = sum(part.found for part in files.values())
        part, *_ = files.values()
        if found < part.names:
            of_shard = f" of shard {part.shard}" if Shard.read(part.shard).total > 1 else ""
            yield (
                f"the recording{of_shard} should hold {counted(part.names, 'name')}, but the "
                f"sources have {found:,} in full: a file is missing, cut short or damaged, or the "
                "census that was recorded is unfinished"
            )


def only_shard(parts: list[RecordingPart]) -> Shard | None:
    """Returns the shard whose recording all the parts are of, if there is such a one."""
    shards = {Shard.read(part.shard) for part in parts}
    return shards.pop() if len(shards) == 1 and min(shards).total > 1 else None


def missing_shards(parts: list[RecordingPart], replayed: Shard) -> Iterator[str]:
    """Yields a fault for each census of which the parts lack a shard that the replay needs."""
    by_census = defaultdict[tuple[str, int], set[int]](set)
    for part in parts:
        shard = Shard.read(part.shard)
        by_census[part.census, shard.total].add(shard.number)
    for (_, total), found in sorted(by_census.items()):
        needed = [replayed.number] if replayed.total == total else range(1, total + 1)
        missing = [f"{number}/{total}" for number in needed if number not in found]
        if missing:
            shown = ", ".join(missing[:_MAX_SHARDS_SHOWN])
            yield f"the sources lack the recording of {counted(len(missing), 'shard')}: {shown}"
