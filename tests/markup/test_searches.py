"""The searches, on a page and within a piece, against a list of atoms."""

import random
import re
from itertools import pairwise

import pytest

from tests.markup.pages import atoms, element_ranges, random_html, random_set, ranges, text
from webstudy.algebra import Page


@pytest.fixture(scope="module")
def scopes():
    return list(random_scopes())


def random_scopes():
    for seed in range(200):
        dice = random.Random(seed)
        html = random_html(dice)
        page, run = Page(html), atoms(html)
        yield page, run, 0, len(run)
        pieces = list(random_set(dice, page))
        for piece in dice.sample(pieces, min(3, len(pieces))):
            yield piece, run, piece.start, piece.end


def stretches(run, low, high, strict=False):
    kinds = "".join(kind for kind, _ in run)
    return [
        m.span() for m in re.compile("c+" if strict else "c(?:[c!]*c)?").finditer(kinds, low, high)
    ]


def test_text_and_elements(scopes):
    for scope, run, low, high in scopes:
        assert scope.text == text(run[low:high])
        inside = [(a, b) for a, b in sorted(element_ranges(run)) if low <= a and b <= high]
        if not isinstance(scope, Page):
            assert (scope.name is not None) == ((low, high) in inside) or scope.content == scope
            inside = [each for each in inside if each != (low, high)]
        assert (
            ranges(scope.elem()) == ranges(scope.css("*")) == ranges(scope.xpath("//*")) == inside
        )
        assert ranges(scope.elem("B")) == [each for each in inside if run[each[0]][1] == "b"]


@pytest.mark.parametrize("regex", ["a", "ab", "a.*?b", "b*", "^.", "(?s).+"])
def test_pat(scopes, regex):
    for scope, run, low, high in scopes:
        places = [offset for offset in range(low, high) if run[offset][0] == "c"]
        found = [m for m in re.finditer(regex, text(run[low:high])) if m[0]]
        pieces = list(scope.pat(regex))
        assert ranges(pieces) == [(places[m.start()], places[m.end() - 1] + 1) for m in found]
        assert [piece.text for piece in pieces] == [m[0] for m in found]


def test_pcdata(scopes):
    for scope, run, low, high in scopes:
        assert ranges(scope.pcdata()) == stretches(run, low, high)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("pattern", ["b #", "# i", "span span", "div # span", "#"])
def test_seq(scopes, pattern, strict):
    for scope, run, low, high in scopes:
        units = [("#", *each) for each in stretches(run, low, high, strict)]
        units += [(run[a][1], a, b) for a, b in element_ranges(run) if low <= a and b <= high]
        runs = [[]]
        for name in pattern.split():
            skipped = [] if strict else [("!", "")] + [("c", " ")] * (name != "#")
            runs = [
                [*parts, (start, end)]
                for parts in runs
                for unit, start, end in units
                if unit == name
                and (
                    not parts
                    or (
                        parts[-1][1] <= start
                        and all(x in skipped for x in run[parts[-1][1] : start])
                    )
                )
            ]
        assert [ranges(piece.parts) for piece in scope.seq(pattern, strict=strict)] == sorted(runs)


@pytest.mark.parametrize("names", ["br b", "- span i"])
def test_para(scopes, names):
    for scope, run, low, high in scopes:
        if not isinstance(scope, Page) and (low, high) in element_ranges(run):
            low, high = low + 1, high - 1
        cuts = [
            offset
            for offset in range(low, high)
            if run[offset][0] in "<>" and (run[offset][1] in names.split()) != names.startswith("-")
        ]
        between = [(a + 1, b) for a, b in pairwise([low - 1, *cuts, high])]
        assert ranges(scope.para(names)) == [(a, b) for a, b in between if text(run[a:b]).strip()]


def test_a_pieces_markup_is_well_nested_and_has_its_text(scopes):
    for scope, _, _, _ in scopes:
        as_xml = scope.markup.replace("<br>", "<br/>")
        outside_scripts = re.sub("<script>a?</script>", "", as_xml)
        if getattr(scope, "parent", None) is None or scope.parent.name != "script":
            assert Page(f"<r>{outside_scripts}</r>", xml=True).text == scope.text


CHAINED = [
    lambda x: x.elem(),
    lambda x: x.elem("b"),
    lambda x: x.pat("(a)(b?)|^."),
    lambda x: x.pcdata(),
    lambda x: x.seq("b #"),
    lambda x: x.seq("span"),
    lambda x: x.para("br b"),
    lambda x: x.css("div b, i"),
    lambda x: x.css(":scope > *"),
    lambda x: x.css("b::text"),
    lambda x: x.xpath("./*[1] | .//i/text()"),
]


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_search_of_a_set_is_the_union_of_those_of_its_members(is_edited):
    def described(pieces):
        return [(x.start, x.end, x.groups, ranges(x.parts)) for x in pieces]

    for seed in range(60):
        dice = random.Random(seed)
        page = Page(random_html(dice))
        members = random_set(dice, page)
        for piece in dice.choices(members, k=3) if is_edited and members else ():
            dice.choice([piece.wrap, piece.replace, piece.insert_after])("b")
        for search in CHAINED:
            found, expected = search(members), members[:0]
            for member in members.filter(lambda piece: True):
                expected |= search(member)
            assert described(found) == described(expected), seed


@pytest.mark.parametrize("name", ["elem", "pat", "seq", "para", "css", "xpath"])
def test_an_empty_set_checks_the_arguments(name):
    search = getattr(Page("<a>a</a>").elem("b"), name)
    assert len(search("a")) == 0
    with pytest.raises((ValueError, re.error)):
        search("a[")


def test_a_search_of_a_thousand_members():
    page = Page("<p><b>ab</b> c</p>" * 1000 + "word <i>x</i>" * 1000)
    for members in (page.elem("p"), page.pat("word x")):
        for search in CHAINED:
            assert len(search(members)) in (0, 1000, 2000)


def test_chained_searches_within_a_piece_do_not_number_the_page_again():
    page = Page("<p><a href=x>foo</a></p>" * 3)
    for p in page.elem("p"):
        p.insert_before("!")
        assert p.css("a").xpath("@href").getall() == ["x"]
        p.css("a").pat("oo")[0].replace("ar")
        assert page._tree.cached_index is None
    assert page.text == "!far" * 3
