"""What changes in a copied page or style sheet, and above all what does not."""

import codecs
from types import SimpleNamespace

import pytest

from webstudy.pages.headers import XHTML
from webstudy.studies.links.checking import css, extraction
from webstudy.studies.links.items import Resource
from webstudy.studies.links.mirror import rewriting
from webstudy.studies.links.mirror.downloads import effective_content_type
from webstudy.studies.links.mirror.editing import Edit, EncodedText
from webstudy.studies.links.mirror.layout import MirrorLayout
from webstudy.studies.links.mirror.store import StoredResponse

SITE = "http://site.test"
FILES = {
    "/a.png": ("image/png", b"PNG"),
    "/d/near.png": ("image/png", b"PNG"),
    "/big.png": ("image/png", bytes(rewriting.MAX_EMBEDDED_BYTES + 1)),
    "/plain.js": ("text/javascript; charset=koi8-r", b"1"),
    "/utf8.js": ("text/javascript; charset=utf-8", "'é'".encode()),
    "/styled.svg": ("image/svg+xml", b"<svg><style>g{fill:red}</style><g id=i /></svg>"),
    "/collage.svg": ("image/svg+xml", b"<svg><image xlink:href='a.png'/></svg>"),
    "/active.svg": ("image/svg+xml", b"<svg><g id=i onclick='x()'/></svg>"),
}


def copied(body, content_type="text/html"):
    """Rewrites the file /d/own of a site that also has FILES."""
    files = {SITE + path: x for path, x in (FILES | {"/d/own": (content_type, body)}).items()}
    responses = {
        url: StoredResponse(url, 200, {"Content-Type": kind}, len(data))
        for url, (kind, data) in files.items()
    }
    store = SimpleNamespace(body=lambda url: files[url][1])
    own = f"{SITE}/d/own"
    return rewriting.rewrite(responses[own], body, MirrorLayout(store, responses, own))


@pytest.mark.parametrize(
    "template",
    [
        "<TABLE><FORM method=dialog><TR><TD><INPUT>\r\n<IMG\r\nSRC = {} ALT='&nbsp'></FORM>\r\0",
        "<b><a HREF='{}' href=second>1<p>2</a>3",
        "text<BODY text=red><p><body background={}><!-- <body background=/a.png> -->",
        '<img srcset="near.png 1x,{} 2x" data-src="{}" data-srcset="{} 9w"><img src=./near.png>',
        "<div data-bg=\"linear-gradient(red, blue), url('{}')\" data-background-image={}></div>",
        '<p style="content:&quot;&lt&#xe9;&quot;; background:URL( &quot;{}&quot; )">',
        "<style>/* &amp; */\r\n@import '{}';\fa{{b:url(\n{} ) ;c:1.0E3;d:\\26  }}",
        "<svg><style>a&gt;b{{c:url({})}}</style><style><![CDATA[a{{b:url({})}}]]></style></svg>",
        '<iframe srcdoc="&lt;img alt=&quot;é&quot; src=&quot;{}&quot;>"></iframe>',
        "<meta http-equiv=refresh content=\"5; URL='{}'\"><a href>1</a><a href=#x>2</a>",
        "<template><img src='{{{{ x }}}}'><img src={}></template><a href=HTTP://Other.test>",
    ],
)
def test_nothing_but_the_urls_changes(template):
    before, after = (template.format(*[url] * 3).encode() for url in ("/a.png", "../a.png"))
    assert copied(before) == (after, set())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<base target=_top href=/><a href=a.png>", "<base target=_top><a href=../a.png>"),
        ("<base href=/x><a href>", f'<base><a href="{SITE}/x">'),
        ('<a href="/it\'s?a&amp;b">', f'<a href="{SITE}/it\'s?a&amp;b">'),
        ("<a href='/it&#39;s'>", f"<a href='{SITE}/it&#39;s'>"),
        ("<style>a{b:url(/x\\(1\\))}", f"<style>a{{b:url({SITE}/x\\000028 1\\000029 )}}"),
        ("<img src=near.png crossorigin CROSSORIGIN=x integrity='y'/>", "<img src=near.png />"),
        ("<video crossorigin><source srcset=near.png>", "<video><source srcset=near.png>"),
        ("<img src=http://o.test/ crossorigin>", "<img src=http://o.test/ crossorigin>"),
        ("<meta http-equiv=Content-Security-Policy content=x>", "<meta content=x>"),
        ("<embed src=/styled.svg>", "<embed src=../styled.svg>"),
        ("<img src=/collage.svg>", "<img src=../collage.svg>"),
        ("<script>data.import('/x')</script>", "<script>data.import('/x')</script>"),
        ("<form action=/a.png>", "<form action=../a.png>"),
        ("<form action=/a.png method=POST>", f"<form action={SITE}/a.png method=POST>"),
        ("<form action=/not-copied>", f"<form action={SITE}/not-copied>"),
        ("<form method=post>", f'<form action="{SITE}/d/own" method=post>'),
        (
            "<form action=/a.png><input formmethod=post>",
            f'<form action=../a.png><input formaction="{SITE}/a.png" formmethod=post>',
        ),
        (
            "<form id=f method=dialog></form><input form=f formmethod=get formaction=/a.png>",
            "<form id=f method=dialog></form><input form=f formmethod=get formaction=../a.png>",
        ),
        ("<form action=p method=post>", f"<form action={SITE}/d/p method=post>"),
        (
            "<form><input formaction=?q>",
            f"<form><input formaction={SITE}/d/own?q>",
        ),
        ("<script src=/plain.js></script>", "<script src=../plain.js></script>"),
        ("<script src=/utf8.js></script>", '<script charset="utf-8" src=../utf8.js></script>'),
        ("<svg><g fill=url(/a.png#g)>", "<svg><g fill=url(data:image/png;base64,UE5H#g)>"),
        ("<p style=mask:url(/a.png)>", "<p style=mask:url(data:image/png;base64,UE5H)>"),
        (
            "<p style='--i:url(/a.png);--j:url(/a.png);mask:var(--i)'>",
            "<p style='--i:url(data:image/png;base64,UE5H);--j:url(../a.png);mask:var(--i)'>",
        ),
        (
            "<p style='--I:url(/a.png);--k:var(--I,var(--k));-webkit-mask:var(--k)'>",
            "<p style='--I:url(data:image/png;base64,UE5H);--k:var(--I,var(--k));"
            "-webkit-mask:var(--k)'>",
        ),
    ],
)
def test_what_else_has_to_change(before, after):
    assert copied(before.encode()) == (after.encode(), set())


@pytest.mark.parametrize(
    ("html", "what"),
    [
        ("<script type=module src=/plain.js></script>", rewriting.MODULES),
        ("<script type=module>import {a} from './a.js'</script>", rewriting.MODULES),
        ("<script>import('./app.js').then(start)</script>", rewriting.MODULES),
        ("<link rel=modulepreload href=/plain.js>", rewriting.MODULES),
        ("<object data=/collage.svg></object>", rewriting.SVG_ASSETS),
        ("<svg><use href=/styled.svg#i /></svg>", rewriting.SPRITES),
        ("<svg><use href=/active.svg#i /></svg>", rewriting.SPRITES),
        ("<p style='mask: url(/big.png)'>", rewriting.EMBEDS),
    ],
)
def test_what_cannot_be_mended_is_named(html, what):
    assert copied(html.encode())[1] == {what}


@pytest.mark.parametrize(
    ("encoding", "word", "mark"),
    [
        ("koi8-r", "Привет", b""),
        ("shift_jis", "表ソ", b""),  # the second byte of each is a backslash
        ("gb18030", "中😀", b""),
        ("iso-2022-jp", "あ、「自執」", b""),  # these have the bytes of quotes and brackets
        ("utf-8", "é😀", codecs.BOM_UTF8),
        ("utf-16le", "∀丼😀", codecs.BOM_UTF16_LE),
        ("utf-16be", "∀丼😀", codecs.BOM_UTF16_BE),
    ],
)
def test_a_file_keeps_its_encoding_and_says_what_only_the_header_did(encoding, word, mark):
    page = f"<!doctype html>\r\n<head>{{}}<meta charset=latin1><img alt={word} src={{}}>{word}"
    meta = "" if mark else f'<meta charset="{encoding}">'
    new, _ = copied(page.format("", "/a.png").encode(encoding), f"text/html; charset={encoding}")
    assert new == mark + page.format(meta, "../a.png").encode(encoding)

    sheet = f'a{{{{content:"{word}";b:url({{}})}}}}'
    rule = mark or f'@charset "{encoding}";'.encode()
    new, _ = copied(sheet.format("/a.png").encode(encoding), f"text/css; charset={encoding}")
    assert new == rule + sheet.format("../a.png").encode(encoding)


def test_damaged_bytes_stay_and_a_declared_encoding_is_not_declared_again():
    page = b'<meta charset=shift_jis>\xff\x81<img alt="\x81" src=%s>\x81'
    assert copied(page % b"/a.png", "text/html; charset=sjis")[0] == page % b"../a.png"


def test_a_declaration_that_comes_too_late_does_not_count():
    page = b"<html>\n%s<p>" + b"\xe9" * 2000 + b"<meta charset=koi8-r>"
    assert copied(page % b"", "text/html; charset=koi8-r")[0] == page % b'<meta charset="koi8-r">'


@pytest.mark.parametrize("content_type", ["text/html", "text/html; charset=none"])
@pytest.mark.parametrize(
    ("page", "added"),
    [
        (b"<p>\xa9 2002", b'<meta charset="windows-1252">'),
        ("<p>Привет, как твои дела".encode("cp1251"), b'<meta charset="windows-1251">'),
        ("<p>Привет, как твои дела".encode(), b""),
        (b"<p>&copy; 2002<script></script>", b""),
        (b"<?xml version='1.0' encoding='koi8-r'?><p>\xe4", b""),
    ],
)
def test_an_undeclared_encoding_is_named_only_where_a_browser_may_err(page, added, content_type):
    assert copied(page, content_type)[0] == added + page


def test_a_script_does_not_rely_on_a_guess_at_its_pages_encoding():
    new, _ = copied("<p>Привет<script src=/utf8.js></script>".encode())
    assert new.endswith(b'<script charset="utf-8" src=../utf8.js></script>')


@pytest.mark.parametrize(
    ("page", "mark"),
    [
        (b"<p>plain &amp; simple", b""),
        (b"<script>loadAnother()</script>", codecs.BOM_UTF8),
        (b"<a href=http://o.test/?&eacute;>", codecs.BOM_UTF8),
    ],
)
def test_a_page_in_ascii_says_its_encoding_only_if_something_depends_on_it(page, mark):
    assert copied(page, "text/html; charset=utf-8")[0] == mark + page


@pytest.mark.parametrize(
    ("name", "served", "body", "meant"),
    [
        ("count.php", "text/html; charset=utf-8", b"GIF89a\xff", "image/gif"),
        ("get?id=1", "", b"%PDF-1.4", "application/pdf"),
        ("get?id=2", "text/html", b"\x1f\x8b\x08\0", "application/gzip"),
        ("a.css?v=2", "", b"a{b:url(c)}", "text/css"),
        ("a.js", "text/html; charset=koi8-r", b"f('<form>')", "text/javascript; charset=koi8-r"),
        ("ad.php", "text/html", b"\ndocument.write('<form>')", "text/javascript"),
        ("node.js", "text/html", b"\xef\xbb\xbf <meta charset=utf-8>", "text/html"),
        ("note", "text/html", b"function and form <a href=x>", "text/html"),
        ("example.txt", "text/plain", b"var a = 1", "text/plain"),
        ("a.docx", "application/msword", b"PK\x03\x04", "application/msword"),
        ("a", XHTML, b"<html><meta charset='latin1'/>", f"{XHTML}; charset=utf-8"),
        ("a", XHTML, b"<?xml version='1.0' encoding='koi8-r'?>", f"{XHTML}; charset=koi8-r"),
    ],
)
def test_a_file_is_taken_for_what_a_browser_makes_of_it(name, served, body, meant):
    assert effective_content_type(f"{SITE}/{name}", served, body) == meant


def test_an_edit_that_cannot_be_placed_in_the_bytes_gives_utf_8():
    edited = EncodedText("яяя".encode("koi8-r"), "koi8-r").edited([Edit(1, 2, "x")])
    assert edited == "яxя".encode("utf-8-sig")


def test_xhtml_gets_only_the_end_tags_that_html_needs():
    new, _ = copied(b"<div/><img/><br/>", XHTML)
    assert new == b"<div></div><img/><br/>"


@pytest.mark.parametrize("escape", [r"\d83d ", r"\00DC00", r"\0dfff ", r"\0 ", r"\110000", "\0"])
@pytest.mark.parametrize(
    ("content_type", "template"),
    [
        ("text/css", "a{b:url(/%sx)}"),
        ("text/html", "<style>@import '/%sx'</style>"),
        ("text/html", "<p style='b:url(\"/%sx\")'>"),
    ],
)
def test_a_css_escape_of_no_character_is_the_replacement_character(escape, content_type, template):
    body, target = (template % escape).encode(), f"{SITE}/%EF%BF%BDx"
    resource = Resource(f"{SITE}/", media_type=content_type)
    extraction.read(resource, body, content_type)
    assert [link.target for link in resource.links] == [target]
    assert copied(body, content_type)[0] == template.replace("/%sx", target).encode()


def test_what_only_looks_like_such_an_escape_and_deep_brackets():
    assert css.urls_in(r"url(\\d83d) url(\d83d0)") == [("\\d83d", 1), ("\U000d83d0", 1)]
    assert css.urls_in("(" * 5000 + "url(x)") == [("x", 1)]


@pytest.mark.parametrize(
    ("html", "count"),
    [
        ("<img data-src='my pic.JPG?v=1'><img data-src=/id/7><img data-original=thumb?id=7>", 3),
        ("<source data-srcset='a.webp 1x, b.webp 2x'><iframe data-src=//o.test/v></iframe>", 3),
        ("<div data-src=a.png></div><div data-src=/api/rows></div><div data-src=#tab>", 1),
        ("<p data-bg='url(a.png), url(/b)'><p data-background-image=c.jpg><p data-bg=dark>", 3),
        ("<img data-src=true><img data-src=42><img data-src=16/9><img data-srcset=auto>", 0),
        ("<img data-src='/{width}.png'><img data-src='[\"a.png\"]'><img data-src=/9j/4AAQ>", 0),
        ("<img data-src=a.png|b.png><img data-src='user.avatar'>", 0),
    ],
)
def test_a_lazy_picture_is_needed_if_its_value_looks_like_a_url(html, count):
    resource = Resource(f"{SITE}/", media_type="text/html")
    extraction.read(resource, html.encode(), "text/html")
    assert [link.is_needed for link in resource.links] == [True] * count


def test_a_shadow_tree_has_needs_but_no_anchors():
    resource = Resource(f"{SITE}/", media_type="text/html")
    html = b"<div><template shadowrootmode=open><img id=i src=a.png></template></div>"
    extraction.read(resource, html, "text/html")
    assert ([link.target for link in resource.links], resource.anchors) == (
        [f"{SITE}/a.png"],
        set(),
    )
