import pytest

from webstudy.pages.challenges import is_challenge_page
from webstudy.studies.links.checking import extraction
from webstudy.studies.links.checking.verdicts import has_anchor
from webstudy.studies.links.items import Resource

BASE = "http://a.test/d/"


def read(source, media_type="text/html", content_base=""):
    resource = Resource(f"{BASE}page?q=1/2", media_type=media_type)
    return resource, extraction.read(resource, source.encode(), "", content_base)


def targets(source, **options):
    return [link.target.removeprefix(BASE) for link in read(source, **options)[0].links]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<img srcset="w_1,h_2.png 1x, b.png 2x,c.png, d (a,b) 1x">', "w_1,h_2.png b.png c.png d"),
        ('<base href="sub/"><a href=p></a><a href=#x></a>', "sub/p sub/"),
        ("<a href=''></a><a href='?r'></a><img src=''>", "page?q=1/2 page?r"),
        ('<a href=" p\nq "></a><a href="e\\p"></a><a href="e//p"></a>', "pq e/p e//p"),
        ("<a href='é x?a=1&amp;b=2'>", "%C3%A9%20x?a=1&b=2"),
        ("<meta http-equiv=Refresh content=\"0; URL='gone'x\">", "gone"),
        ('<meta http-equiv=refresh content="5"><meta http-equiv=refresh content="1,next">', "next"),
        ("<form action=p method=POST></form><form action=g></form><form></form>", "g"),
        ("<link rel=preconnect href=//x.test><link rel=icon href=i imagesrcset='j 1x'>", "i j"),
        ("<video src=v poster=p><source src=s><track src=t></video><object data=o>", "v p s t o"),
        (
            "<script src=s></script><iframe src=i></iframe><embed src=e><map><area href=a>",
            "s i e a",
        ),
        ("<svg><use xlink:href='s.svg#i'/><image href=i /><a xlink:href=a /></svg>", "s.svg i a"),
        ("<q cite=c></q><table background=b></table><p style='background: URL(u)'>", "c b u"),
        ("<p style='background: image-set(\"s\" 1x)'><p style='background: u\\72l(e)'>", "s e"),
        ("<svg><path style='fill: rgb(0,0,0)' fill='rgb(0,0,0)' mask='URL(m)'/></svg>", "m"),
        ("<meta property=og:image content=o><noscript><img src=n></noscript>", "o n"),
        ("<iframe srcdoc='<img src=inner>'></iframe>", "inner"),
        ("<!-- <a href=c> --><template><a href=t></template><script>'<a href=s>'</script>", ""),
        ("<a href=mailto:a@b.test></a><a href=javascript:x()></a><img src=data:,x>", ""),
    ],
)
def test_every_kind_of_reference_in_html(html, expected):
    assert targets(html) == expected.split()


def test_every_kind_of_reference_in_css():
    sheet = """@import "a.css" screen; @import url(b.css); @namespace url(http://ns.test/);
        /* url(comment) */ p::after { content: "url(string)"; fill: url(#own) }
        @media print { p { background: URL( 'c\\.png' ), image-set("d.png" 1x, url(e.png) 2x) } }
        @font-face { src: url(f.woff?#iefix) format("woff"), url(data:font/woff;base64,AA) }"""
    links = read(sheet, "text/css")[0].links
    assert [(link.target.removeprefix(BASE), link.line) for link in links] == [
        *[("a.css", 1), ("b.css", 1), ("c.png", 3), ("d.png", 3), ("e.png", 3), ("f.woff?", 4)]
    ]


def test_lines_texts_and_flaws():
    html = "<a href=a> Two\n<b>words</b></a>\n<style>\n\np { background: url(b) }</style>\n"
    html += "<a href=http://[><img alt=Logo></a><a href=/same></a>"
    assert [link[2:4] + link[5:6] for link in read(html, content_base="/other/")[0].links] == [
        (1, "Two words", "content_base"),
        (5, "", "content_base"),
        (6, "Logo", "invalid"),
        (6, "", ""),
    ]


@pytest.mark.parametrize(
    ("fragment", "is_there"),
    [
        *[
            (x, True)
            for x in ("caf%C3%A9", "café", "a%20b", "named", "TOP", "s:~:text=x", ":~:text=x")
        ],
        *[(x, False) for x in ("%_x", "S", "field", "t:~:text=x", "unused")],
    ],
)
def test_fragments(fragment, is_there):
    page, _ = read(
        f'<a href="#{fragment}" name=named></a><p id=café><p id="a%20b"><p id=s>'
        "<input name=field><template><p id=unused></template>"
    )
    assert has_anchor(page.links[0].fragment, page.anchors) is is_there


@pytest.mark.parametrize(
    ("html", "kind"),
    [
        ("<title>Page Not Found | Shop</title>", "soft_404"),
        ("<h1>Error 404: not found</h1>", "soft_404"),
        ("Sorry, the page you requested could not be found.", "soft_404"),
        ("<title>Just a moment...</title>", "blocked"),
        ("<title>How to mend 404 Not Found errors</title><h1>Lost and not found again</h1>", ""),
    ],
)
def test_pages_that_are_not_what_they_claim(html, kind):
    resource, document = read(html)
    extraction.mark_soft_error(resource, document, is_challenge_page(document, html.encode()))
    assert resource.kind == kind
