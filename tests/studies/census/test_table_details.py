"""extract=, match=, and what the reports say of the tables themselves."""

import json
import re

import pytest

from tests.madeup import warcs
from tests.madeup.replies import page

PRICES = "<table><tr><th>Item<th>Price<tr><td>Green<br>tea<td>$3"
PRICES += "<tr><td><a href=jam.pdf>Jam</a> <a href=//kim:pw@b.com/></a><td>$4</table>"
AGES = (
    "<table><caption>Ages</caption>"
    "<tr><td><b>Name</b><td><b>Age</b><tr><td>&lt;img src=x&gt;<td>31<tr><td>Bob<td>42</table>"
)
FRAME = "<table border=1><tr><td>Tea room<td><img src=a.png></table>"
SHOP = page(title="Shop", body=f"<h2>Offers</h2>\n{PRICES}\n{AGES}\n{FRAME}")


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "shop.warc").write_bytes(warcs.record("http://shop.example/", SHOP))
    return tmp_path / "shop.warc"


def extracts(run):
    return [json.loads(line) for line in (run.folder / "tables.jsonl").read_text().splitlines()]


def test_extract_writes_each_data_table_of_the_sites_that_count(web, census):
    web.add("shop.com", SHOP)
    web.add("alias.com", '<meta http-equiv=refresh content="0;url=//www.shop.com/">')
    run = census(names=["alias.com", "shop.com"], extract=1)
    prices, ages = extracts(run)
    assert [str(prices.pop("page_id"))] == [row["page_id"] for row in run.rows("pages.csv")]
    assert prices.pop("probability") > 0.5
    assert prices.pop("digest") == run.rows("tables.csv")[0]["digest"] != ages["digest"]
    assert list(prices)[-4:] == ["text_before", "text_after", "lang", "captured_at"]
    assert prices.pop("captured_at") == run.rows("pages.csv")[0]["captured_at"] != ""
    assert prices == {
        "site": "shop.com",
        "url": "https://www.shop.com/",
        "title": "Shop",
        "table_index": 0,
        "line": 2,
        "caption": None,
        "heading": "Offers",
        "kind": "relational",
        "header_columns": 0,
        "types": ["text", "money"],
        "links": [[[], []], [[], []], [["https://www.shop.com/jam.pdf", "https://b.com/"], []]],
        "header": ["Item", "Price"],
        "header_grid": [["Item", "Price"]],
        "rows": [["Green tea", "$3"], ["Jam", "$4"]],
        "text_before": "Offers",
        "text_after": "Ages Name Age <img src=x> 31 Bob 42 Tea room",
        "lang": None,
    }
    assert (ages["caption"], ages["header"]) == ("Ages", ["Name", "Age"])


def test_match_counts_and_narrows_the_extract_but_not_the_census(census, archive):
    run = census(source=archive, match="(?i)green tea|room", extract="yes")
    total = run.rows("summary.csv")[-1]
    assert [total[x] for x in ("tables", "matching_tables", "matching_data_tables")] == [
        "3",
        "2",
        "1",
    ]
    assert [row["matches"] for row in run.rows("tables.csv")] == ["1", "0", "1"]
    assert [record["heading"] for record in extracts(run)] == ["Offers"]
    assert "Matching: 2 tables" in run.stdout
    assert census(source=archive, match="other", extract=1).status == 2


def test_contents_sizes_accessibility_and_examples(census, archive, browser):
    run = census(source=archive)
    assert not (run.folder / "tables.jsonl").exists()
    page_id = {row["url"]: row["page_id"] for row in run.rows("pages.csv")}["http://shop.example/"]
    findings = run.rows("accessibility.csv")
    assert [(x["rule"], float(x["probability"]) > 0.5) for x in findings] == [
        ("WCAG 1.3.1", True),
        ("WCAG 1.3.1", False),
    ]
    assert [list(row.values())[:6] for row in findings] == [
        ["shop.example", "http://shop.example/", "3", "1", "no_header_cells", page_id],
        ["shop.example", "http://shop.example/", "4", "2", "layout_announced_as_data", page_id],
    ]
    summary = run.summary
    found = {problem: count for problem, count in summary["accessibility"].items() if count}
    assert found == {"no_header_cells": 1, "layout_announced_as_data": 1}
    assert summary["contents"] == {
        "pictures": {"data": 0, "layout": 1},
        "forms": {"data": 0, "layout": 0},
        "numbers": {"data": 2, "layout": 0},
        "prices": {"data": 1, "layout": 0},
    }
    assert summary["rows"]["3–5"] == summary["agreement"]["layout_2005"] | {"layout": 0}
    tab = browser.new_page()
    tab.goto((run.folder / "report.html").as_uri())
    for section in ("Accessibility", "How the two rules agree"):
        tab.get_by_role("link", name=section, exact=True).click()
    example = tab.get_by_role("table", name=re.compile("3 rows, 2 columns;.* line 2,"))
    assert "Green tea" in example.inner_text()
    assert "shop.example" in tab.get_by_role("table", name="Tables to look at").inner_text()


def test_an_example_is_only_text_and_a_huge_grid_is_reported(census, browser):
    huge = "<table role=table><tr>" + "<td colspan=1000>x" * 100 + "<tr>" * 100
    (census.folder / "a.html").write_text(AGES + huge)
    run = census(source=census.folder / "a.html", extract=1)
    assert (run.status, run.summary["total"]["data_tables"], len(extracts(run))) == (1, 2, 1)
    assert "the limit is 5,000,000 cells" in run.stdout
    tab = browser.new_page()
    tab.goto((run.folder / "report.html").as_uri())
    tab.get_by_role("link", name="How the two rules agree").click()
    assert tab.get_by_role("cell", name="<img src=x>").count() == 1
    assert tab.locator("img").count() == 0


def test_a_page_of_wide_spans_writes_little_and_says_so(census):
    wide = "<table role=table>" + f"<tr><td colspan=1000>{'x' * 50}" * 10 + "</table>"
    (census.folder / "a.html").write_text(wide * 30 + AGES)
    run = census(source=census.folder / "a.html", extract=1)
    written = extracts(run)
    assert (run.folder / "tables.jsonl").stat().st_size < 2_600_000
    assert (run.status, len(written) + len(run.rows("problems.csv"))) == (1, 31)
    assert written[-1]["caption"] == "Ages"


def test_a_table_that_is_on_every_page_is_one_distinct_table(census):
    pages = {"a.com/": PRICES + AGES, "a.com/2": AGES, "b.com/": f"<div>{AGES}</div>{FRAME}"}
    records = (warcs.record(f"http://{url}", body) for url, body in pages.items())
    (census.folder / "a.warc").write_bytes(b"".join(records))
    run = census(source=census.folder / "a.warc")
    counts = [(x["data_tables"], x["distinct_data_tables"]) for x in run.rows("summary.csv")]
    assert (counts, run.summary["distinct_data_tables"]) == (
        [("3", "2"), ("1", "1"), ("4", "2")],
        2,
    )
