import pytest

from webstudy.studies.census.pages import Analysis, PageReader
from webstudy.tables.classifier.model import bundled_model


def read(html, content_type="text/html"):
    body = html if isinstance(html, bytes) else html.encode()
    return PageReader(Analysis(bundled_model())).read(
        "aaa.com", "http://aaa.com/", body, content_type
    )


def tables(html):
    return read(html).page.tables


def rows(count):
    return "<tr><td>x" * count


def test_the_2005_rule_is_more_than_ten_rows_nested_ones_included():
    assert [t.is_data_2005 for t in tables(f"<table>{rows(10)}</table><table>{rows(11)}")] == [0, 1]
    outer, inner = tables(f"<table>{rows(1)}<table>{rows(10)}")
    assert (outer.is_data_2005, outer.rows, outer.depth) == (True, 1, 0)
    assert (inner.is_data_2005, inner.rows, inner.depth) == (False, 10, 1)


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ("", 0),
        ("<tr><td colspan=2px><td colspan=''><td colspan=0>", 4),
        ("<tr><td colspan=99999999999999>", 1000),
        ("<tr><td rowspan=2><td><tr><td><td>", 3),
        ("<tr><td><td rowspan=2><td><tr><td colspan=3>", 3),
    ],
)
def test_columns(cells, columns):
    assert tables(f"<table>{cells}")[0].columns == columns


def test_what_a_browser_does_not_build_is_no_table():
    html = "<template><table></table></template><!-- <table> --><textarea><table></textarea>"
    assert tables(html) == ()


def test_nesting_past_the_limit_is_reported():
    assert read("<table><tr><td>" * 100).problems == ()
    deep = read("<table><tr><td>" * 5000)
    assert len(deep.page.tables) == 5000
    assert "nest over 512 deep" in deep.problems[0].what


def test_titles():
    assert (
        read("<title>\n Мир </title>".encode("koi8-r"), "text/html;charset=KOI8-R").page.title
        == "Мир"
    )
    assert read("<svg><title>icon</title></svg>").page.title == ""
    assert "\x1b" not in read("<title>\x1b[2J</title>").page.title
