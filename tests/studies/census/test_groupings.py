"""`by=` and `scrapy report --by`."""

from xml.etree import ElementTree

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, page
from webstudy.studies.census.groupings import LETTER, SQL_FUNCTIONS, grouping_key, read_groupings
from webstudy.studies.census.lists.domains import read_domains

SVG = "{http://www.w3.org/2000/svg}"


def counts(run, key, *columns):
    return {x["group"]: [int(x[name]) for name in columns] for x in run.rows(f"by-{key}.csv")}


@pytest.mark.parametrize(
    ("function", "groups"),
    [
        (
            "rank_band",
            {"1": "1 to 10", "10": "1 to 10", "11": "11 to 100", "1000.0": "101 to 1000"},
        ),
        (
            "rank_band",
            dict.fromkeys(("1,001", "1.001", "1\xa0001", "#10000", "1e+04"), "1001 to 10000"),
        ),
        ("rank_band", dict.fromkeys(("", "0", "-3", "top", "2.5", None), "unknown")),
        ("tld_of", {"bbc.co.uk": "uk", "a.com:8080": "com", "a.xn--p1ai": "рф"}),
        ("tld_of", dict.fromkeys(("pages", "127.0.0.1:80", "[::1]", "site.v2"), "unknown")),
        ("as_group", {" a\n b ": "a b", "e\u0301": "é", "": "unknown", "total": "total (a value)"}),
    ],
)
def test_values_become_groups(function, groups):
    assert {value: SQL_FUNCTIONS[function](value) for value in groups} == groups


def test_keys_and_their_order():
    assert grouping_key(" Sector (NACE)/../x ") == "sector_nace_x"
    year, sector = read_groupings("Year, sector ,year", ["year", "sector"], False)
    assert (year.meaning, sector.key) == ("the column year of the list", "sector")
    order = ["-2", "0.25", "0.5", "9 to 5", "10 to 2", "a", "B", "unknown", "total"]
    assert sorted(order[3:] + order[2::-1], key=sector.sort_key) == order
    assert sorted(["other", "z", "a"], key=LETTER.sort_key) == ["a", "z", "other"]


def test_an_archive_by_what_its_pages_say(census):
    def record(url, body, date):
        return warcs.record(url, body, fields={"WARC-Date": date} if date else {})

    archive = census.folder / "a.warc"
    archive.write_bytes(
        record("http://a.com/", f"<html lang=de-AT>{LAYOUT_TABLE * 2}", "2002-03-04T00:00:00Z")
        + record("http://a.com/", f"<html lang=en>{DATA_TABLE}", "2025-01-01T00:00:00Z")
        + record("http://b.org/", f"<meta name=generator content='=Hugo 1'>{DATA_TABLE}", "")
    )
    run = census(source=archive, by="year", match="menu")
    assert counts(run, "year", "sites", "tables", "data_tables", "matching_tables") == {
        "2002": [1, 2, 0, 2],
        "2025": [1, 1, 1, 0],
        "unknown": [1, 1, 1, 0],
        "total": [2, 4, 2, 2],
    }
    assert run.rows("by-year.csv")[-1] == run.rows("summary.csv")[-1]
    assert [row["group"] for row in run.rows("summary.csv")] == ["a", "b", "total"]
    archive.unlink()
    later = census.report("--by", "lang,month", "--by", "generator,source,tld")
    assert {key: list(counts(later, key)) for key in later.summary["by"]} == {
        "lang": ["de", "en", "unknown", "total"],
        "month": ["2002-03", "2025-01", "unknown", "total"],
        "generator": ["'=Hugo", "unknown", "total"],
        "source": [str(archive), "total"],
        "tld": ["com", "org", "total"],
        "year": ["2002", "2025", "unknown", "total"],
    }
    (run.folder / "by-lang.csv").unlink()
    report = census.report().report()
    assert ("<h2>By month" in report, "<h2>By lang" in report) == (True, False)
    assert ElementTree.parse(run.folder / "by-year.svg").find(f".//{SVG}polyline") is not None
    refused = census.report("--by", "yaer")
    assert (refused.status, "did you mean year?" in refused.stderr) == (2, True)


def test_a_list_by_its_own_columns_in_shards(web, census):
    for name in ("a.com", "b.com", "c.com"):
        web.add(name, page())
    names = ["Rank;Domain;Sector", "7;a.com;News", "7;a.com;Shops", "70;b.com;Shops"]
    names += ["700;dead.com;News", ";c.com;"]
    assert (census(names=names, by="sektor").status, web.hits) == (2, [])
    settings = {"WEBSTUDY_NETWORK_CHECK": False}
    for shard in "12":
        census(names=names, by="sector", shard=f"{shard}/2", out=shard, settings=settings)
    run = census.report("--by", "rank", "--merge", *(census.folder / x for x in "12"), "--out")
    assert counts(run, "sector", "sites", "sites_reached", "tables") == {
        "News": [2, 1, 2],
        "Shops": [2, 2, 4],
        "unknown": [1, 1, 2],
        "total": [4, 3, 6],
    }
    assert counts(run, "rank", "pages") == {
        "1 to 10": [1],
        "11 to 100": [1],
        "101 to 1000": [0],
        "unknown": [1],
        "total": [3],
    }


def test_a_list_may_gain_a_column_after_its_census(web, census):
    web.add("a.com", page())
    census(names=["a.com"])
    asked = len(web.hits)
    run = census(names=["120,a.com"], by="rank")
    assert (counts(run, "rank", "tables")["101 to 1000"], len(web.hits)) == ([2], asked)


def test_a_manifest_by_its_own_columns(census):
    (census.folder / "a.html").write_text(page())
    rows = ["file,url,Année", "a.html,a.com,2002", "a.html,a.com/2,2003", "gone.html,b.com,2004"]
    (census.folder / "m.csv").write_text("\n".join(rows))
    run = census(source=census.folder / "m.csv", by="année")
    assert counts(run, "année", "sites", "pages") == {
        "2002": [1, 1],
        "2003": [1, 1],
        "total": [1, 2],
    }


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("domain,wave\na.com,Wave #1\n# a remark\nc.com,Süd", [["Wave #1"], ["Süd"]]),
        ("#;domain\n#1;a.com # ours\n#20;b.com", [["#1"], ["#20"]]),
        ("1,a.com # ours\n#2,b.com\n3,c.com", [["1"], ["3"]]),
        ("domain,sector,land\na.com,Food, drink,UK\nb.com,Food,UK,", [["", ""], ["Food", "UK"]]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_cells_of_a_list(tmp_path, text, cells, encoding):
    (tmp_path / "list.csv").write_text(text, encoding=encoding)
    targets = read_domains(str(tmp_path / "list.csv"), None).entries
    assert [[cell for _, cell in target.columns] for target in targets] == cells
