import asyncio
from types import SimpleNamespace

from webstudy.census.live import outage
from webstudy.census.live.scheduler import SurveyScheduler
from webstudy.items import SurveyedName


class MadeUpSurvey:
    def __init__(self, target):
        self.name, self.silences, self.answered_from = target.name, [], None

    async def land(self):
        if self.name == "dead":
            self.silences.append(outage.Silence(0, 0, "timeout"))
        else:
            await asyncio.sleep(0.01)
            self.answered_from = f"http://{self.name}/"
        return SurveyedName(self.name, "timeout" if self.silences else "blocked", "", "", "")


def test_a_slow_witness_holds_up_nothing_once_other_hosts_have_answered(monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE", 0)
    names, asked = ["dead", *"abcdef"], []

    async def never_answers(url):
        asked.append(url)
        await asyncio.Future()

    async def sweep():
        watch = outage.OutageWatch(["http://drips/"], never_answers)
        targets = (SimpleNamespace(name=name) for name in names)
        results = SurveyScheduler(MadeUpSurvey, lambda *_: False, watch, 2).run(targets)
        return {(await anext(results)).name for _ in names}

    assert asyncio.run(asyncio.wait_for(sweep(), 10)) == set(names)
    assert asked == ["http://drips/"]
