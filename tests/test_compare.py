"""`scrapy report --compare`."""

import random

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, page
from webstudy.census.results.figures import Paired
from webstudy.items import SiteRow


def compare(runner, old="old", new="new"):
    return runner.report("--compare", runner.folder / old, runner.folder / new, "--out", out="diff")


def test_two_censuses(census, charlie, tmp_path):
    def survey(out, sites):
        bodies = {x: DATA_TABLE * data + LAYOUT_TABLE * (10 - data) for x, data in sites.items()}
        records = (warcs.record(f"http://{site}.com/", body) for site, body in bodies.items())
        (tmp_path / f"{out}.warc").write_bytes(b"".join(records))
        return census(source=tmp_path / f"{out}.warc", out=out)

    shares = {f"a{n}": n % 9 for n in range(18)}
    old = survey("old", shares | {"b": 5})
    survey("new", {site: data + 1 for site, data in shares.items()} | {"c": 0})
    run = compare(census)
    assert (run.status, run.stderr) == (0, "")
    a, b, c, total = run.rows("changes.csv")
    # Every site gained one table in ten: that is certain, though the two intervals overlap.
    assert [a[x] for x in ("change", "change_low", "change_high")] == ["10.0"] * 3
    assert float(a["old_data_percent_high"]) > float(a["new_data_percent_low"])
    assert float(a["old_data_percent_low"]) == old.summary["groups"][0]["data_percent_low"]
    assert (b["new_data_percent"], c["change"], total["change"]) == ("", "", "6.84")
    assert [list(row.values()) for row in run.rows("sites.csv")] == [
        ["b.com", "went", "ok", "not_listed"],
        ["c.com", "came", "not_listed", "ok"],
    ]
    for text in ("+10.0 to +10.0", "c.com (was not listed)"):
        assert text in run.stdout
        assert text in run.report()

    (tmp_path / "index.html").write_text(page())
    charlie(root=tmp_path, out="links")
    for refused, why in (
        (compare(census, new="links"), "compare two of a kind"),
        (
            census.report("--compare", tmp_path / "old", tmp_path / "new", "--out", out="old"),
            "else",
        ),
        (census.report("--compare", out="old"), "give it as: scrapy report DIR |"),
    ):
        assert (refused.status, why in refused.stderr) == (2, True)


def test_the_interval_of_a_change_covers_the_true_one():
    dice, covered = random.Random(5), 0
    for _ in range(100):
        paired = Paired()
        for _ in range(60):
            share, sides = dice.uniform(0.1, 0.5), []
            for rise in (0, 0.1):
                data = sum(dice.random() < share + rise for _ in range(20))
                sides.append(
                    SiteRow(*"xxxxx", 1, 20, data, 0, 0, 0) if dice.random() < 0.9 else None
                )
            paired.add(*sides)
        _, low, high = paired.change()
        covered += low <= 10 <= high
    assert 88 <= covered < 100


def test_two_link_checks(web, charlie):
    links = ("mended", "breaks", "dead", "doubtful", "removed", "inner")
    web.add("site.test", {"/": page(*links), "/breaks": page(), "/inner": page("hidden")})
    charlie(url="http://site.test/", out="old")
    down = Reply("", 503)
    pages = {"/": page(*links[:4], "inner"), "/mended": page(), "/doubtful": down, "/inner": down}
    web.add("site.test", pages)
    charlie(url="http://site.test/", out="new")
    run = compare(charlie)
    assert [
        (row["change"], row["target"].rpartition("/")[2]) for row in run.rows("changes.csv")
    ] == [
        *(("newly_broken", "breaks"), ("mended", "mended"), ("mended", "removed")),
        *(("still_broken", "dead"), ("unknown", "doubtful"), ("unknown", "hidden")),
    ]
    assert (run.status, run.summary["mended"]) == (1, 2)
    charlie(url="http://site.test/", exclude="dead", out="less")
    less = compare(charlie, "new", "less")
    assert (less.summary["mended"], less.summary["unknown"]) == (0, 1)
    assert "differ in exclude=" in less.stdout
    assert "Newly broken: 1\n- http://site.test/breaks on http://site.test/, line 1" in run.stdout


def test_a_folder_may_move_between_its_checks(charlie, tmp_path):
    for name, links in (("old", ("a", "b")), ("new", ("a",))):
        (tmp_path / f"{name} site").mkdir()
        (tmp_path / f"{name} site" / "index.html").write_text(page(*links))
        charlie(root=tmp_path / f"{name} site", out=name)
    run = compare(charlie)
    assert [row["change"] for row in run.rows("changes.csv")] == ["mended", "still_broken"]
    assert (run.status, run.summary["notes"]) == (0, [])
