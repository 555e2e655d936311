"""The former names of `inspection`, until `common_crawl` uses the new ones."""

from webstudy.studies.census.live.inspection import PageSummary as Sight
from webstudy.studies.census.live.inspection import SitePage as Visit
from webstudy.studies.census.live.inspection import inspect_page as look_at

__all__ = ["Sight", "Visit", "look_at"]
