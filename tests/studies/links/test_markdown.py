"""The links and anchors of a Markdown file."""

import codecs
import gzip

import pyromark
import pytest

from webstudy.studies.links.items import Resource
from webstudy.studies.links.linting.loose_files import read_markdown
from webstudy.studies.links.linting.markdown import parse_markdown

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
        ("<frameset>\n<frame src=f>\n\n[a](a) <img src=b>", [(2, "f"), (4, "a"), (4, "b")]),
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
        ("## 👨\u200d💻 Author", {"\u200d-author"}),
        ("<h1 align=center>\n\nA *b*\n\n</h1>\n\n# C {#d}", {"a-b", "c-d"}),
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


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("See http://a.test/b. Or (https://a.test/c)!", "http://a.test/b https://a.test/c"),
        (
            "(www.a.test/x_(y)), 'http://localhost:80'",
            "http://www.a.test/x_(y) http://localhost:80",
        ),
        ("**http://a.test/_b_/*c*d**", "http://a.test/_b_/*c*d"),
        ("http://a.test/?a=1&b=2&hl; http://a.test/é<b>", "http://a.test/?a=1&b=2 http://a.test/é"),
        ("|a|b|\n|-|-|\n|http://a.test|b|", "http://a.test"),
        ("[a] \\[ http://a.test [*b* http://b.test] http://c.test", "http://a.test http://c.test"),
        ("[http://a.test](b) <a href=c>http://a.test</a>", "b c"),
        ("xhttp://a.test awww.a.test http://a_b.test http://{host}/ http:// www.", ""),
        ("`http://a.test` <code>http://a.test</code>\n\n    http://a.test", ""),
        ("<div>http://a.test</div>\n\n<!-- http://a.test -->", ""),
    ],
)
def test_bare_urls_are_links_as_on_github(text, urls):
    assert [written for _, written in links(text)] == urls.split()


@pytest.mark.parametrize(
    ("between", "is_front_matter"),
    [
        ("title: A\ntags: [\n  b,\n]\n# why\nsee:\n- '[a](a)'\n", True),
        ("\n'my title': >\n  [a](a)\n", True),
        ("", True),
        ("Read [a](a) first.\n", False),
        ("See also: [a](a)\n", False),
        ("Note: this\nis [a](a)\n", False),
        ("# Title\n- [a](a)\n", False),
        ("http://a.test/\n", False),
    ],
)
def test_only_a_mapping_is_front_matter(between, is_front_matter):
    file = parse_markdown(f"---\n{between}---\n")
    assert file.front_matter == (between if is_front_matter else None)
    assert len(file.links) == (not is_front_matter)


def test_headings_keep_their_explicit_ids_apart():
    file = parse_markdown("+++\na = 1\n+++\n# A {#b}\n## C {: .d #e }\n# `{f}`")
    assert (file.front_matter, file.front_matter_is_toml) == ("a = 1\n", True)
    assert [(x.title, x.explicit_id, x.line) for x in file.headings] == [
        ("A", "b", 4),
        ("C", "e", 5),
        ("{f}", "", 6),
    ]


def test_short_rows_of_a_very_wide_table_are_not_filled_up(monkeypatch):
    events = []
    parse = pyromark.events_with_range
    monkeypatch.setattr(
        pyromark, "events_with_range", lambda *a, **k: events.extend(parse(*a, **k)) or events
    )
    text = "|a" * 300 + "\n" + "|-" * 300 + "\n" + "x\n" * 300 + "[a](a)"
    assert links(text) == [(303, "a")]
    assert len(events) < len(text)


MDX = """\
import A from './a.js'
export const b = {
  url: 'http://no.test/',

  text: "[no](no) }",
}

# Title {#own}
## <Icon /> Second {/* #other */}

{/* [no](no), and it's

http://no.test/ */}
<Tabs values={[{label: '>', to: 'http://no.test/'}]} href="no" id="tabs">
    <Tab
      title="[no](no)">
        [a](a) {b[0](no)} `{` [b](<b c>)

        ```js
        [no](no) {
        ```
    </Tab>
</Tabs>
<>1 < 2 <img src="c" alt={b} /> <a href={b}>[d](d)</a></>

We
import [e](e) { never closed, http://f.test.
"""


def test_mdx_has_links_only_in_its_markdown_and_plain_html():
    page = read(MDX, "page.mdx")
    assert [(link.line, link.written) for link in page.links] == [
        *((17, "a"), (17, "b c"), (24, "d"), (24, "c")),
        *((27, "e"), (27, "http://f.test")),
    ]
    assert page.anchors == {"title-own", "own", "-second-other", "other", "tabs"}
