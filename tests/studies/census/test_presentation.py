"""Pages and charts that can be read: small groups, folds, scales, labels and the files."""

from xml.etree import ElementTree

import pytest

from tests.madeup import warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, page
from webstudy.runs.formatting import Figure
from webstudy.studies.census.groupings import read_groupings
from webstudy.studies.census.presentation import periods
from webstudy.studies.census.presentation.change_pages import ChangeRow, overall_answer
from webstudy.studies.census.presentation.charts import ChartPoint, DotChart, TimeChart
from webstudy.studies.census.presentation.gathering import gather
from webstudy.studies.census.results.intervals import ClusterSample, SampleSize
from webstudy.studies.census.results.pairing import PairedSample
from webstudy.studies.census.schema import CENSUS_FILES

SVG = "{http://www.w3.org/2000/svg}"
WORDS = {"file_name": "x.svg", "title": "T", "subtitle": "S", "axis": "A", "size_name": "Sites"}
AWKWARD = (
    "Manufacture of tobacco products and beverages, and of other things as well",
    *("W" * 70, "0123456789" * 20, "漢字" * 30, "ЩЮЖ — щюж " * 6, "😀" * 20, "@%m" * 20),
    "</text>&\x00\x07\x1b\ud800\uffff]]>",
)
MISPLACED_TEXTS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")];
    const boxes = texts.map(text => text.getBoundingClientRect());
    const isInside = a => a.left >= frame.left && a.right <= frame.right
        && a.top >= frame.top && a.bottom <= frame.bottom;
    const overlap = (a, b) => a != b && a.left < b.right && b.left < a.right
        && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
    const isMisplaced = a => !isInside(a) || boxes.some(b => overlap(a, b));
    return texts.filter((_, at) => isMisplaced(boxes[at])).map(text => text.textContent);
})"""


def point(label, *figure, sites=20, is_mostly_one_site=False):
    time = periods.month_number(label) if periods.is_date(label) else 0
    return ChartPoint(label, Figure(*figure), SampleSize(sites, is_mostly_one_site), time)


def over_time(points, **words):
    dates = periods.date_ticks([each.label for each in points])
    return TimeChart(**WORDS | words, lines=[points], dates=dates)


def plot_of(chart):
    return ElementTree.fromstring(chart.svg()).find(f"{SVG}g[@class='plot']")


def texts_of(chart):
    return [text.text for text in ElementTree.fromstring(chart.svg()).iter(f"{SVG}text")]


def awkward_charts():
    for text in AWKWARD:
        words = dict.fromkeys(("title", "subtitle", "axis", "size_name"), text)
        points = [point(text, 0.001, 0, 0.0025, sites=1_000_000), point("x", 1450, sites=1)]
        yield DotChart(**WORDS | words, points=points)
    months = [f"{2000 + n // 12}-{n % 12 + 1:02}" for n in range(120)]
    points = [point(month, 2, 1, 3, sites=1000 + n) for n, month in enumerate(months[2:])]
    strays = [point(month, 100, sites=1) for month in months[:2]]
    yield over_time([*strays, *points], axis=AWKWARD[0], title=AWKWARD[-1])


@pytest.mark.parametrize(
    ("key", "sites", "shown", "gathered"),
    [
        ("tld", {"a": 10, "b": 0, "c": 30, "d": 9, "e": 10}, ["c", "a", "e"], ["d", "b"]),
        ("tld", {"a": 1, "b": 10}, ["b", "a"], []),
        ("tld", {"a": 1, "b": 2}, [], ["b", "a"]),
        (
            "year",
            {"2025": 30, "2002": 10, "1999": 1, "1998": 2},
            ["2002", "2025"],
            ["1998", "1999"],
        ),
        ("rank", {"11 to 100": 90, "1 to 10": 10}, ["1 to 10", "11 to 100"], []),
        ("tld", {str(n): 99 - n for n in range(42)}, list(map(str, range(40))), ["40", "41"]),
    ],
)
def test_groups_are_sorted_by_size_and_the_small_ones_gathered(key, sites, shown, gathered):
    found = gather(read_groupings(key, ["rank"], False)[0], sites)
    assert (found.shown, found.gathered) == (shown, gathered)


@pytest.mark.parametrize(
    "outlier",
    [
        point("2004", 100, sites=1),
        point("2004", 100, 1, 100, is_mostly_one_site=True),
        point("2004", 100),
    ],
)
def test_one_site_does_not_set_the_scale(outlier):
    points = [point("2002", 2, 1, 4), point("2003", 3, 2, 5), outlier]
    for chart in (DotChart(**WORDS, points=points), over_time(points)):
        percentages = [text for text in texts_of(chart) if text.endswith("%")]
        assert percentages == ["0%", "1%", "2%", "3%", "4%", "5%", "100%"]
        assert {"Goes beyond the scale", "20", str(outlier.size.sites)} <= set(texts_of(chart))


def test_which_samples_are_mostly_one_site():
    samples = (([0, 0, 0], [5, 2, 2]), ([9, 0, 0], [1, 2, 2]), ([4, 0, 0], [4, 2, 2]))
    assert [ClusterSample(*x).size for x in samples] == [(3, True), (3, True), (3, False)]


def test_time_is_drawn_to_scale_and_the_band_has_a_gap_where_there_is_no_interval():
    points = [point("2002", 10, 5, 20), point("2003", 20, 10, 30), point("2004", 5, sites=3)]
    chart = over_time([*points, point("2012", 40, 30, 50)])
    across = [float(dot.get("cx")) for dot in plot_of(chart).iter(f"{SVG}circle")]
    assert (across[1] - across[0]) * 10 == pytest.approx(across[3] - across[0], abs=1)
    assert len(plot_of(chart).findall(f"{SVG}polygon")) == 2
    assert {"2002", "2012", "50%", "No interval, as n is under 10"} <= set(texts_of(chart))
    days = over_time([point(day, 5, 1, 9) for day in ("2024-01-15", "2024-01-16", "2024-03-01")])
    first, second, third = (float(dot.get("cx")) for dot in plot_of(days).iter(f"{SVG}circle"))
    assert 0 < 40 * (second - first) < third - first


def test_any_text_is_valid_whole_and_in_its_place(browser):
    charts = list(awkward_charts())
    for text, chart in zip(AWKWARD[:-1], charts, strict=False):
        assert "".join(texts_of(chart)).replace(" ", "").count(text.replace(" ", "")) == 5
    for chart in charts[-2:]:
        assert "</text>&" + "\ufffd" * 5 + "]]>" in texts_of(chart)
    tab = browser.new_page()
    tab.set_content("".join(chart.svg() for chart in charts))
    assert tab.evaluate(MISPLACED_TEXTS) == []


@pytest.mark.parametrize(
    ("new", "is_comparable", "verdict", "answer"),
    [
        ([(9, 10)] * 46, True, "rose", "1 changed by more than chance. X rose from 10% to 90%."),
        ([(1, 10)] * 46, True, "may be chance", "none has changed"),
        ([(1, 10)] * 7 + [(0, 0)] * 39, True, "cannot tell: only 7 sites", "No change can be"),
        ([(20, 10)] * 46, True, "cannot tell: not a share", "No change can be"),
        ([(9, 10)] * 46, False, "no verdict", "No change can be"),
    ],
)
def test_cannot_tell_says_why(new, is_comparable, verdict, answer):
    sides = (ClusterSample(*zip(*side, strict=True)) for side in ([(1, 10)] * 46, new))
    sample = PairedSample(*sides, is_comparable)
    assert ChangeRow("", sample, sample.change()).cells()[1] == verdict
    assert answer in overall_answer({"X": sample.change()})


def test_the_check_of_a_folder_knows_the_subfolder(tmp_path):
    (tmp_path / "charts").touch()
    assert "charts is a file" in CENSUS_FILES.conflict_reason(tmp_path)
    (tmp_path / "charts").unlink()
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts" / "mine.svg").touch()
    assert not CENSUS_FILES.conflict_reason(tmp_path)
    (tmp_path / "charts" / "values-a.svg").touch()
    assert "(charts/values-a.svg)" in CENSUS_FILES.conflict_reason(tmp_path)


def test_a_dead_name_in_two_gathered_groups_counts_once(web, census):
    web.add("a.com", page())
    names = ["domain,sector", "a.com,x", "a.com,y", "dead.com,x", "dead.com,y"]
    run = census(names=names, by="sector", settings={"WEBSTUDY_NETWORK_CHECK": False})
    row = run.report().partition("2 small groups</span></th>")[2].partition("</tr>")[0]
    assert row.startswith("<td>50</td><td>–</td><td>1</td><td>2</td><td>1</td>")


def rows_of(tab, caption):
    rows = tab.get_by_role("table", name=caption).locator("tbody tr")
    return [list(map(str.strip, text.split("\t"))) for text in rows.all_inner_texts()]


def test_a_report_and_a_comparison_of_many_groups(census, browser, tmp_path):
    (tmp_path / "m.toml").write_text(
        '[measures.cells]\ntitle = "Cells \\u0007 <td>"\ncount = "td"\n'
        '[measures.langs]\nvalues = "html::attr(lang)"\n'
    )

    def count(out, data):
        # Each of the sites a0 to a11 lies in two languages, which no other site has.
        languages = [(f"a{n}", f"{x}{chr(97 + n)}") for n in range(12) for x in "ab"]
        languages += [(f"b{n}", "de") for n in range(10)] + [(f"c{n}", "en") for n in range(11)]
        body = DATA_TABLE * data + LAYOUT_TABLE * (4 - data)
        records = [
            warcs.record(f"http://{site}.com/{lang}", f"<html lang={lang}>{body}")
            for site, lang in languages
        ]
        records += [warcs.record(f"http://d{n}.com/", "<html lang=fr>") for n in range(21)]
        (tmp_path / f"{out}.warc").write_bytes(b"".join(records))
        source = tmp_path / f"{out}.warc"
        return census(source=source, by="lang,tld,year", measures=tmp_path / "m.toml", out=out)

    old = count("old", data=1)
    new = count("new", data=3)
    assert len(new.rows("by-lang.csv")) == 24 + 3 + 1
    for path in new.folder.rglob("*.svg"):
        ElementTree.parse(path)
        assert f'href="{path.relative_to(new.folder)}"' in new.report()

    context = browser.new_context(viewport={"width": 360, "height": 700}, java_script_enabled=False)
    tab = context.new_page()
    tab.goto((new.folder / "report.html").as_uri())
    assert tab.locator(".lead").bounding_box()["y"] < 200
    assert (tab.locator("svg").count(), tab.locator("svg:visible").count()) == (6, 4)
    shares = rows_of(tab, "Tables by the language")
    assert [(row[0], row[1], row[3], row[5], row[6]) for row in shares] == [
        ("en", "75", "11", "11", "11"),
        ("de", "75", "10", "10", "10"),
        ("25 smaller groups", "75", "12", "33", "45"),
        ("total", "75", "33", "54", "66"),
    ]
    assert 'heading "Method" [level=2]' in tab.locator("main").aria_snapshot()
    assert tab.get_by_text("Korn and Graubard").is_hidden()
    tab.get_by_role("link", name="Method").click()
    assert tab.get_by_text("Korn and Graubard").is_visible()
    assert 0 <= tab.get_by_role("heading", name="Method").bounding_box()["y"] < 700
    tab.get_by_role("heading", name="langs").click()
    group, values = rows_of(tab, "The commonest values by the language")[-1]
    assert (group, values.split()[:4]) == ("24 smaller groups", ["aa:", "1", "of", "12"])
    assert rows_of(tab, "langs by the language")[-1][3:5] == ["12", "24"]
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.emulate_media(media="print")
    assert tab.evaluate(MISPLACED_TEXTS) == []
    assert tab.evaluate("[...document.querySelectorAll('table')].every(x => x.checkVisibility())")

    diff = census.report("--compare", old.folder, new.folder, "--out", out="diff")
    assert len(diff.rows("changes-by-lang.csv")) == 24 + 3 + 1
    tab.emulate_media(media="screen")
    tab.goto((diff.folder / "report.html").as_uri())
    assert "all tables” rose from 25% to 75%" in tab.inner_text(".lead")
    tab.get_by_role("link", name="By lang").click()
    caption = "% of all tables, and its change in points, by lang"
    assert [(row[0], row[1], row[-1]) for row in rows_of(tab, caption)] == [
        ("total", "rose", "33"),
        ("en", "rose", "11"),
        ("de", "rose", "10"),
        ("25 smaller groups", "rose", "12"),
    ]
    boxes = [cell.bounding_box() for cell in tab.locator(".verdict:visible").all()]
    assert max(box["x"] + box["width"] for box in boxes) < 344

    for name in ("measures-cells.by-tld.svg", "values-langs.svg", "by-tld-edited.svg"):
        (new.folder / name).touch()  # the first two are where an earlier release put them
    census.report("--by", "month", out="new")
    (new.folder / "by-month.csv").unlink()
    census.report(out="new")
    assert list(new.folder.rglob("*month*")) == []
    assert sorted(path.stem for path in new.folder.glob("*.svg")) == [
        *("by-lang", "by-letter", "by-tld", "by-tld-edited", "by-year", "measures")
    ]
