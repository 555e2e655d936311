"""The project's `SPIDER_LOADER_CLASS`, with which a crawl imports no study but its own."""

from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Self

from scrapy import Request, Spider
from scrapy.settings import BaseSettings
from scrapy.spiderloader import SpiderLoader
from scrapy.utils.spider import iter_spider_classes

_OUR_SPIDERS = "webstudy.spiders"
_Names = list[str]


class LazySpiderLoader:
    """Looks for a spider in the module of its name, before it imports all as Scrapy's does."""

    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls(settings)

    def load(self, spider_name: str) -> type[Spider]:
        """Gives the named spider's class, or raises `KeyError`."""
        module = f"{_OUR_SPIDERS}.{spider_name}"
        # A spider in a module of the user's may take the place of one of ours.
        has_only_ours = self._settings.getlist("SPIDER_MODULES") == [_OUR_SPIDERS]
        if has_only_ours and spider_name.isidentifier() and find_spec(module):
            for spider in iter_spider_classes(import_module(module)):
                if spider.name == spider_name:
                    return spider
        return self._all_spiders.load(spider_name)

    def list(self) -> _Names:
        return self._all_spiders.list()

    def find_by_request(self, request: Request) -> _Names:
        return self._all_spiders.find_by_request(request)

    @cached_property
    def _all_spiders(self) -> SpiderLoader:
        return SpiderLoader.from_settings(self._settings)
