"""The records of a typed frame: losses in brackets, split amounts, and rows that are no records."""

import pytest

from tests.tables.test_as_data import table


def columns(rows, before="<html lang=en>"):
    """The typed frame without its blank columns. None is a missing value."""
    frame = table(rows, before=before).to_pandas(typed=True).astype(object)
    found = frame.where(frame.notna(), None).to_dict("list")
    return {name: values for name, values in found.items() if set(values) != {""}}


def one_column(cells, name="Result"):
    rows = (f"Shop {number}|{cell}" for number, cell in enumerate(cells.split("|")))
    return columns(f"*Shop|*{name};{';'.join(rows)}")[name]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,480.25|(612.40)|93.10|(1,020.00)", [1480.25, -612.4, 93.1, -1020]),
        ("1.480,25|(612,40)", [1480.25, -612.4]),
        ("41|(96)|—|( 3 )", [41, -96, None, -3]),
        ("4.5%|(2.1%)|(11.0)%", [4.5, -2.1, -11]),
        ("$ 8,412|(317)|$ —|$(5)|$ (1,288)", [8412, -317, None, -5, -1288]),
        ("5,50 €|(2,25) €|(1,00 €)", [5.5, -2.25, -1]),
        ("(612.40)|(1,020.00)", [-612.4, -1020]),
        ("(1,200)|(450)", [-1200, -450]),
        ("120|(8)|112", [120, -8, 112]),
        ("$120|30|$150", [120, 30, 150]),
    ],
)
def test_an_accountant_s_brackets_are_negative(cells, values):
    assert one_column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        *("(1)|(2)|(12)", "1,200|(1)|3,400", "4.5|(2)|(3.1)", "(1999)|2001", "(212)|(415)"),
        *("-0.52|(0.11)|0.31|(0.09)", "1.5|(-2.1)", "(12.5%)|(87.5%)", "5|(12) (13)", "5|(12"),
        *("$5|(12%)", "$5|€(12)", "2024|$1,200|(30)"),
    ],
)
def test_other_brackets_stay_text(cells):
    assert one_column(cells) == cells.split("|")


@pytest.mark.parametrize(
    "rows",
    [
        "*|*Wage;Age|0.52;|(0.11);School|0.31;|(0.09);N|120",
        "*|*Wage;<td rowspan=2>Age|0.52;(0.11)",
        "*|*Wage;Age|0.52;Std. error|(0.11);School|0.31;(s.e.)|(0.09)",
        "*|*Wage;Mean|$520;SD|($110)",
        "*|*Hours|*Wage;Age|-0.2|0.52;its spread|(0.4)|(0.11)",
        "*|*Hours|*Wage;Age|0.2**|0.52**;|(0.4)|(0.11);N|120|120",
        "*|*Wage;Age|0.52;its spread|(0.11);<td colspan=2>Standard errors in parentheses.",
        "*Wage;0.52;(0.11);0.31;(0.09)",
        "*|*Mean|*Wage;Men|12.50|(0.11);Women|13.25|(0.09)",
    ],
)
def test_standard_errors_are_not_negative(rows):
    assert all(isinstance(value, str) for value in columns(rows)["Wage"])


def test_a_table_s_other_columns_settle_its_brackets():
    head = "*|*Note|*Mark|*2024|*2023|*2022|*SE"
    found = columns(f"{head};Tax|(14)|(1)|(317)|(5)|(250)|(1.5);Fees|3|(2)|41|7|(90)|2.5")
    assert list(found.values())[1:] == [
        *(["(14)", "3"], ["(1)", "(2)"]),
        *([-317, 41], [-5, 7], [-250, -90], ["(1.5)", "2.5"]),
    ]
    assert columns("*|*Sales|*Net loss;A|900|(30);B|800|(4)")["Net loss"] == [-30, -4]
    assert columns("*|*2024;Sales|90;Costs|(140);|(50)")["2024"] == [90, -140, -50]


@pytest.mark.parametrize(
    "rows",
    [
        "|<th colspan=3>2024||<th colspan=3>2023;Sales|$|8,412|||$|7,950|;Tax||(317|)|||(5|)",
        "|<td colspan=2>2024||<td colspan=2>2023|;Sales|$|8,412||$|7,950|;Tax||(317|)||(5|)",
        "|*2024|*|*|*2023|*|*;Sales|$|8,412||$|7,950|;Tax|$(|317|)|$ (|5|)",
        "|<th colspan=3>2024|<th colspan=3>2023;Sales|$|8,412||$|7,950|"
        ";Tax|<td colspan=2>(317|)|<td colspan=2>(5|)",
        "|<th colspan=3>2024|<th colspan=3>2023;Sales|$|8,412||$|7,950|"
        ";Tax|<td colspan=2>(317)||<td colspan=2>(5)|",
        "|<th colspan=3>2024|<th colspan=3>2023;Sales|$|8,412||<td colspan=2>7,950|"
        ";Tax||(317|)|<td colspan=2>(5|)",
        "|<th colspan=3>2024|<th colspan=3>2023;Sales|$|<td colspan=2>8,412|$|<td colspan=2>7,950"
        ";Tax||(317|)||(5|)",
        "|<th colspan=2>2024|<th colspan=2>2023;Sales|8412|€|7950|€;Tax|(317)|€|(5|) €",
    ],
)
def test_a_split_amount_is_whole(rows):
    assert columns(rows, before="") == {
        "column_1": ["Sales", "Tax"],
        "2024": [8412, -317],
        "2023": [7950, -5],
    }


def test_a_bracket_in_its_own_cell_is_an_accountant_s():
    assert columns("*|<th colspan=3>2024;Tax|$|(3|);Fees||(4|)")["2024"] == [-3, -4]
    assert columns("*|<th colspan=2>2024;Tax|12|;Fees|(4|)")["2024"] == [12, -4]


def test_a_statement_as_filed():
    rows = (
        "|<td colspan=7><b>Year ended</b>;|<td colspan=3><b>2024</b>||<td colspan=3><b>Change</b>"
        ";|<td colspan=7><i>(in millions)</i>;<td colspan=3>Revenue:|||||"
        ";Sales|$|8,412|(1)|||4.5|%;Grants|$|—||||—|%;Tax||(317|)|||(2.1|)%"
    )
    found = columns(rows)
    assert found["Year ended / 2024 / (in millions)"] == [None, 8412, None, -317]
    assert found["Year ended / Change / (in millions)"] == [None, 4.5, None, -2.1]
    assert found["column_4"] == ["", "(1)", "", ""]
    assert table(rows).types[1:3] == ["text", "money"]


@pytest.mark.parametrize(
    "rows",
    [
        "*Item|*Price|*Currency;Tea|5|EUR;Jam|6|EUR",
        "Tea|5|EUR;Jam|6|USD",
        "Fat|5|%;Salt|6|g",
        "Tea|5|$;Jam|6|$$",
        "*Key|*Code|*Sign;a|5|);b|6|#",
    ],
)
def test_a_column_of_units_keeps_them(rows):
    _, values, units = columns(rows).values()
    assert (values, all(units)) == ([5, 6], True)


@pytest.mark.parametrize(
    ("top", "header_rows"),
    [
        *(("Ann|absent|absent", 0), ("Ann|fehlt|fehlt", 0), ("Ann|DNF|DNS", 0)),
        *(("Ann|absent|away", 0), ("Ann|<td colspan=2>did not start", 0), ("Ann|No data|n.d.", 0)),
        *(("Name|Absent|Sick", 1), ("Name|Score|Score", 1), ("Form|Present|Absent", 1)),
        *(("Planet|mass|radius", 1), ("Shop|£|£", 1)),
        ("Shop|<td colspan=2>Sales", 1),
    ],
)
def test_a_first_record_is_no_header(top, header_rows):
    assert table(f"{top};Bob|12|14;Cy|11|9;Di|10|19").header_rows == header_rows


@pytest.mark.parametrize(
    "body",
    [
        "<th rowspan=3>2021;Oats|14;Rye|9",
        "<th rowspan=4>2021;<th rowspan=2>Oats;14;Rye|9",
        "<td rowspan=3>2021|<td rowspan=2>Oats|<td rowspan=2>14<tr>;Rye|9",
        "2021|Oats|14<tr><tr><td hidden>x;2021|Rye|9<tr height=0><td><td><td>",
    ],
)
def test_a_row_that_is_not_drawn_is_no_record(body):
    found = table(f"*Season|*Crop|*Tonnes;{body}")
    assert found.to_pandas(typed=True).values.tolist() == [[2021, "Oats", 14], [2021, "Rye", 9]]
    assert (found.header, len(found.to_pandas())) == (["Season", "Crop", "Tonnes"], 2)


def test_a_header_may_name_several_columns_alike():
    assert table("Town|Miles|Port|Miles;Bath|5|Hull|6;Ely|7|Rye|8").header_rows == 1


def test_years_under_the_header_belong_to_it():
    assert table("|<th colspan=2>June;|2024|2023;Sales|$5|$6").header[1] == "June / 2024"
    assert table("*Who|*From|*To;|1990|1994;Bob|1994|1998").header_rows == 1


def test_the_name_of_a_section_is_never_lost():
    found = columns("*No|*Qty|*Item|*A|*B;<td colspan=2>Teas|||;1|2|Green|a|b")
    assert (found["No"], found["Qty"]) == (["Teas", "1"], [None, 2])


def test_a_row_that_is_drawn_stays():
    rows = "*Season|*Crop;<th rowspan=2>2021|Oats;Rye;<th>2022;&nbsp|&nbsp"
    assert len(table(rows).to_pandas(typed=True)) == 4
