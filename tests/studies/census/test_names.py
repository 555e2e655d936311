import gzip

import pytest

from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.studies.census.domain_lists import read_domains
from webstudy.studies.census.job import ARGUMENTS, read_job
from webstudy.studies.census.names import (
    Target,
    group_of,
    letter_range,
    read_target,
)

NAMES = ["example.com", "xn--mnchen-3ya.de", "blog.example.org"]


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "list.csv"
    path.write_bytes(text.encode(encoding))
    entries = list(read_domains(str(path), None))
    names = [entry.name for entry in entries if isinstance(entry, Target)]
    return names, [entry.where for entry in entries if not isinstance(entry, Target)]


@pytest.mark.parametrize(
    "text",
    [
        "example.com\nmünchen.de\nblog.example.org",
        "\ufeffEXAMPLE.COM\r\n\r\n  MÜNCHEN.DE \t\r\nblog.example.org.\r\n",
        "example.com\rmünchen.de\rblog.example.org\r",
        "# mine\nwww.example.com # first\n  # more\nmünchen.de\nblog.example.org/a?b=1,2#c\n",
        "https://www.example.com/a,b\nHTTP://münchen.de:80\n//blog.example.org\n",
        "1,example.com\n2,münchen.de\n3,blog.example.org\n",
        "#N/A,example.com\n#DIV/0!,münchen.de\n#4,left-out.example\n3,blog.example.org\n",
        "1 example.com\n2  münchen.de\n3 blog.example.org\n",
        "example.com,\nmünchen.de,\nblog.example.org\n",
        "example.com, the shop\nmünchen.de\nblog.example.org\n",
        "domain\nexample.com\nmünchen.de\nblog.example.org\n",
        '"Website"\n"example.com"\n"münchen.de"\n"blog.example.org"\n',
        "Rank;Domain;Share\n1;example.com;0,5\n;;\n2;münchen.de;1,5\n3;blog.example.org;2\n",
        "sep=;\nRang;Seite\n1;example.com\n2;münchen.de\n3;blog.example.org\n",
        "#\tURL\n1\texample.com\n2\tmünchen.de\n3\tblog.example.org\n",
        "Our sites,,\n,,\nName,URL,Mail\n"
        'Shop.com,example.com,a@b.example\n"City, The",münchen.de,\nBlog.net,blog.example.org,\n',
        'Domain,Note\nexample.com,"two\nlines"\nmünchen.de,no. #1\nblog.example.org,\n',
    ],
)
def test_lists_as_people_have_them(tmp_path, text):
    assert read(tmp_path, text) == (NAMES, [])


def test_bad_lines_are_reported_with_their_numbers(tmp_path):
    text = 'not a name\nexample.com\n\n42\nme@example.com\nftp://a.example\na..b\na"b\nb.example\n'
    assert read(tmp_path, text) == (
        ["example.com", "b.example"],
        [f"list.csv, line {number}" for number in (1, 4, 5, 6, 7, 8)],
    )


def test_a_bad_first_line_of_a_ranking_is_no_header(tmp_path):
    assert read(tmp_path, "1,oops\n2,a.example\n3,\n") == (
        ["a.example"],
        ["list.csv, line 1", "list.csv, line 3"],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_list_and_its_own_columns_in_any_encoding(tmp_path, encoding):
    assert read(tmp_path, "müller.de", encoding) == (["xn--mller-kva.de"], [])
    path = tmp_path / "list.csv"
    path.write_text("Domain;Größe\na.example;groß\nmüller.de;5 €", encoding, newline="\r\n")
    assert list(read_domains(str(path), None)) == [
        Target("a.example", columns=(("größe", "groß"),)),
        Target("xn--mller-kva.de", columns=(("größe", "5 €"),)),
    ]


def test_a_list_that_is_not_text_is_refused(tmp_path):
    (tmp_path / "list.gz").write_bytes(gzip.compress(b"a.example", mtime=0))
    with pytest.raises(BadInput, match=r"domains=.*it is not text"):
        read_job(Arguments({"domains": str(tmp_path / "list.gz")}, ARGUMENTS), "", None)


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
