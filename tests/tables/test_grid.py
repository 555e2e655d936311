import random
import subprocess
import sys

import pytest

from webstudy.tables import TableTooLarge, read_tables


def table(rows):
    return read_tables(f"<table>{rows}</table>")[0]


@pytest.mark.parametrize(
    ("rows", "grid"),
    [
        ("", []),
        ("<tr><td>a<tr><td>b<td>c<tr>", ["a.", "bc", ".."]),
        ("<tr><td>a<td rowspan=2>b<td>c<tr><td colspan=3>d", ["abc", "dbd"]),
        ("<tr><th rowspan=2>a<th>b<tr><td>c<tr><td>d<td>e", ["ab", "ac", "de"]),
        ("<thead><tr><th rowspan=2>a<th>b<tbody><tr><td>c<td>d", ["ab", "cd"]),
        ("<tr><td rowspan=0>a<td>b<tr><td>c<tbody><tr><td>d", ["ab", "ac", "d."]),
        ("<tr><td>a<td rowspan=99999999999>b<tr><td>c", ["ab", "cb"]),
        ("<tr><td colspan=' +2px'>a<td colspan=''>b<td colspan=0>c<td colspan=-2>d", ["aabcd"]),
        ("<tr><td colspan=99999999>a", ["a" * 1000]),
        ("<tfoot><tr><td>c<tbody><tr><td>b<thead><tr><td>a", ["a", "b", "c"]),
        ("<tr><td hidden>x<td>a<tr style='display:none'><td>x<tbody hidden><tr><td>x", ["a"]),
        ("<form><tr><td>a</td></tr></form>", ["a"]),
    ],
)
def test_the_grid(rows, grid):
    assert ["".join(text or "." for text in row) for row in table(rows).grid] == grid


def test_random_spans_put_each_cell_where_chromium_does(browser):
    rng, tables = random.Random(4), []
    for _ in range(150):
        names = iter(range(99))
        groups = [
            "".join(
                "<tr>"
                + "".join(
                    f"<td colspan={rng.choice('1112')} rowspan={rng.choice('111230')}>{next(names)}"
                    for _ in range(rng.randint(1, 3))
                )
                for _ in range(rng.randint(1, 3))
            )
            for _ in range(2)
        ]
        tables.append(f"<table>{'<col width=40>' * 30}<tbody>{'<tbody>'.join(groups)}</table>")
    style = "table { table-layout: fixed; width: 1200px; border-spacing: 0 } td { padding: 0 }"
    html = f"<!doctype html><style>{style}</style>{''.join(tables)}"
    tab = browser.new_page()
    tab.set_content(html)
    seen = tab.evaluate(
        """[...document.querySelectorAll('table')].map(table => [...table.querySelectorAll('td')]
            .map(cell => [cell.textContent, cell.parentNode.rowIndex, cell.offsetLeft / 40]))"""
    )
    for ours, cells in zip(read_tables(html), seen, strict=True):
        for text, y, x in cells:
            assert ours.grid[y].index(text) == x


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("<tr><td>a<td>b<tr><td>1<td>2", 0),
        ("<thead><tr><td>a<td>b<tr><td>c<td>d<tbody><tr><td>1<td>2", 2),
        ("<tr><td><th>a<th>b<tr><th>x<td>1<td>2", 1),
        ("<tr><th>key<td>value<tr><th>key<td>value", 0),
        ("<tr><th>key<td><tr><th>key<td>value", 0),
        ("<tr><th rowspan=2>a<th colspan=2>b<tr><th>c<th>d<tr><td>1<td>2<td>3", 2),
        ("<tr><td colspan=2>Title<tr><th>a<th>b<tr><td>1<td>2", 2),
        ("<tr><th>a<th>b<tr><th colspan=2>Section<tr><td>1<td>2", 1),
        ("<tr><th>a<th>b<td>Notes<tr><td>1<td>2<td>3", 1),
        ("<tr><th>a<th>b<td>1<tr><th>c<th>d<td>2", 0),
        ("<tr><th>a<tr><td>1<tr><td>2", 1),
        ("<tr><td><b>a</b><td><font><strong>b</strong></font><tr><td>1<td>2", 1),
        ("<tr style='font-weight: 700'><td>a<td>b<tr><td>1<td>2", 1),
        ("<tr><td><b>Name</b><td><b>Price</b> (EUR)<tr><td>1<td>2", 1),
        ("<tr><td><b>a</b><td><b>b</b><tr><td><b>All</b><td><b>3</b><tr><td>x<td>3", 1),
        ("<tr><td><td colspan=2><b>a</b><tr><td><b>b</b><td><b>c</b><td><b>d</b><tr><td>1", 2),
        ("<tr><td><b>a</b><td><b>b</b><tr><td><b>1</b><td><b>2</b>", 0),
        ("<tr><td><b>key</b><td>value<tr><td><b>key</b><td>value", 0),
    ],
)
def test_header_rows(rows, count):
    assert table(rows).header_rows == count


def test_every_table_in_document_order():
    inner = "<table><tr><td>x<tr><td>y</table>"
    html = (
        f"<h2>Top</h2>\n<table><caption>The <i>outer</i></caption><tr><td>{inner}</table>\n{inner}"
    )
    outer, first, second = read_tables(html.encode("utf-16"), url="http://a.example/")
    assert (len(outer.grid), first.grid) == (1, second.grid)
    assert (outer.caption, first.caption, second.heading) == ("The outer", None, "Top")
    assert (second.index, second.line, second.url) == (2, 3, "http://a.example/")
    assert read_tables("") == []


def test_csv_keeps_text_and_disarms_formulas(tmp_path):
    cells = table('<tr><td>01<td>-5,5<td>say "é"<td>=1+1')
    assert cells.to_csv(tmp_path / "t.csv") == '01,"-5,5","say ""é""",\'=1+1\r\n'
    assert (tmp_path / "t.csv").read_bytes() == cells.to_csv().encode()
    signed = table("<tr><td>-3 dB<td>+0.5 (2%)<td>-1+cmd|x<td>-1 SUM(A1)")
    assert signed.to_csv() == "-3 dB,+0.5 (2%),'-1+cmd|x,'-1 SUM(A1)\r\n"
    powers = table("<tr><td>-1.5e-3<td>+2E+10<td>-4 × 10<sup>-2</sup><td>-1e+1+A1")
    assert powers.to_csv() == "-1.5e-3,+2E+10,-4 × 10⁻²,'-1e+1+A1\r\n"
    assert cells.to_csv(escape_formulas=False).endswith(",=1+1\r\n")


def test_pandas_gets_text_under_the_header():
    frame = table("<tr><th>a<th>b<tr><td>01<td>NA").to_pandas()
    assert frame.to_dict("records") == [{"a": "01", "b": "NA"}]
    two = table("<tr><th colspan=2>a<th rowspan=2>d<tr><th>b<th>c<tr><td>1<td>2<td>3")
    assert list(two.to_pandas().columns) == [("a", "b"), ("a", "c"), ("d", "d")]
    assert two.header == ["a / b", "a / c", "d"]
    assert table("").to_pandas().empty


@pytest.mark.parametrize(
    "rows",
    ["<tr>" + "<td colspan=1000>x" * 500 + "<tr>" * 500, "<tr><td rowspan=0>x" * 50_000],
    ids=["wide", "staircase"],
)
def test_a_grid_past_the_limit_is_refused_but_still_has_a_label(rows):
    huge = table(rows)
    assert huge.label in ("data", "layout")
    with pytest.raises(TableTooLarge):
        _ = huge.grid


def test_the_library_needs_no_scrapy_and_no_framework():
    code = (
        "import sys; from webstudy.tables import read_tables;"
        "print(read_tables('<table><tr><th>a<th>b<tr><td>1<td>2')[0].label,"
        "{'scrapy', 'twisted', 'numpy', 'lightgbm', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "data set()\n"
