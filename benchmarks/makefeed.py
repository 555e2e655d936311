"""MakeFeed under the article's load, beside merely zipping the files that it made.

python -m benchmarks.makefeed
"""

import json
import random
import subprocess
import tempfile
import time
import zipfile
from itertools import accumulate
from pathlib import Path

from benchmarks.measure import measure, verdict
from tests.studies.feeds import news

FEEDS = 250
TOPICS = 2000
STORIES = 10_000
TOPICS_OF_A_FEED = 20
TOPICS_OF_A_STORY = 2
PARAGRAPHS = 7
WORDS_IN_ONE = 55


def generate(folder, stories):
    """A third each of wire files, NITF files, and RSS items in files of a hundred."""
    dice = random.Random(stories)
    words = ["".join(dice.choices("etaoinshrdlcum", k=dice.randint(2, 9))) for _ in range(20_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    files = {}
    items = []
    for n in range(stories):
        *lines, last = (
            " ".join(dice.choices(words, cum_weights=zipf, k=WORDS_IN_ONE)).capitalize() + "."
            for _ in range(PARAGRAPHS)
        )
        subjects = (f"subject{x}" for x in dice.sample(range(TOPICS), TOPICS_OF_A_STORY))
        lines.append(f"{last} R&amp;D in España: {' and '.join(subjects)}.")
        headline = f"{' '.join(dice.choices(words, k=7)).capitalize()} {n}"
        body = "".join(f"<p><em>{line[:9]}</em>{line[9:]}</p>" for line in lines)
        if n % 3 == 0:
            files[f"stories/{n}.txt"] = news.wire(f"\a{headline}", *lines, id=n)
        elif n % 3 == 1:
            files[f"stories/{n}.xml"] = news.nitf(headline, body, f'<doc-id id-string="{n}"/>')
        else:
            items.append(news.item(headline, body, link=f"http://paper.test/{n}"))
    for start in range(0, len(items), 100):
        files[f"stories/{start}.rss"] = news.rss(*items[start : start + 100])
    topics = {
        f"t{n}": {"any": [f"subject{n}", f"matter{n} of state"], "none": [f"not{n}"]}
        for n in range(TOPICS)
    }
    feeds = {
        f"f{n}": {
            "topics": dice.sample(list(topics), TOPICS_OF_A_FEED),
            "format": news.FORMATS[n % len(news.FORMATS)],
        }
        for n in range(FEEDS)
    }
    news.put(folder, files | {"feeds.toml": news.toml(feeds, topics=topics)})


def run(folder):
    arguments = ("-a", f"config={folder / 'feeds.toml'}", "-a", f"out={folder / 'run'}")
    cost = measure("scrapy", "crawl", "makefeed", *arguments, stdout=subprocess.DEVNULL)
    assert cost.status == 0
    return cost, json.loads((folder / "run" / "summary.json").read_text())


def zipping(folder):
    """CPU seconds, with the files already in memory."""
    seconds = 0
    for path in folder.glob("outbox/*/*.zip"):
        files = news.unpacked(path)
        began = time.process_time()
        with zipfile.ZipFile(folder / "peer.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        seconds += time.process_time() - began
    return seconds


def main():
    with tempfile.TemporaryDirectory() as name:
        small = Path(name, "small")
        full = Path(name, "full")
        generate(small, STORIES // 10)
        generate(full, STORIES)
        tenth = run(small)[0]
        (cost, summary) = run(full)
        peer = zipping(full)
        again = run(full)[0]
    assert (summary["stories"], summary["results"]["delivered"]) == (STORIES, FEEDS)
    sent = sum(feed["stories"] for feed in summary["feeds"])
    print(f"{sent / FEEDS:.0f} stories a feed: {sent:,} sent, {summary['marked_up']:,} marked up")
    print(f"{cost.cpu:.1f} CPU s and {cost.seconds:.1f} s; zipping alone {peer:.1f} CPU s")
    print(f"the next run, with nothing new: {again.cpu:.1f} CPU s")
    ratio = cost.cpu / peer
    growth = cost.seconds / tenth.seconds
    verdict(
        {
            f"under 500 MB: {cost.megabytes:.0f} MB": cost.megabytes < 500,
            f"at most 5 times the CPU of zipping: {ratio:.1f}": ratio <= 5,
            f"ten times the stories in at most 12 times the time: {growth:.1f}": growth <= 12,
        }
    )


if __name__ == "__main__":
    main()
