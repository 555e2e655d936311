"""`shard=` and `scrapy report --merge`."""

import random
import re
import shutil
from collections import Counter

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, page, redirect
from webstudy.runs.errors import BadInput
from webstudy.studies.census.results.merging import merged
from webstudy.studies.census.shards import Shard

FILES = ("summary", "sites", "tables", "accessibility", "failures", "problems")


def assert_same(whole, parts):
    for name in FILES:
        assert parts.rows(f"{name}.csv") == whole.rows(f"{name}.csv"), name
    of_the_run = dict.fromkeys(("arguments", "times", "runs", "versions"))
    assert parts.summary | of_the_run == whole.summary | of_the_run
    figures = (
        re.search("<h2>By first.*<h2>Beside", run.report().replace(str(run.folder), ""), re.DOTALL)
        for run in (whole, parts)
    )
    # A page on the web gets no saved copy.
    about_copies = r'<a href="copies/.*?</a>|No\S+copy|<p class="soft">A line holds.*?</p>|[\s·]'
    assert len({re.sub(about_copies, "", found[0], flags=re.DOTALL) for found in figures}) == 1
    assert parts.status == whole.status


def merge(census, *names, out="merged"):
    return census.report("--merge", *(census.folder / x for x in names), "--out", out=out)


def test_each_site_has_one_shard_and_always_the_same():
    names = [f"site{number}.com" for number in range(4000)]
    shares = [[name for name in names if Shard(k, 8).has(name)] for k in range(1, 9)]
    assert Counter(name for share in shares for name in share) == Counter(names)
    assert all(420 < len(share) < 580 for share in shares)
    assert shares[2][:3] == ["site31.com", "site70.com", "site71.com"]


@pytest.mark.parametrize("text", ["0/8", "9/8", "3", "3/0", "a/b", "1/2/3", "1/1000000"])
def test_a_bad_shard(text):
    with pytest.raises(ValueError, match="K from 1 to N"):
        Shard.read(text)


def test_shards_of_a_crawl_give_the_figures_of_one_run(web, census):
    dice = random.Random(9)
    names = [f"{'ab'[number % 2]}{number}.com" for number in range(48)]
    for name in names[:30]:
        body = DATA_TABLE * dice.randrange(3) + LAYOUT_TABLE * dice.randrange(3)
        web.add(name, {"*": page("1", body=body)}, https="refused")
    web.add("unlisted.org", page(), https="refused")
    for name in names[30:45]:
        landing = dice.choice([*names[:3], "unlisted.org"])
        web.add(name, redirect(f"http://{landing}/"), https="refused")
    listed = [*names, "not a name"]
    whole = census(names=listed, out="whole", extract=1)
    shards = [census(names=listed, shard=f"{k}/3", out=f"s{k}", extract=1) for k in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard.sites) == sorted(names)
    assert sum(x.summary["outcomes"]["ok"] for x in shards) > whole.summary["outcomes"]["ok"]
    for _ in range(2):
        parts = merge(census, "s3", "s1", "s2")
        assert_same(whole, parts)
    extracts = ((x.folder / "tables.jsonl").read_text() for x in (whole, parts))
    assert len({re.sub('"captured_at": ".*?"', "", text) for text in extracts}) == 1
    assert whole.summary["total"]["data_percent_low"] is not None

    hits = len(web.hits)
    assert_same(whole, census(names=listed, out="merged", extract=1))
    assert len(web.hits) == hits
    other = census(names=listed, shard="2/3", out="s1", extract=1)
    assert (other.status, "other input" in other.stderr) == (2, True)


def test_shards_of_an_archive_and_what_merging_refuses(census, tmp_path):
    records = [warcs.record(f"http://s{n % 20}.com/{n}", page()) for n in range(60)]
    records[30] = records[30][:-40]
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    whole = census(source=tmp_path / "a.warc", out="whole")
    for name, shard in (("one", "1/2"), ("two", "2/2"), ("third", "3/30")):
        census(source=tmp_path / "a.warc", shard=shard, out=name)
    assert_same(whole, merge(census, "one", "two"))
    assert whole.summary["problem_count"] == 1

    census(source="sample", shard="2/2", out="sample")
    census(range="aaa-aaz", shard="1/1", out="pending")
    for number, name in enumerate(("html", "copy"), 1):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.html").write_text(page())
        census(source=tmp_path / name, shard=f"{number}/2", out=f"of-{name}")
    shutil.copytree(tmp_path / "one", tmp_path / "again")
    for folders, out, why in (
        ("one", "new", "shards are missing: 2/2$"),
        ("third", "new", "missing: 1/30, 2/30, 4/30"),
        ("one two again", "new", "overlap: .*one and .*again are both 1/2"),
        ("one third", "new", "do not match: .*one is 1/2, and .*third is 3/30"),
        ("one sample", "new", "do not match: .* differ in source="),
        ("of-html of-copy", "new", "do not match: .* their folder's name"),
        ("whole two", "new", "whole is no shard"),
        ("one nowhere", "new", "nowhere holds no census.sqlite"),
        ("pending", "new", "1/1 in .* is incomplete"),
        ("one two", "two", "holds a census of its own"),
    ):
        paths = [tmp_path / name for name in folders.split()]
        with pytest.raises(BadInput, match=why), merged(paths, tmp_path / out):
            pass
    refused = merge(census, "two", out="new")
    assert (refused.status, refused.stderr) == (2, "webstudy: shards are missing: 1/2\n")
    assert not (tmp_path / "new").exists()
