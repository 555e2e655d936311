"""`scrapy report --compare`."""

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, page
from webstudy.runs.formatting import signed
from webstudy.studies.census.results.intervals import ClusterSample
from webstudy.studies.census.results.pairing import PairedSample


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
    assert 7 < float(a["change_low"]) < float(a["change"]) == 10 < float(a["change_high"]) < 14
    assert [row["verdict"] for row in (a, b, c)] == ["rose", "unknown", "unknown"]
    assert float(a["old_data_percent_high"]) > float(a["new_data_percent_low"])
    assert float(a["old_data_percent_low"]) == old.summary["groups"][0]["data_percent_low"]
    assert (b["new_data_percent"], c["change"], total["change"]) == ("", "", "6.84")
    assert [list(row.values()) for row in run.rows("sites.csv")] == [
        ["b.com", "went", "ok", "not_listed"],
        ["c.com", "came", "not_listed", "ok"],
    ]
    assert list(a)[13:15] == ["change_high", "verdict"]
    assert (a["data_percent_site_mean_change"], a["data_percent_site_mean_verdict"]) == (
        "10.0",
        "rose",
    )
    assert (a["table_pages_percent_change"], a["table_pages_percent_verdict"]) == ("0.0", "chance")
    for text in ("The change of +7 points ", "old.warc, begun on 20", "c.com (was not"):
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
        (census.report("--compare", out="old"), " report DIR [--sample"),
    ):
        assert (refused.status, why in refused.stderr) == (2, True)


def test_two_rules_for_choosing_pages_get_no_verdict(census, tmp_path):
    for out, table in (("old", LAYOUT_TABLE), ("new", DATA_TABLE)):
        records = (warcs.record(f"http://a{n}.com/", table) for n in range(12))
        (tmp_path / f"{out}.warc").write_bytes(b"".join(records))
    census(source=tmp_path / "old.warc", out="old")
    new = census(source=tmp_path / "new.warc", max_pages=3, out="new")
    rule = "up to 3 pages of a site, the home page and then those with the lowest hash"
    assert rule in new.report()
    run = compare(census)
    total = run.rows("changes.csv")[-1]
    assert {total[column] for column in total if column.endswith("verdict")} == {"unknown"}
    assert (total["change"], total["change_low"]) == ("100.0", "")
    for text in (run.stdout, run.report()):
        assert f"counted every page in the source. The new one counted {rule}" in text
        assert "chance" not in text


def paired(old, new):
    return PairedSample(*(ClusterSample(*zip(*side, strict=True)) for side in (old, new)))


@pytest.mark.parametrize(
    ("new", "verdict", "words"),
    [
        (
            [(n + 1, 20) for n in range(12)],
            "rose",
            "The change of +5.0 points is more than chance",
        ),
        ([(n // 2, 20) for n in range(12)], "fell", "The change of -15 points is more than chance"),
        ([(n or 9, 20) for n in range(12)], "chance", "may be chance"),
        ([(n, 20) for n in range(12)], "chance", "The change of 0 points may be chance"),
        ([(1, 20)] * 9 + [(0, 0)] * 3, "unknown", "in the new census, only 9 sites have tables"),
        ([(0, 0)] * 12, "unknown", "and unknown in the new census"),
    ],
)
def test_a_change_is_said_in_words(new, verdict, words):
    found = paired([(n, 20) for n in range(12)], new)
    assert found.change().verdict == verdict
    assert words in found.in_words("tables", ("the old census", "the new census"))


def test_an_interval_that_nearly_touches_zero_shows_its_side():
    shown = [signed(value, 1) for value in (0.0004, -0.04, 0.0, -1e-17, 0.06, -12.34)]
    assert shown == ["+0.0004", "-0.04", "0", "0", "+0.1", "-12.3"]
    old = [(300_000, 1_000_000 + n) for n in range(3000)]
    change = paired(old, [(data + 10, tables) for data, tables in old]).change()
    points, low, _, verdict = change.cells()[-4:]
    assert (points, low > 0, verdict) == (0.001, True, "rose")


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
