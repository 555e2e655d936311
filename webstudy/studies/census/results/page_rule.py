"""Names the rule by which a census chose its pages. Figures compare only under the same rule."""

from webstudy.runs.formatting import counted
from webstudy.studies.census.picking import SPREAD
from webstudy.studies.census.store import CensusStore


def page_rule(store: CensusStore) -> str:
    """Describes the pages that were counted. The words are the same only if the rule is.

    The hash chooses alike on the live web and in an archive. The first pages are not alike, as
    Common Crawl's index has no links to follow.
    """
    pick = store.pick()
    if pick is None:
        return "every page in the source"
    if pick == SPREAD:
        others = "those with the lowest hash"
    elif "crawl" in store.fact("arguments"):
        others = "the captures nearest to it"
    else:
        others = "those that are linked first"
    pages = counted(store.fact("identity")["max_pages="], "page")
    return f"up to {pages} of a site, the home page and then {others} (pick={pick})"
