import pytest

from tests.conftest import Runner
from tests.studies.feeds import news


class MakeFeedRunner(Runner):
    """Runs makefeed on the feeds.toml in its folder."""

    def set_up(self, feeds, files=None, **options):
        (self.folder / "stories").mkdir(exist_ok=True)
        news.put(self.folder, {"feeds.toml": news.toml(feeds, **options), **(files or {})})

    def start(self, *flags, **options):
        return super().start(*flags, **{"config": self.folder / "feeds.toml"} | options)

    def delivered(self, feed):
        """The headlines of each archive in a feed's outbox."""
        return news.editions(self.folder / "outbox" / feed)


@pytest.fixture
def makefeed(web, tmp_path):
    makefeed = MakeFeedRunner(web, tmp_path, "makefeed")
    yield makefeed
    for process in makefeed.started:
        process.kill()
