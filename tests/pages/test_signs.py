"""A user's file of signs."""

import os
import re
import subprocess
import sys
import zipfile
from importlib import resources

import pytest
from scrapy.http import Response

from tests.madeup.processes import ROOT
from webstudy.pages.challenges import has_challenge_header
from webstudy.pages.parsing import parse_html
from webstudy.pages.signs import Evidence, digest, signs_of, use_signs
from webstudy.runs.errors import BadInput
from webstudy.studies.links.checking.classifying import classify_response


def placeholder(html):
    signs = signs_of("placeholder")
    sign = signs.first_on(
        Evidence(parse_html(html), html.encode(), signs.max_text, names=["aaa.com"])
    )
    return sign and sign.name


@pytest.fixture
def own_signs(tmp_path):
    def use(toml):
        path = tmp_path / "signs.toml"
        path.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        use_signs(str(path))

    yield use
    use_signs("")


def test_the_built_in_signs_pass_the_checks_of_a_users(own_signs):
    own_signs((resources.files("webstudy.pages") / "signs.toml").read_bytes())


def test_the_signs_are_read_from_an_egg(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.egg", "w") as egg:
        for path in (*ROOT.glob("webstudy/**/*.py"), ROOT / "webstudy/pages/signs.toml"):
            egg.write(path, path.relative_to(ROOT))
    code = "import webstudy.pages.signs as s; assert '.egg' in s.__file__; s.signs_of('parked')"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "a.egg")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


def test_the_example_in_the_manual_adds_signs_until_they_are_taken_away(own_signs):
    toml = re.search(r"```toml\n(.*?)```", (ROOT / "docs/census.md").read_text(), re.DOTALL)[1]
    html, wall = "<title>Example Hosting</title>aaa.com sleeps here", {"X-Example-Wall": "1"}
    assert (placeholder(html), digest()) == (None, "")
    own_signs(toml)
    first = digest()
    own_signs("\ufeff# A comment\n".encode() + toml.replace("\n", "\r\n").encode())
    assert digest() == first != ""
    own_signs(toml.encode("utf-16"))
    assert digest() == first
    assert placeholder(html) == "Example Hosting's default page"
    assert has_challenge_header(Response("http://aaa.com/", headers=wall))
    assert any("names.example" in sign.site for sign in signs_of("market"))
    assert placeholder("<h1>It works!</h1>")
    own_signs(toml.replace("sleeps", "rests"))
    assert digest() not in (first, "")
    use_signs("")
    assert (placeholder(html), digest()) == (None, "")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[[parked]", "is not TOML"),
        (b"PK\3\4\0\0\1", "it is not text"),
        ("[[parking]]", "parking: there is no such key; did you mean parked?"),
        ("[parked]\nname = 'a'", "in double brackets"),
        ("[[parked]]\ntext = 'a'", "parked[1].name: it is missing"),
        ("[[parked]]\nname = 'a'", "nothing to look for"),
        ("[[parked]]\nname = 'a'\ntitel = 'b'", "parked[1].titel: there is no such key"),
        ("[[parked]]\nname = 'a'\ntext = 1", "text[1]: it must be a text"),
        ("[[parked]]\nname = 'a'\ntext = '(b'", "'(b' is no regular expression"),
        ("[[parked]]\nname = 'a'\ncode = 'b|'", "would fit every page"),
        ("[[parked]]\nname = 'a'\nhas = 'b['", "no CSS selector"),
        ("[[parked]]\nname = 'a'\ntext = 'b'\nmax_text = nan", "max_text: it must be 0 or more"),
        ("[[challenge]]\nname = 'a'\nheader = 'b'\ntext = 'c'", "with no other key"),
        ("[[parked]]\nname = 'a'\nheader = 'Server=b'", "is no header, such as"),
        ("[[parked]]\nname = 'a'\nheader = 'Server: (b'", "has no regular expression"),
        ("[[market]]\nname = 'a'\nsite = 'www.b.com'", "no registered domain"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(own_signs, toml, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        own_signs(toml)
    assert digest() == ""


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"WEBSTUDY_SIGNS=.*none\.toml: it cannot be read"):
        use_signs(str(tmp_path / "none.toml"))


def test_the_digest_is_that_which_a_census_of_91edad4_has_stored(own_signs):
    own_signs(
        "[[market]]\nname = 'a'\nsite = 'B.com'\n[[parked]]\nname = 'c'\ntext = 'd'\nmax_text = 9"
    )
    assert digest() == "66c14489133b"


@pytest.mark.parametrize(
    ("written", "values", "fits"),
    [
        ("X-Wall", [""], True),
        ("x-wall: Guard/1.0", ["other", "GUARD/1.0"], True),
        ("X-Wall:guard (beta)", ["Guard (beta)"], True),
        (r"X-Wall: guard/\S+", ["Guard/2:a"], True),
        ("X-Wall: guard", ["vanguard"], False),
        ("X-Wall: .*", [], False),
    ],
)
def test_a_sign_may_name_a_headers_value(own_signs, written, values, fits):
    own_signs(f"[[challenge]]\nname = 'a'\nheader = '{written}'")
    response = Response("http://aaa.com/", headers={"X-Wall": values})
    assert has_challenge_header(response) is fits
    assert classify_response(response, ())[0] == ("blocked" if fits else "")
