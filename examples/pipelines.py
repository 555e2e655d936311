"""An item pipeline for the census. docs/extending.md explains it.

scrapy crawl tablecensus -a source=sample -O shares.csv \
    -s ITEM_PIPELINES='{"examples.pipelines.AddDataShare": 500}'
"""

from scrapy.exceptions import DropItem


class AddDataShare:
    """Gives each page its share of data tables, and drops the pages that have no table."""

    def process_item(self, item):
        if item["tables"] == 0:
            raise DropItem("the page has no table")
        item["data_percent"] = round(100 * item["data_tables"] / item["tables"])
        return item
