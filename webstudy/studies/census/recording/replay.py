"""Picks from a recording the pages that its census counted, and the outcome of each name."""

import json
from collections import Counter
from typing import Any, NamedTuple

from webstudy.items import FailedPage, Problem, RecordingPart, SurveyedName
from webstudy.pages.scripts import Rendering
from webstudy.runs.formatting import counted
from webstudy.studies.census.pages import FetchedPage
from webstudy.studies.census.picking import FIRST, SPREAD
from webstudy.studies.census.recording import FACTS, FORMAT, HEADLESS, UNLABELLED, VERSION
from webstudy.studies.census.shards import Shard

_BAD_JSON = (KeyError, TypeError, RecursionError, json.JSONDecodeError)


class NamedPage(NamedTuple):
    """A page that counts for the name that was surveyed, whichever site its URL is on."""

    name: str
    fetched: FetchedPage


class Replay:
    """Is given a recording's records in order, and returns the pages that its census counted.

    Each name's metadata record lists the ids of the records that follow it, so a name is known
    to be whole or not.
    """

    def __init__(self) -> None:
        self._name = ""
        self._expected: dict[str, dict[str, Any]] = {}
        self._served: FetchedPage | None = None
        self._missing: set[str] = set()
        """The ids of the current name's records that have not come yet."""
        self._file = RecordingPart(HEADLESS)
        self._part_of_name: RecordingPart | None = None
        self._begun_names = Counter[RecordingPart]()
        self._whole_names = Counter[RecordingPart]()
        self._gaps: list[str] = []

    def begin_file(self, label: str) -> None:
        """Takes the `Webstudy-Recording` header of a warcinfo record, which may have none."""
        self._file = RecordingPart(HEADLESS)
        if not label:
            return
        try:
            said = json.loads(label)
            shard = str(Shard.read(said["shard"]))
            ids = (str(said["recording"]), str(said["census"]))
            self._file = RecordingPart(*ids, shard, int(said["names"]), str(said["file"]))
        except (*_BAD_JSON, ValueError, OverflowError):
            self._gaps.append("what it says of its recording cannot be read")
        self._whole_names[self._file] += 0

    def begin_name(self, metadata: bytes) -> SurveyedName:
        """Reads a name's metadata record, or raises `ValueError` with the reason why it cannot."""
        self._end_name()
        try:
            facts = json.loads(metadata)
            if facts["format"] != FORMAT or facts["version"] > VERSION:
                raise ValueError("it was recorded by a later release: upgrade webstudy")
            failed = tuple(
                FailedPage(*(str(page[key]) for key in FailedPage._fields))
                for page in facts["failed_pages"]
            )
            for page in facts["pages"]:
                for record_id in filter(None, (page["response"], page["conversion"])):
                    self._expected[record_id] = page
            problems = tuple(Problem(str(x["where"]), str(x["what"])) for x in facts["problems"])
            own: dict[str, Any] = {key: str(facts[key]) for key in FACTS}
            if facts.get("home_hash") and own["landing_site"]:
                own["home_hash"] = str(facts["home_hash"])
            # Earlier releases recorded neither, and took the first pages.
            pick = SPREAD if facts.get("pick") == SPREAD else FIRST
            own["recorded_rule"] = f"{pick} {facts.get('max_pages', 0):d}"
            self._missing = {*self._expected, *facts.get("other_records", ())}
        except _BAD_JSON:
            raise ValueError("its account of the survey cannot be read") from None
        self._name = own["name"]
        self._part_of_name = self._file if facts["version"] > 1 else RecordingPart(UNLABELLED)
        return SurveyedName(**own, problems=problems, failed_pages=failed, pages_failed=len(failed))

    def wants(self, record_id: str) -> bool:
        """True if the record belongs to a page that was counted for the current name."""
        return record_id in self._expected

    def note_found(self, record_id: str) -> None:
        """Notes that a record has been read whole."""
        self._missing.discard(record_id)

    def served(self, record_id: str, fetched: FetchedPage) -> NamedPage | None:
        """Takes a wanted response record, and returns its page unless a rendering is to follow."""
        self.note_found(record_id)
        page = self._expected[record_id]
        if page["conversion"]:
            self._served = fetched
            return None
        failure = page.get("render_failure")
        rendering = Rendering(failure=str(failure)) if failure else None
        return NamedPage(self._name, fetched._replace(rendering=rendering))

    def rendered(self, record_id: str, body: bytes) -> NamedPage | None:
        """Takes a conversion record, and returns the last response's page with that rendering."""
        self.note_found(record_id)
        served = self._served
        self._served = None
        return served and NamedPage(self._name, served._replace(rendering=Rendering(body)))

    def finish(self) -> tuple[list[RecordingPart], list[str]]:
        """Returns how much of which recordings was found, and a problem for each name in part."""
        self._end_name()
        parts = [
            # A file that does not say what it should hold, should hold the names that it begins.
            part._replace(names=part.names or self._begun_names[part], found=found)
            for part, found in self._whole_names.items()
        ]
        return parts, self._gaps

    def _end_name(self) -> None:
        if self._part_of_name:
            self._begun_names[self._part_of_name] += 1
            self._whole_names[self._part_of_name] += not self._missing
        if self._missing:
            lost = counted(len(self._missing), "record")
            self._gaps.append(f"the recording of {self._name} lacks {lost}")
        self._part_of_name = None
        self._missing = set()
        self._expected = {}
        self._served = None
