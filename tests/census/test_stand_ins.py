import pytest

from webstudy.census.live.stand_ins import is_market, stand_in_of
from webstudy.pages.parsing import parse_html, title_of


def is_parked(html):
    document = parse_html(html)
    return stand_in_of(document, title_of(document), html.encode(), "http://aaa.com/", "aaa.com")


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
    assert is_parked(html)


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
    assert not is_parked(html)


def test_a_name_market_is_a_site_to_itself():
    assert is_market("https://dan.com/buy-domain/aaa.com", "aaa.com")
    assert not is_market("https://dan.com/", "dan.com")
