"""What a builder of data sets reads of a table: its kind, types, links and digest."""

from datetime import datetime

import pytest

from webstudy.tables import read_tables
from webstudy.tables.values import read_column


def table(rows, url=None, before=""):
    """Rows are parted by `;` and cells by `|`. A cell that begins with `*` is a header cell."""

    def cell(text):
        if text.startswith("<t"):
            return text
        return f"<th>{text[1:]}" if text.startswith("*") else f"<td>{text}"

    html = "".join(f"<tr>{''.join(map(cell, row.split('|')))}" for row in rows.split(";"))
    return read_tables(f"{before}<table>{html}</table>", url)[0]


@pytest.mark.parametrize(
    ("rows", "kind", "header_rows", "header_columns"),
    [
        ("*Tea|*Price;Green|5;Black|6", "relational", 1, 0),
        ("Name|Year|Price;Green|1991|5.50;Black|1992|$6", "relational", 1, 0),
        ("<td colspan=2>Teas;Name|Price;Green|5;Black|6", "relational", 2, 0),
        ("Name|<td colspan=2>Price;|Low|High;Green|5|6;Black|6|7", "relational", 2, 0),
        ("Green|n/a;Black|6;White|7", "relational", 0, 0),
        ("Green|5;Black|6;White|7", "relational", 0, 0),
        ("Green|China;Black|India;White|China", "relational", 0, 0),
        ("*Land|*Capital|*People;*France|Paris|68;*Spain|Madrid|48", "relational", 1, 1),
        ("*Name|*Year|*Price;*Green|1991|5.50;*Black|1992|6.10", "relational", 1, 1),
        ("<b>ABC</b>|4.30|-0.90;<b>DEF</b>|13.00|-2.62", "relational", 0, 1),
        ("*Capital|Port;*People|4,885", "entity", 0, 1),
        ("<th colspan=2>Examplia;*Capital|Port;<th colspan=2>More;*People|4", "entity", 1, 1),
        ("Name:|Ann;Age:|31;Height:|170", "entity", 0, 1),
        ("Name|Ann;Town|Bath;Age|31;Job|Baker", "entity", 0, 1),
        ("*a|1|*b|2;*c|3|*d|4", "entity", 0, 1),
        ("*Property|*Value;*Colour|Red;*Weight|5 kg", "entity", 1, 1),
        ("|*Mon|*Tue;*Ann|8|9;*Bob|x|7", "matrix", 1, 1),
        ("*Region|*2023|*2024;*North|1,200|900;*South|5|7", "matrix", 1, 1),
        ("|2023|2024;North|12|9;South|5|7", "matrix", 1, 1),
        ("*a|*b|*Q1|*Q2;*North|*Tea|1|2;*North|*Jam|3|4", "matrix", 1, 2),
        ("Name|John Smith;Age|42;Height|180", "entity", 0, 1),
        ("Tea|Sold out|x;Coffee|$4|y;Milk|$2|z", "relational", 0, 0),
        ("Widget|1800|2000;Gadget|950|1200;Thing|300|400", "relational", 0, 0),
        ("Ann|<b>5</b>|<b>6</b>;Bob|3|4;Cy|1|2", "relational", 0, 0),
        ("*Born|<b>1950</b>;*Died|2000;*Job|Cook", "entity", 0, 1),
        ("Disk|Used|Free|Tax;a|1|2|3;b|4|5|", "relational", 1, 0),
        ("Land|2020 population|2019|2020;a|1|2|3;b|4|5|6", "relational", 1, 0),
        ("<thead><tr><td colspan=2>Title<tbody>;*A|*B;x|y", "relational", 3, 0),
        ("<th colspan=2>Title;*Born|1950|x;*Died|2000", "entity", 1, 1),
        ("*Fruit;Apple;Pear", "list", 1, 0),
        ("Ant|Cat|Eel;Bee|Dog|Fox", "list", 0, 0),
    ],
)
def test_kinds_and_headers(rows, kind, header_rows, header_columns):
    found = table(rows)
    assert (found.kind, found.header_rows, found.header_columns) == (
        kind,
        header_rows,
        header_columns,
    )


def test_a_title_is_no_name_of_a_column():
    box = table("<th colspan=2>Examplia;*Capital|Port", before="<h2>Lands</h2>")
    assert (box.header, box.caption, box.heading) == ([], "Examplia", "Lands")
    assert box.to_pandas().values.tolist() == [["Capital", "Port"]]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ("1.320,00|5,5|–|1.000", "number", [1320, 5.5, None, 1000]),
        ("1,320.00|1,250|.5", "number", [1320, 1250, 0.5]),
        (
            "1,234,567|1 000|1’000|12,34,567|−3|+4|0",
            "number",
            [1234567, 1000, 1000, 1234567, -3, 4, 0],
        ),
        ("0.125|1.250", "number", [0.125, 1.25]),
        ("-1.5e-3|4.2 × 10⁵", "number", [-0.0015, 420000]),
        ("12%|-3,5 %|n/a", "percent", [12, -3.5, None]),
        ("$1,250|-$3|($4)", "money", [1250, -3, -4]),
        ("1.320,00 €|€ 5", "money", [1320, 5]),
        ("2024-02-29|", "date", [datetime(2024, 2, 29), None]),
        ("1/2/2024|13/2/2024", "date", [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        ("Sept. 3rd, 1620|May 4 2024", "date", [datetime(1620, 9, 3), datetime(2024, 5, 4)]),
        ("29.2.2024 9:05", "date", [datetime(2024, 2, 29, 9, 5)]),
    ],
)
def test_a_column_with_a_type(cells, kind, values):
    assert read_column(cells.split("|")) == (kind, values)


@pytest.mark.parametrize(
    "cells",
    [
        *("1,250|2,500", "1.250|2", "€1.250", "1,5|2.5", "01|12", "1,250³|5", "5 kg|6 kg", "|-"),
        *("215 168|170 201", "3.9|3.11|3.12", "6.1.7601", "+4915112345678", "1,250 $"),
        *("$5|€6", "$5|6", "5%|6", "(5)|6", "3.9|3.10", "192.168.100.200", "+49 301 234", "12e3"),
        *(
            "1/2/2024|3/4/2024",
            "13/1/2024|1/13/2024",
            "1/2/24",
            "2023-02-29",
            "1-2",
            "9" * 20,
            "١٢",
        ),
    ],
)
def test_a_column_that_stays_text(cells):
    assert read_column(cells.split("|")).type == "text"


def test_a_typed_frame():
    rows = "*Tea|*Price|*Price||*Price_2;Green|1,250|$5.50|007|2024-01-02;<th colspan=5>More"
    rows += ";*Tea|*Price|*Price||*Price_2;Black||$6|8|2024-01-03"
    found = table(rows, before="<html lang=en-GB>")
    assert found.types == ["text", "number", "money", "text", "date"]
    frame = found.to_pandas(typed=True)
    assert list(frame) == ["Tea", "Price", "Price_3", "column_4", "Price_2"]
    assert [frame[name].dtype.kind for name in ("Price", "Price_3", "Price_2")] == ["i", "f", "M"]
    assert frame.iloc[0].tolist() == ["Green", 1250, 5.5, "007", datetime(2024, 1, 2)]
    assert (frame["Tea"][1], frame["Price"].isna().sum()) == ("More", 3)
    assert table(rows).types[1] == "text"
    assert table("12<br>345|12 345;7<br>100|7&nbsp;100").types == ["text", "number"]
    assert table("1|2;<td colspan=2>More;3|4").types == ["text", "number"]
    assert read_tables("<table>")[0].to_pandas(typed=True).empty


def test_links():
    links = "<a href=a>1</a><a href=a>2</a><a href=//b.test/#x>3</a><a href=h hidden>4</a>"
    rows = f"<td colspan=2>{links};<a href='javascript:x'>5</a>|<a href=mailto:a@b.test>6</a>"
    both = ["https://a.test/docs/a", "https://b.test/#x"]
    assert table(rows, "https://a.test/x", "<base href=/docs/>").links == [
        [both, both],
        [[], ["mailto:a@b.test"]],
    ]
    assert table("<a href=a>1</a>").links == [[["a"]]]


def test_a_digest_goes_by_what_the_cells_say():
    same = [
        "*a b|*c;10|x",
        "<b>a</b><br>b|<a href=z>c</a>;1<i>0</i> |<img alt=x>",
        "a b|c|<td hidden>z;<del>9</del>10|<select><option>x<option>y</select><tr hidden><td>z",
    ]
    assert {table(rows, before=f"<h1>{len(rows)}</h1>").digest for rows in same} == {
        "4e015fb104edecdb"
    }
    others = [
        "a b|c;1<sup>0</sup>|x",
        "a b|c|10|x",
        "a b|c;10|<img alt=y>",
        "a b|c;10|<td colspan=2>x",
    ]
    assert len({table(rows).digest for rows in [same[0], *others]}) == 5
