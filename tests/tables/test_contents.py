import pytest

from tests.tables import chromium
from webstudy.pages.parsing import parse_html
from webstudy.tables.accessibility import is_announced_as_data
from webstudy.tables.contents import find_contents
from webstudy.tables.structure import find_tables


@pytest.mark.parametrize(
    ("cell", "held"),
    [
        ("We opened in 1999", ""),
        ("Room 4", ""),
        ("1.320,00", "numbers"),
        ("\n-12 %\n", "numbers"),
        ("3 kg", "numbers"),
        ("$<b>5</b>", "numbers prices"),
        ("from 12,50 € a night", "prices"),
        ("about USD 40", "prices"),
        ("about 40\n    euros", "prices"),
        ("Europe's 40 EURO STOXX in dollars", ""),
        ("40<td>$", "numbers"),
        ("(\n    \n-\n    \n4)", "numbers"),
        ("<img src=a.png>", "pictures"),
        ("<img src=gap.gif width=1 height=9><input type=HIDDEN>", ""),
        ("<select></select>", "forms"),
        ("<table><tr><td>$5<td><img><input></table>", ""),
        ("<img><table></table>$5", "pictures numbers prices"),
    ],
)
def test_what_a_table_holds(cell, held):
    document = parse_html(f"<table><tr><td>word<td>{cell}")
    found = find_contents(document, find_tables(document))[0]
    assert [name for name, is_held in found._asdict().items() if is_held] == held.split()


def test_what_a_screen_reader_announces_agrees_with_chromium(browser):
    row = "<tr><td>a<td>b"
    stripes = "".join(f"<tr bgcolor={colour}><td>a<td>b" for colour in ("red", "blue") * 2)
    tables = [
        *(f"<table {x}>{row * 2}" for x in ("", "border=0", "border", "border=1", "summary=s")),
        *(f"<table {x} border=1>{row * 2}" for x in ("role=presentation", "role=grid")),
        *(
            f"<table>{part}{row}"
            for part in ("<caption>c</caption>", "<thead>", "<tfoot>", "<col>")
        ),
        *(f"<table>{row}<tr>{cell}" for cell in ("<th>h", "<td scope=row>h", "<td abbr=h>h")),
        *(f"<table>{row * count}" for count in (19, 20)),
        *(f"<table cellspacing={x}><tr><td bgcolor=red>a<td>b" for x in (0, 2)),
        "<table border=1><tr><td>alone",
        "<table><tr><td style='border: 1px solid'>a<td>b",
        f"<table>{stripes}",
    ]
    html = "</table>".join(tables)
    ours = [is_announced_as_data(table) for table in find_tables(parse_html(html))]
    theirs = map(bool, chromium.announced(browser, html))
    assert list(zip(tables, ours, strict=True)) == list(zip(tables, theirs, strict=True))
    assert set(ours) == {True, False}
