import asyncio
import time

from webstudy.items import SurveyedName
from webstudy.studies.census.live import outage
from webstudy.studies.census.live.retries import Hindsight, Retries
from webstudy.studies.census.live.scheduler import SurveyScheduler
from webstudy.studies.census.names import Target


class MadeUpSurvey:
    def __init__(self, target):
        self.target, self.answered_from, self.retries = target, None, Retries([], Hindsight(0))

    async def land(self, gives_way_from):
        if self.target.name == "dead":
            self.retries.unanswered_at = time.monotonic()
        else:
            await asyncio.sleep(0.01)
            self.answered_from = f"http://{self.target.name}/"

    async def explore(self):
        pass

    def result(self):
        return SurveyedName(self.target.name, "blocked" if self.answered_from else "timeout")


def test_a_slow_witness_holds_up_nothing_once_other_hosts_have_answered(monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE", 0)
    names, asked = ["dead", *"abcdef"], []

    async def never_answers(url):
        asked.append(url)
        await asyncio.Future()

    async def sweep():
        watch = outage.OutageWatch(["http://drips/"], never_answers, len, Hindsight(0), 0)
        results = SurveyScheduler(MadeUpSurvey, lambda: 0, watch, 2).run(map(Target, names))
        return {(await anext(results)).name for _ in names}

    assert asyncio.run(asyncio.wait_for(sweep(), 10)) == set(names)
    assert asked == ["http://drips/"]


def test_the_network_needs_no_test_once_an_answer_has_cleared_the_doubt():
    watch = outage.OutageWatch(["http://a/"], None, len, Hindsight(0), 0)
    watch.hold(dead := MadeUpSurvey(Target("dead")))
    assert watch.is_in_doubt(nothing_else_to_do=True)
    test = watch.settle()
    watch.answered("http://b/", time.monotonic())
    assert list(watch.cleared()) == [dead]
    assert asyncio.run(test) is None
