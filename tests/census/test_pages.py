import pytest

from webstudy.census.live.parking import is_market, is_parked
from webstudy.census.pages import Analysis, PageReader
from webstudy.tables.model import bundled_model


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


@pytest.mark.parametrize(
    "html",
    [
        "<title>AAA.com is for sale | HugeDomains</title>" + "<p>Reviews and questions. " * 200,
        "<h1>www.aaa.com</h1><p>This domain may be for sale!",
        "<p>The domain name <b>aaa.com</b> is for sale.",
        "<p>This web page is parked FREE, courtesy of a registrar.",
        "<a href=/buy>Buy this domain</a>",
        "<p>Diese Domain steht zum Verkauf!",
        '<html data-adblockkey="MFww"><script>window.park = "eyJ1"</script>',
        '<script src="//img.sedoparking.com/js/a.js"></script>',
    ],
)
def test_parking_pages(html):
    assert is_parked(read(html), html.encode(), "aaa.com")


@pytest.mark.parametrize(
    "html",
    [
        "<title>Houses for sale</title><p>This house is for sale. Parking is free.",
        "<p>News: bbb.com is for sale.",
        "<title>Domain parking explained</title><p>How it works.",
        "<title>A blog</title><p>I saw 'buy this domain' at sedoparking.com. " + "More. " * 400,
    ],
)
def test_pages_that_only_sound_parked(html):
    assert not is_parked(read(html), html.encode(), "aaa.com")


def test_a_name_market_is_a_site_to_itself():
    assert is_market("https://dan.com/buy-domain/aaa.com", "aaa.com")
    assert not is_market("https://dan.com/", "dan.com")
