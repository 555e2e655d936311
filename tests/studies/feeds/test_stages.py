"""`scrapy crawl makefeed`, from sources to outboxes."""

import json
import re
import shutil
from types import SimpleNamespace

from tests import test_docs
from tests.fetching.virtual import on_virtual_clock
from tests.madeup import processes
from tests.madeup.replies import Reply, in_turn, redirect
from tests.studies.feeds import news
from tests.studies.feeds.news import item, rss, wire
from webstudy.studies.feeds.editions.edition import STAGES, Edition, EditionQueue

STORY = '{% set suffix = "xml" %}{% macro story(story) %}STORY{% endmacro %}'
PAGES = (
    "{% macro topic(edition, topic) %}<t>{% for e in topic.entries[SKIP:] %}"
    '<a href="../{{ e.path }}"/>{% endfor %}</t>{% endmacro %}'
    '{% macro index(edition) %}<i href="{{ edition.topics[0].path }}"/>{% endmacro %}'
)


def results(run):
    return {row["feed"]: row["result"] for row in run.rows("feeds.csv")}


def test_the_example_and_the_runs_after_it(makefeed, tmp_path):
    ignored = shutil.ignore_patterns("outbox", "*.state")
    shutil.copytree(
        processes.ROOT / "examples/makefeed", tmp_path, ignore=ignored, dirs_exist_ok=True
    )
    run = makefeed("-O", tmp_path / "rows.json", "-L", "INFO")
    assert (run.status, run.summary["status"], run.summary["stories"]) == (0, "complete", 4)
    assert re.findall(r"INFO: (\w+) acme: ", run.stderr) == list(STAGES)
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert [(row["feed"], row["stories"]) for row in rows] == [
        *(("acme", 2), ("intranet", 4), ("port", 2))
    ]
    for row in rows:
        assert row["bytes"] == (tmp_path / "outbox" / row["archive"]).stat().st_size
        assert all(f"{stage.lower()}_seconds" in row for stage in STAGES)
    assert (tmp_path / "feeds.state" / "makefeed.sqlite").exists()

    satellite = tmp_path / "stories" / "satellite.xml"
    satellite.write_text(satellite.read_text().replace("a week", "a month"))
    news.put(tmp_path, {"stories/new.txt": wire("Rocket late", "x"), "stories/bad.xml": "<nitf>"})
    run = makefeed()
    assert (run.status, run.stderr) == (1, "")
    assert "Problem: stories/bad.xml: it is not well-formed" in run.stdout
    assert [row["where"] for row in run.rows("problems.csv")] == ["stories/bad.xml"]
    assert results(run) == {"acme": "delivered", "intranet": "delivered", "port": "unchanged"}
    first, second = map(news.manifest, sorted((tmp_path / "outbox").glob("acme-*")))
    assert sorted(row["status"] for row in second) == ["corrected", "new"]
    assert len({row["file"] for row in first + second}) == 3
    assert len(list((tmp_path / "outbox").iterdir())) == 5

    assert results(makefeed(feeds="port", state=tmp_path / "other")) == {"port": "delivered"}


def test_sources_on_the_web(web, makefeed):
    inward = redirect(f"http://127.0.0.1:{web.ports['http']}/secret")
    pages = {"/rss": in_turn(Reply("", 503), rss(item("A", "<a href=#x>x</a>"))), "/in": inward}
    web.add("paper.test", pages | {"/html": "<p>Log in", "/down": Reply("", 410)})
    urls = [f"https://paper.test/{path}" for path in ("rss?key=${KEY}", "html", "down", "in")]
    makefeed.set_up({"acme": {}}, sources=[*urls, "http://me:${NONE}@paper.test/", "gone/"])
    run = makefeed("-L", "DEBUG", env={"KEY": "opensesame"})
    assert (run.status, makefeed.delivered("acme")) == (1, [["A"]])
    assert "/rss?key=opensesame" in web.paths("paper.test")
    assert [row["what"].split(" (")[0] for row in run.rows("problems.csv")][1:] == [
        "it cannot be fetched: status",
        "it cannot be fetched: private",
        "sources: the environment has no NONE",
        "there is no such file or folder",
    ]
    [archive] = (makefeed.folder / "outbox" / "acme").iterdir()
    written = [
        x.read_bytes()
        for name in ("run", "feeds.state")
        for x in (makefeed.folder / name).iterdir()
    ]
    assert "opensesame" not in repr([run.stdout, run.stderr, written, news.unpacked(archive)])

    makefeed.set_up({"acme": {}}, sources=["http://paper.test/gone"])
    run = makefeed()
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert run.stderr == "webstudy: no source could be fetched\n"
    assert "no source could be fetched" in run.report()
    assert 'href="feeds.csv"' in run.report()


def test_checkfeed_keeps_back_bad_feeds_and_they_follow_once_fixed(makefeed):
    good = STORY.replace("STORY", "<s>{{ story.headline }}</s>")
    templates = {
        "good": good + PAGES.replace("SKIP", "0"),
        "manual": test_docs.blocks(processes.ROOT / "docs" / "delivery.md", "jinja")[0],
        "malformed": good.replace("</s>", ""),
        "dangling": good.replace("<s>", '<s src="logo.png">'),
        "empty": STORY.replace("STORY", "<s/>"),
        "unlisted": good + PAGES.replace("SKIP", "1"),
        "mistyped": good.replace("headline", "haedline"),
    }
    files = {f"{name}.j2": text for name, text in templates.items()}
    files["stories/a"] = wire("Rocket", "x")
    makefeed.set_up({name: {"format": f"{name}.j2"} for name in templates}, files)
    run = makefeed()
    assert (run.status, run.stderr) == (1, "")
    assert results(run) == dict.fromkeys(templates, "held") | dict.fromkeys(
        ("good", "manual"), "delivered"
    )
    whys = (
        "",
        "",
        "not well formed",
        "dangling link to",
        "its headline",
        'lacks "Rocket"',
        "haedline",
    )
    for row, why in zip(run.rows("feeds.csv"), whys, strict=True):
        assert why in row["detail"]
    assert {path.name for path in (makefeed.folder / "outbox").iterdir()} == {"good", "manual"}

    makefeed.set_up({name: {} for name in templates})
    (makefeed.folder / "stories" / "a").unlink()
    assert makefeed().status == 0
    assert [makefeed.delivered(name) for name in templates] == [[["Rocket"]]] * len(templates)


@on_virtual_clock
async def test_each_lane_of_the_queue_starts_its_editions_by_priority_and_then_by_size():
    feeds = {"low": (-1, 5), "larger": (0, 100), "smaller": (0, 9), "high": (1, 50)}
    feeds |= {"medium": (0, 101), "big": (0, 1001), "big and urgent": (9, 5000)}
    editions = {x: Edition(SimpleNamespace(priority=feeds[x][0]), "") for x in feeds}
    queue = EditionQueue({edition: feeds[name][1] for name, edition in editions.items()})
    turns = {name: queue.wait_for_turn(edition) for name, edition in editions.items()}
    rounds = []
    assert queue.has_smaller_waiting(editions["big"])
    while started := [name for name, turn in turns.items() if turn.done()]:
        rounds.append(started)
        for name in started:
            del turns[name]
            queue.release(editions[name])
    assert rounds == [["high", "medium", "big and urgent"], ["smaller", "big"], ["larger"], ["low"]]
    assert not queue.has_smaller_waiting(editions["big"])


def test_priority_orders_the_feeds_and_small_ones_pass_big_ones(makefeed):
    stories = b"".join(wire(f"Story {n}", "x", id=n) for n in range(101))
    # This template makes the big feed take many time slices.
    slow = STORY.replace("STORY", "<s>{{ range(100000) | sum }} {{ story.headline }}</s>")
    files = {"stories/a": stories, "slow.j2": slow}
    feeds = {"low": {"priority": -1}, "usual": {}, "high": {"priority": 5}}
    feeds = {name: feed | {"max_stories": 3} for name, feed in feeds.items()}
    makefeed.set_up({"big": {"priority": 9, "format": "slow.j2"}} | feeds, files)
    log = makefeed("-L", "INFO").stderr
    assert re.findall(r"BuildTrees (\w+):", log)[-2:] == ["usual", "low"]
    assert re.findall(r"Aggregate (\w+):", log) == ["high", "usual", "low", "big"]


def test_bad_arguments_stop_the_run_with_one_line(makefeed):
    makefeed.set_up({"acme": {"format": "pdf"}})
    for run, words in (
        (makefeed(), "feeds.toml: feeds.acme.format: it is atom,"),
        (makefeed(config="nowhere.toml"), "bad argument config=nowhere.toml: No such file"),
    ):
        assert (run.status, run.stderr.count("\n")) == (2, 1)
        assert words in run.stderr
    assert sorted(path.name for path in makefeed.folder.iterdir()) == ["feeds.toml", "stories"]
