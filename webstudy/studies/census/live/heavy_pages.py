"""The former names of `inspection`, until `common_crawl` uses the new ones."""

from webstudy.studies.census.live import inspection
from webstudy.studies.census.live.inspection import PageInspector, PageSummary, SitePage, TooHeavy
from webstudy.studies.census.pages import Analysis, PageReader

__all__ = ["HeavyPages", "TooHeavy", "is_heavy"]


def is_heavy(page: SitePage) -> bool:
    return inspection.is_heavy(page.fetched)


class HeavyPages(PageInspector):
    analysis: Analysis

    async def look_at(self, page: SitePage) -> PageSummary:
        return await self.inspect(PageReader(self.analysis), page)
