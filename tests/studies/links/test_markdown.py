"""The links and anchors of a Markdown file."""

import codecs
import gzip

import pytest

from webstudy.items import Resource
from webstudy.studies.links.linting.loose_files import read_markdown

BASE = "http://site.test/"


def read(text, name="page.md"):
    resource = Resource(f"{BASE}page.md", media_type="text/html")
    read_markdown(resource, name, text if isinstance(text, bytes) else text.encode())
    return resource


def links(text):
    return [(link.line, link.written) for link in read(text).links]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\ntwo [a](a.md 'T')\n![b](<b c.png>)", [(2, "a.md"), (3, "b c.png")]),
        (
            "[two\nlines](a) `code\nspan` [b](\nb) <http://c.test>",
            [(1, "a"), (3, "b"), (4, "http://c.test")],
        ),
        ("[![b](badge.svg)](ci)", [(1, "ci"), (1, "badge.svg")]),
        (
            "[a][R]\n\n[r] [b][]\n\n[r]: a.md\n[b]: b.md\n[unused]: c.md",
            [(1, "a.md"), (3, "a.md"), (3, "b.md")],
        ),
        ("> - quoted\n>   [a](a)\n\n| h |\n| - |\n| [b](b) |", [(2, "a"), (6, "b")]),
        (
            "`[a](a)`\n\n    [b](b)\n\n~~~\n<a href=c>\n~~~\n\\[d](d) <!-- [e](e) --> `http://f.test`",
            [],
        ),
        ("1. item\n\n    [a](a)\n\n    ```\n    [b](b)\n    ```", [(3, "a")]),
        ("<p>\n<img\n src=a.png>\n</p>\n\ntext\n<a href='b'>b</a>", [(2, "a.png"), (7, "b")]),
        ("---\ntitle: '[a](a)'\n---\n[b](b)", [(4, "b")]),
        ("---\n\n[a](a)\n\n---", [(3, "a")]),
        ("$f[x](y)$, $5 for [a](a) or $6\n\n$$\na[i](x)\n$$", [(1, "a")]),
        ("x[^1] y[^n]\n\n[^1]: Word\n[^n]: See\n\n    [a](a)", [(6, "a")]),
        ("The <title> and <template> tags.\n\n<iframe src=f />\n\n[a](a)", [(3, "f"), (5, "a")]),
        ("<script>\nx = '<a href=a>'\n</script>\n\n[b](b)", [(5, "b")]),
        (
            "[a](a\\(1\\).md?x=1&amp;y=2) [b](dir\\b.md)",
            [(1, "a(1).md?x=1&y=2"), (1, "dir%5Cb.md")],
        ),
        ("[a](file:///C:/a.doc) [b](mailto:b@site.test)", [(1, "file:///C:/a.doc")]),
    ],
)
def test_each_link_is_found_on_its_line_and_code_has_none(text, expected):
    assert links(text) == expected


@pytest.mark.parametrize(
    ("text", "anchors"),
    [
        ("# What's *new* in `v1.2`?", {"whats-new-in-v12"}),
        ("## C++ & Go -- a [link](x) ![logo](y) ##", {"c--go----a-link-"}),
        ("# A\n# A\n# A 1\n# a", {"a", "a-1", "a-1-1", "a-2"}),
        ("Größe_2 日本語\n===", {"größe_2-日本語"}),
        ("# 🎉 Party <b>on</b> &amp; ~~off~~", {"-party-on--off"}),
        ("<h2>Raw one</h2>\n\n<a name=Old></a> <b id=x></b>", {"raw-one", "Old", "x"}),
        ("```\n# code\n```\n#hash\n\n> # Quoted", {"quoted"}),
    ],
)
def test_headings_have_the_anchors_that_github_gives_them(text, anchors):
    assert read(text).anchors == anchors


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_as_people_save_it(encoding, ending):
    resource = read(codecs.encode(ending.join(["# Café", "", "a", "[b](#café)"]), encoding))
    assert (resource.anchors, [link.line for link in resource.links]) == ({"café"}, [4])


def test_nesting_has_no_limit():
    assert links(">" * 5000 + "[a](a)") == [(1, "a")]


def test_what_is_not_text_is_an_error():
    with pytest.raises(ValueError, match="not text"):
        read(gzip.compress(b"[a](a)", mtime=0))
