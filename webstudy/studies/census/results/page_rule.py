"""Names the rule by which a census chose its pages. Figures compare only under the same rule."""

from webstudy.runs.formatting import counted
from webstudy.studies.census.picking import SPREAD
from webstudy.studies.census.store import CensusStore

_WHOLE = "every page in the source"


def page_rule(store: CensusStore) -> str:
    """Describes the pages that were counted. The words are the same only if the rule is.

    The hash chooses alike on the live web and in an archive. The first pages are not alike, as
    Common Crawl's index has no links to follow.
    """
    pick = store.pick()
    if pick is not None:
        is_from_an_index = "crawl" in store.fact("arguments")
        return _describe(pick, store.fact("identity")["max_pages="], is_from_an_index)
    query = "SELECT DISTINCT recorded_rule FROM names WHERE outcome = 'ok' ORDER BY 1"
    rules = [_describe_recorded(rule) for (rule,) in store.db.execute(query)]
    return "; or ".join(rules) or _WHOLE


def _describe_recorded(rule: str | None) -> str:
    """A recording has only the pages that its census chose. Other sources have no such rule."""
    if rule is None:
        return _WHOLE
    pick, _, max_pages = rule.rpartition(" ")
    return _describe(pick, int(max_pages), is_from_an_index=False)


def _describe(pick: str, max_pages: int, is_from_an_index: bool) -> str:
    if pick == SPREAD:
        others = "those with the lowest hash"
    elif is_from_an_index:
        others = "the captures nearest to it"
    else:
        others = "those that are linked first"
    pages = f"up to {counted(max_pages, 'page')}" if max_pages else "some pages"
    return f"{pages} of a site, the home page and then {others} (pick={pick})"
