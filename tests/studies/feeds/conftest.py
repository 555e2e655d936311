import pytest

from tests.conftest import Runner
from tests.studies.feeds import news


class Desk(Runner):
    """Runs makefeed on the feeds.toml in its folder."""

    def set_up(self, feeds, files=None, **options):
        (self.folder / "stories").mkdir(exist_ok=True)
        news.put(self.folder, {"feeds.toml": news.toml(feeds, **options), **(files or {})})

    def start(self, *flags, **options):
        return super().start(*flags, **{"config": self.folder / "feeds.toml"} | options)

    def got(self, feed):
        return news.editions(self.folder / "outbox" / feed)


@pytest.fixture
def desk(web, tmp_path):
    desk = Desk(web, tmp_path, "makefeed")
    yield desk
    for process in desk.started:
        process.kill()
