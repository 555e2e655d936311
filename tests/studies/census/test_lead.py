"""What the terminal and the report begin with."""

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE


def capture(url, body, year):
    return warcs.record(url, body, fields={"WARC-Date": f"{year}-05-01T00:00:00Z"})


def test_the_shares_of_pages_count_each_site_once(census):
    bodies = [DATA_TABLE + LAYOUT_TABLE, DATA_TABLE, "<p>One", "<p>Two"]
    records = [capture(f"http://a.com/{n}", body, 2020) for n, body in enumerate(bodies)]
    archive = census.folder / "a.warc"
    archive.write_bytes(b"".join(records) + capture("http://b.com/", LAYOUT_TABLE, 2020))
    run = census(source=archive, by="year")
    (row, _) = run.rows("by-year.csv")
    shares = [row[f"{kind}_pages_percent"] for kind in ("table", "data", "layout")]
    assert shares == ["75.00", "25.00", "62.50"]
    assert run.stdout.startswith("The only known year is 2020, so no change can be judged.\n")
    assert "what share of the pages have a data table? 25%." in run.stdout


def test_by_year_it_leads_with_the_change_and_not_with_the_pooled_figure(census):
    records = [capture("http://stray.com/", DATA_TABLE, 1999)]
    for n in range(16):
        for year, data in ((2002, n % 8), (2025, n % 8 + 1)):
            body = DATA_TABLE * data + LAYOUT_TABLE * (10 - data)
            records.append(capture(f"http://a{n}.com/", body, year))
    archive = census.folder / "a.warc"
    archive.write_bytes(b"".join(records))
    run = census(source=archive, by="year")
    for text in (run.stdout, run.report()):
        assert "The first year is 1999, and the last is 2025." in text
        assert "cannot be told: in 1999, only 1 site has tables" in text
        assert "with 10 sites or more is 2002, and the last is 2025." in text
        # Only pairing each site with itself can show so small a change.
        assert "The change of +10.0 points is more than chance" in text
        assert "40%" not in text[text.index("The first year") : text.index("Pages counted")]
    assert round(run.summary["total"]["data_percent"]) == 40
