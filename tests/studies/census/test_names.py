import pytest

from webstudy.studies.census.names import group_of, letter_range, read_target


@pytest.mark.parametrize(
    ("text", "home_pages"),
    [
        ("aaa.com", "https://www.aaa.com/ https://aaa.com/ http://www.aaa.com/ http://aaa.com/"),
        ("a.b.org", "https://a.b.org/ https://www.a.b.org/ http://a.b.org/ http://www.a.b.org/"),
        ("localhost:81", "https://localhost:81/ http://localhost:81/"),
        ("http://[::1]:81/x", "http://[::1]:81/"),
    ],
)
def test_home_pages(text, home_pages):
    assert read_target(text).home_pages() == home_pages.split()


def test_ranges():
    assert len(list(letter_range("aaa-zzz"))) == 17_576
    assert len(list(letter_range("aaaa-aazz"))) == 676
    assert list(letter_range("AZY-bab")) == ["azy", "azz", "baa", "bab"]


@pytest.mark.parametrize("text", ["aaa-zz", "b-a", "a1-a9", "aaaaaaa-zzzzzzz"])
def test_bad_ranges_are_refused_at_once(text):
    with pytest.raises(ValueError, match=r"must|limit"):
        letter_range(text)


def test_groups():
    names = ("www.bbc.co.uk", "www.com", "4chan.org", "xn--mnchen-3ya.de", "xn--cole-9oa.fr")
    assert [group_of(name) for name in names] == ["b", "w", "other", "m", "other"]
