"""The Referer header, and what a copy takes along whatever its reach."""

import pytest

from tests.madeup.replies import Reply, redirect
from webstudy.studies.links.checking import extraction
from webstudy.studies.links.checking.referrers import referrer
from webstudy.studies.links.items import Resource

PAGE = "https://site.test/docs/a?b=1"


@pytest.mark.parametrize(
    ("html", "sent"),
    [
        ("<img src=x>", PAGE),
        ("<img src=//other.test/x>", "https://site.test/"),
        ("<img src=http://site.test/x>", ""),
        ("<a href=x rel='nofollow NoReferrer'>", ""),
        ("<img src=x referrerpolicy=origin>", "https://site.test/"),
        ("<img src=x referrerpolicy=unheard-of>", PAGE),
        ("<meta name=Referrer content=never><img src=x>", ""),
        ("<meta name=referrer content=same-origin><img src=//other.test/>", ""),
        ("<meta name=referrer content=never><img src=//o.test referrerpolicy=unsafe-url>", PAGE),
    ],
)
def test_the_referer_follows_the_policy_of_the_element_or_the_page(html, sent):
    resource = Resource(PAGE, media_type="text/html")
    extraction.read(resource, html.encode(), "text/html")
    (link,) = resource.links
    assert referrer(PAGE, link.referrer_policy, link.target) == sent


def test_a_copy_sends_the_referer_and_takes_what_its_pages_need(web, snarf):
    sheet = Reply("p { background: url(/back.png) }", headers={"Content-Type": "text/css"})
    shy = Reply("<img src=/shy.png>", headers={"Referrer-Policy": "unheard-of, no-referrer"})
    pages = {
        "/docs/": "<a href=near></a><a href=shy></a><a href=/shop></a>",
        "/docs/near": "<a href=far></a><a href=big.png></a><img src=big.png><img src=/moved.png>"
        "<link rel=stylesheet href=/a.css><img src=/secret.png>",
        "/docs/shy": shy,
        "/a.css": sheet,
        "/moved.png": redirect("http://other.test/b.png"),
    }
    picture = Reply(b"PNG", headers={"Content-Type": "image/png"})
    web.add("site.test", pages | {"*": picture})
    web.add("other.test", {"/b.png": picture})
    snarf(url="http://site.test/docs/", include="/docs/", exclude="secret", max_depth=1)
    sent = {hit.path: hit.headers.get("referer") for hit in web.hits if "robots" not in hit.path}
    assert sent == {
        "/docs/": None,
        **dict.fromkeys(("/docs/near", "/docs/shy"), "http://site.test/docs/"),
        **dict.fromkeys(("/docs/big.png", "/moved.png", "/a.css"), "http://site.test/docs/near"),
        "/back.png": "http://site.test/a.css",
        "/b.png": "http://site.test/",
        "/shy.png": None,
    }
