"""Picks from a recording the pages that its census counted, and the outcome of each name."""

import json
from typing import Any, NamedTuple

from webstudy.items import FailedPage, Problem, SurveyedName
from webstudy.pages.scripts import Rendering
from webstudy.studies.census.pages import FetchedPage
from webstudy.studies.census.recording import FACTS, FORMAT, VERSION


class NamedPage(NamedTuple):
    """A page that counts for the name that was surveyed, whichever site its URL is on."""

    name: str
    fetched: FetchedPage


class Replay:
    """Follows the records of a recording in their order."""

    def __init__(self) -> None:
        self._name = ""
        self._expected: dict[str, dict[str, Any]] = {}
        self._served: FetchedPage | None = None

    def begin_name(self, metadata: bytes) -> SurveyedName:
        """Reads the record with which a name begins, or raises ValueError with the reason."""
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
                self._expected |= {
                    page[key]: page for key in ("response", "conversion") if page[key]
                }
            problems = tuple(Problem(str(x["where"]), str(x["what"])) for x in facts["problems"])
            own: dict[str, Any] = {key: str(facts[key]) for key in FACTS}
        except (KeyError, TypeError, json.JSONDecodeError):
            raise ValueError("its account of the survey cannot be read") from None
        self._name = own["name"]
        return SurveyedName(**own, problems=problems, failed_pages=failed, pages_failed=len(failed))

    def wants(self, record_id: str) -> bool:
        return record_id in self._expected

    def served(self, record_id: str, fetched: FetchedPage) -> NamedPage | None:
        """Takes a response that is wanted, and gives its page unless a rendering is to follow."""
        page = self._expected[record_id]
        if page["conversion"]:
            self._served = fetched
            return None
        failure = page.get("render_failure")
        rendering = Rendering(failure=str(failure)) if failure else None
        return NamedPage(self._name, fetched._replace(rendering=rendering))

    def rendered(self, body: bytes) -> NamedPage | None:
        """Takes what the browser made of the last response."""
        served = self._served
        self._served = None
        return served and NamedPage(self._name, served._replace(rendering=Rendering(body)))
