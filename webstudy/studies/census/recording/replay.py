"""Picks from a recording the pages that its census counted, and the outcome of each name."""

import json
from typing import Any, NamedTuple

from webstudy.items import FailedPage, Problem, SurveyedName
from webstudy.pages.scripts import Rendering
from webstudy.studies.census.pages import FetchedPage
from webstudy.studies.census.picking import FIRST, SPREAD
from webstudy.studies.census.recording import FACTS, FORMAT, VERSION


class NamedPage(NamedTuple):
    """A page that counts for the name that was surveyed, whichever site its URL is on."""

    name: str
    fetched: FetchedPage


class Replay:
    """Is given a recording's records in order, and returns the pages that its census counted.

    Each name's metadata record lists the ids of those pages' records, which follow it.
    """

    def __init__(self) -> None:
        self._name = ""
        self._expected: dict[str, dict[str, Any]] = {}
        self._served: FetchedPage | None = None

    def begin_name(self, metadata: bytes) -> SurveyedName:
        """Reads a name's metadata record, or raises `ValueError` with the reason why it cannot."""
        self._expected = {}
        self._served = None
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
        except (KeyError, TypeError, json.JSONDecodeError):
            raise ValueError("its account of the survey cannot be read") from None
        self._name = own["name"]
        return SurveyedName(**own, problems=problems, failed_pages=failed, pages_failed=len(failed))

    def wants(self, record_id: str) -> bool:
        """True if the record belongs to a page that was counted for the current name."""
        return record_id in self._expected

    def served(self, record_id: str, fetched: FetchedPage) -> NamedPage | None:
        """Takes a wanted response record, and returns its page unless a rendering is to follow."""
        page = self._expected[record_id]
        if page["conversion"]:
            self._served = fetched
            return None
        failure = page.get("render_failure")
        rendering = Rendering(failure=str(failure)) if failure else None
        return NamedPage(self._name, fetched._replace(rendering=rendering))

    def rendered(self, body: bytes) -> NamedPage | None:
        """Takes a conversion record, and returns the last response's page with that rendering."""
        served = self._served
        self._served = None
        return served and NamedPage(self._name, served._replace(rendering=Rendering(body)))
