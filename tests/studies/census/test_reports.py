import csv
import json
import re

import pytest

from tests.madeup import processes, replies, warcs
from tests.madeup.forking import Fork
from tests.madeup.replies import page
from webstudy.items import MeasureCounts, SiteCounts
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results import figures
from webstudy.studies.census.results.study_2005 import TABLE_1

SUMMARY_COLUMNS = (
    "group,sites,sites_reached,pages,tables,data_tables,layout_tables,data_percent,"
    "data_percent_low,data_percent_high,data_tables_2005,layout_tables_2005,data_percent_2005,"
    "data_percent_site_mean,pages_with_data_table,distinct_data_tables,"
    "data_percent_site_mean_low,data_percent_site_mean_high,"
    "table_pages_percent,table_pages_percent_low,table_pages_percent_high,"
    "data_pages_percent,data_pages_percent_low,data_pages_percent_high,"
    "layout_pages_percent,layout_pages_percent_low,layout_pages_percent_high"
)


def site(name, tables, data):
    return SiteCounts(name, name[0], 1, tables, data)


def rows_of(sites):
    return {group: tally.row(group) for group, tally in figures.tally(sites, {}).items()}


def test_the_studys_table_1_through_the_pipeline_gives_its_totals(tmp_path):
    spider = processes.ROOT / "tests" / "studies" / "census" / "study_spider.py"
    command = ("scrapy", "runspider", spider, "-a", "range=a-z", "-a", f"out={tmp_path}")
    run = processes.finish(Fork(*command), tmp_path)
    rows = {row["group"]: row for row in run.rows("summary.csv")}
    columns = ("pages", "tables", "data_tables_2005", "layout_tables_2005", "data_percent_2005")
    assert [rows["total"][key] for key in columns] == [
        "184763",
        "1499103",
        "134180",
        "1364923",
        "8.95",
    ]
    assert list(rows) == [*TABLE_1, "total"]
    assert rows["v"]["data_percent_2005"] == "8.00"
    assert rows["d"]["data_percent_2005"] == "8.40"  # the study cut 8.3987 off at 8.39


def test_the_interval_is_over_sites_and_needs_ten_with_tables():
    extremes = [site(f"a{n}", 1000, 1000 * (n % 2)) for n in range(10)]
    row = rows_of(extremes)["a"]
    # Ten coins; an interval over the 10,000 tables would give 49 to 51.
    assert 10 < row.data_percent_low < 20 < row.data_percent == 50 < 80 < row.data_percent_high < 90
    row = rows_of([*extremes[:9], site("az", 0, 0)])["a"]
    assert (row.data_percent_low, row.data_percent_high) == (None, None)


def test_the_mean_over_sites_is_not_dominated_by_a_large_one():
    sites = [site("a1", 990, 0), site("a2", 10, 10), site("a3", 0, 0), site("b", 0, 0)]
    a, b = rows_of(sites).values()
    assert (a.data_percent, a.data_percent_site_mean) == (1, 50)
    assert (b.data_percent, b.data_percent_site_mean, b.data_percent_2005) == (None, None, None)


@pytest.mark.parametrize(
    ("of", "large", "small", "mean", "has_interval"),
    [
        ("img", (90, 900, 100, 1), (1, 2, 1, 1), 46, True),
        ("", (90, 0, 100, 10), (3, 0, 1, 1), 91, True),
        ("img", (900, 90, 100, 1), (1, 2, 1, 1), 145, False),
    ],
)
def test_the_site_mean_of_a_measure(of, large, small, mean, has_interval):
    tally = figures.MeasureTally(MeasureDefinition("m", "a", of, "", ""))
    for counts in (large, *[small] * 9, (0, 0, 0, 0)):
        tally.add("", MeasureCounts(*counts))
    row = tally.row("total", "total")
    assert (row.site_mean, row.site_mean_low is not None) == (pytest.approx(mean), has_interval)


@pytest.mark.parametrize(
    ("sizes", "named"),
    [([5] * 3, None), ([7], None), ([9, 1], ("a0", "90")), ([25] + [5] * 15, ("a0", "25"))],
)
def test_a_site_that_holds_a_large_part_of_the_tables(sizes, named):
    sites = [site(f"a{n}", size, 0) for n, size in enumerate(sizes)]
    assert figures.tally(sites, {})["a"].tables.dominant_site() == named


def test_the_files_and_their_columns(census):
    nested = f"<table><tr><td>{replies.LONG_LAYOUT_TABLE}{replies.DATA_TABLE}</table>"
    archive = census.folder / "a.warc"
    archive.write_bytes(
        warcs.record("http://www.b.example/", page(title="B", body=nested))
        + warcs.record("http://9.example/", page(title="Nine", body=""))
    )
    run = census(source=archive)
    files = run.figures()
    files["tables.csv"] = re.sub(r",data,0\.\d+,", ",data,P,", files["tables.csv"])
    files["tables.csv"] = re.sub(r",[0-9a-f]{16}\n", ",DIGEST\n", files["tables.csv"])
    page_ids = {row["url"]: row["page_id"] for row in run.rows("pages.csv")}
    page_id = page_ids["http://www.b.example/"]
    files["tables.csv"] = files["tables.csv"].replace(f",{page_id},b.", ",PAGE,b.")
    assert files == {
        "summary.csv": f"{SUMMARY_COLUMNS}\n"
        "b,1,1,1,3,1,2,33.33,,,2,1,66.67,33.33,1,1,,,100.00,,,100.00,,,100.00,,\n"
        "other,1,1,1,0,0,0,,,,0,0,,,0,0,,,0.00,,,0.00,,,0.00,,\n"
        "total,2,2,2,3,1,2,33.33,,,2,1,66.67,33.33,1,1,,,50.00,,,50.00,,,50.00,,\n",
        "sites.csv": "site,group,outcome,final_url,title,"
        "pages,tables,data_tables,data_tables_2005,"
        "pages_failed\n9.example,other,ok,http://9.example/,Nine,1,0,0,0,0\n"
        "b.example,b,ok,http://www.b.example/,B,1,3,1,2,0\n",
        "tables.csv": "url,table_index,label,probability,label_2005,rows,columns,depth,line,"
        "has_pictures,has_forms,has_numbers,has_prices,has_header_cells,announced_as_data,matches,"
        "page_id,site,digest\n"
        "http://www.b.example/,0,layout,0.008,data,1,1,0,1,0,0,0,0,0,0,,PAGE,b.example,\n"
        "http://www.b.example/,1,layout,0.002,data,11,1,1,1,0,0,0,0,0,0,,PAGE,b.example,\n"
        "http://www.b.example/,2,data,P,layout,2,2,1,1,0,0,1,0,0,0,,PAGE,b.example,DIGEST\n",
        "problems.csv": "where,what\n",
    }
    summary = run.summary
    assert list(summary["total"]) == list(summary["groups"][0]) == SUMMARY_COLUMNS.split(",")
    assert summary["arguments"]["source"] == str(archive)
    assert summary["times"]["started"] <= summary["times"]["finished"]

    reports = [path for path in run.folder.iterdir() if path.suffix in (".csv", ".json", ".html")]
    before = {path: path.read_bytes() for path in reports}
    for path in reports:
        path.unlink()
    assert census.report().status == 0
    assert {path: path.read_bytes() for path in reports} == before


def test_text_from_the_web_stays_text(census):
    folder = census.folder / "=<img src=x onerror=alert(1)>\x1b[2J"
    folder.mkdir()
    (folder / "a.html").write_text(page(title="=HYPERLINK(1)"))
    (folder / "b.warc").write_text("junk")
    run = census("-O", census.folder / "pages.csv", source=folder)
    (row,) = run.rows("sites.csv")
    assert (row["site"][:3], row["title"]) == ("'=<", "'=HYPERLINK(1)")
    with (census.folder / "pages.csv").open(encoding="utf-8") as export:
        assert next(csv.DictReader(export))["site"].startswith("'=")
    assert "<img" not in (run.folder / "report.html").read_text()
    assert "\x1b" not in run.stdout


def test_an_export_to_standard_output_has_it_to_itself(census):
    run = census("-o", "-:json", source="sample")
    assert len(json.loads(run.stdout)) == run.summary["total"]["pages"]
    assert "Report:" in run.stderr


def test_the_report_in_a_browser_at_the_width_of_a_phone(census, browser):
    run = census(source="sample")
    tab = browser.new_page(viewport={"width": 360, "height": 700})
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto((run.folder / "report.html").as_uri())
    assert len(requests) == 1
    assert tab.evaluate("document.documentElement.scrollWidth") == 360

    total = run.summary["total"]
    letters = tab.get_by_role("table", name="first letter")
    smaller = f"{len(run.rows('summary.csv')) - 2} smaller groups"
    assert letters.get_by_role("rowheader").all_inner_texts() == ["a", smaller, "total"]
    assert "8.95" not in letters.inner_text()
    tab.get_by_role("link", name="Beside the 2005 study").click()
    beside = tab.get_by_role("table", name="By the 2005 rule").get_by_role("row").last
    assert beside.inner_text().split()[-2:] == [f"{total['data_percent_2005']:.0f}", "8.95"]
    assert tab.get_by_role("img", name="first letter").locator(".plot .interval").count() == 3
    text = tab.inner_text("main")
    assert "leave out classifier error" in text
    assert f"{round(1e6 * total['data_tables'] / total['pages'], -4):,.0f}" in text


def test_a_terminal_that_knows_only_ascii(census):
    run = census(source="sample", env={"PYTHONIOENCODING": "ascii"}, popen={})
    assert (run.status, run.stderr, "total" in run.stdout) == (0, "", True)


def test_a_report_leads_to_each_finding_and_says_why_it_has_no_interval(census, browser):
    name = "a-site-whose-name-is-very-long-indeed-and-goes-on-and-on.example"
    unmarked = replies.DATA_TABLE.replace("<th", "<td")
    announced = replies.LAYOUT_TABLE.replace("<table", "<table summary=menu")
    first, second = f"http://{name}/{'long/' * 30}", f"http://{name}/?a=1&b=2"
    archive = census.folder / "a.warc"
    archive.write_bytes(
        warcs.record(first, announced * 8)
        + warcs.record(second, "\n\n" + unmarked)
        + warcs.record("http://b.example/", replies.DATA_TABLE)
    )
    run = census(source=archive)
    tab = browser.new_page(viewport={"width": 360, "height": 700})
    tab.goto((run.folder / "report.html").as_uri())
    for section in ("Accessibility", "How the two rules agree"):
        tab.get_by_role("link", name=section, exact=True).click()
    findings = tab.get_by_role("table", name="Tables to look at")
    assert [
        (row.locator("strong").inner_text(), row.locator("a").last.get_attribute("href"))
        for row in findings.locator("tbody tr").all()[:2]
    ] == [("Data without header cells", second), ("Layout announced as data", first)]
    assert f"{second}, line 3" in findings.inner_text()
    assert findings.get_by_role("rowheader").first.bounding_box()["width"] < 160
    assert findings.bounding_box()["width"] < 360
    assert first in tab.locator(".examples .url").all_inner_texts()
    files = {link.get_attribute("href") for link in tab.locator("a:has(code)").all()}
    assert (
        {"summary.csv", "pages.csv", "by-letter.svg"}
        <= files
        <= {x.name for x in run.folder.iterdir()}
    )
    for text in (tab.inner_text("main"), run.stdout):
        assert "no interval, as only 2 sites have tables" in text
        assert f"One site, {name}, holds 90% of the tables" in text
    assert "These two figures have no interval" in tab.inner_text("main")
