"""Users' regular expressions: they mean what they mean to `re`, and cannot run away."""

import random
import re

import pytest

from webstudy.pages import patterns
from webstudy.pages.patterns import RunawayPattern, TimedPattern

ATOMS = [
    *[
        r"a",
        r"b",
        r"I",
        r"ı",
        r"ß",
        r"²",
        r"é",
        r".",
        r"\w",
        r"\W",
        r"\d",
        r"\D",
        r"\s",
        r"\S",
        r"[^a]",
        r"[a-z]",
        r"[^\W\d]",
        r"[\S\n]",
        r"[^\s\w]",
        r"[a^-]",
        r"\]",
        r"\.",
        r"\{",
    ],
    *(r"a{e}", "[x[:alpha:]]", "\\ ", r"\N{EURO SIGN}"),
]
ANCHORS = [*[r"\b", r"\B", r"^", r"$", r"\A", r"\Z", r"(?<=a)", r"(?<!\w)"], "(?#[)"]
GROUPS = [
    *("({})", "(?:{}|b)", "(?={})", "(?!{})", "(?>{})", "(?i:{})", "(?-i:{})", r"(?a:b\w){}"),
    *("(?s:{})", "(?m:{})", r"(\w){}\1", "(a)?(?(1){}|b)"),
]
REPEATS = ["", "", "", "*", "+", "?", "+?", "*+", "{2}", "{,2}"]
LETTERS = "aabbAiIıİßs²é\u0301का_1٣ \n\x1c\xa0.]{e}^-€"


def random_pattern(rng, depth=2):
    parts = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.random()
        if kind < 0.2:
            parts.append(rng.choice(ANCHORS))
        elif kind < 0.5 and depth:
            parts.append(rng.choice(GROUPS).format(random_pattern(rng, depth - 1)))
        else:
            parts.append(rng.choice(ATOMS) + rng.choice(REPEATS))
    return "".join(parts)


def found(matches):
    return [(match.span(), match.groups(), match.groupdict()) for match in matches if match]


def test_a_pattern_finds_what_it_finds_with_re():
    rng = random.Random(1)
    compared = 0
    for _ in range(400):
        written = rng.choice(["", "", "(?i)", "(?a)", "(?x)", "(?ms)"]) + random_pattern(rng)
        try:
            pattern = re.compile(written)
        except re.error:
            continue
        for _ in range(10):
            text = "".join(rng.choices(LETTERS, k=rng.randint(1, 12)))
            expected = found(pattern.finditer(text))
            assert found(TimedPattern(pattern).matches(text)) == expected, (written, text)
            compared += bool(expected)
    assert compared > 500


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"(?P<area>\d+) m\w\b", "12 m² of floor"),
        ("(?i)ISTANBUL", "İstanbul"),
        ("(?i)straße", "STRASSE Straße"),
        (r"(?:(\w)(,|;))+", "a,b;c"),
        ("", "ab"),
        (r"é\w+\b".encode(), "café_au_lé".encode()),
    ],
)
def test_each_method_gives_what_that_of_re_gives(written, text):
    pattern = re.compile(written)
    timed = TimedPattern(pattern)
    assert found([timed.search(text)]) == found([pattern.search(text)]) != []
    assert found([timed.fullmatch(text)]) == found([pattern.fullmatch(text)])
    assert timed.sub(text[:1], text, 1) == pattern.sub(text[:1], text, 1)


def test_nested_repeats_on_a_short_text_give_their_answer():
    pattern = TimedPattern(re.compile(r"(\w+\s?)+price"))
    assert pattern.search("a" * 40 + " and so on!") is None
    assert pattern.search("a" * 40 + "! the price")[0] == "the price"


def test_each_runaway_halves_the_time_until_none_has_come_for_a_while(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_A_PAGE", 0.04)
    pattern = re.compile("(h|hh)+$")
    compiled = patterns._compile(pattern)
    allowed = []
    for _ in range(4):
        allowed.append(compiled.seconds_a_page())
        with pytest.raises(RunawayPattern, match=re.escape("the pattern '(h|hh)+$' takes too")):
            TimedPattern(pattern).search("h" * 80 + "!")
    assert allowed == [0.04, 0.02, 0.01, 0.01]
    assert TimedPattern(pattern).search("ahh")[0] == "hh"
    compiled.last_runaway -= 61
    assert compiled.seconds_a_page() == 0.04


def test_the_searches_of_a_page_share_its_time(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_A_PAGE", 0.02)
    pattern = TimedPattern(re.compile("(s|ss)+$"))
    with pytest.raises(RunawayPattern):
        any(map(pattern.search, ["s" * 16 + "!"] * 10_000))
