"""`domains=` as names with commas, and as a URL."""

import pytest
from scrapy.settings import Settings

from tests.madeup.replies import Reply, in_turn, page, text
from webstudy.runs.errors import CannotContinue
from webstudy.studies.census.lists import domains
from webstudy.studies.census.lists.domains import ListDownload, is_from_the_web, read_domains


def names(value, download=None):
    return [target.name for target in read_domains(value, download).entries]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a.com", "a.com"),
        ("A.com, www.b.co.za,münchen.de,", "a.com b.co.za xn--mnchen-3ya.de"),
        ("a.test\r\nb.example", "a.test b.example"),
        ("localhost:8000,127.0.0.1:81,10.0.0.1", "localhost:8000 127.0.0.1:81 10.0.0.1"),
        ("https://a.com/,b.com", "a.com b.com"),
        ("https://a.com/x,http://b.com/y", "a.com b.com"),
        ("news.md,", "news.md"),
    ],
)
def test_names_in_the_value(value, expected):
    assert names(value) == expected.split()


@pytest.mark.parametrize(
    "value",
    [
        *("domains.txt", "list.csv", "a.com.xlsx", "top.csv.zip", "sites.md", "domains", "~x/a"),
        *("./a.com", "/a.com", "my.org/list.csv", "my list.com", "C:\\a.com"),
    ],
)
def test_a_mistyped_file_is_no_host(value):
    with pytest.raises(FileNotFoundError):
        names(value)


@pytest.mark.parametrize("value", ["a.com,list.csv", "a.txt,b.txt", "a.com,b", "s3://a.com/b"])
def test_one_wrong_name_is_an_error(value):
    with pytest.raises(ValueError, match="is neither a host name nor"):
        names(value)


def test_a_file_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.com").write_text("b.com")
    assert names("a.com") == ["b.com"]


def test_a_download_is_read_like_a_file_unless_it_is_a_page():
    url = "https://lists.example/a,b.csv?columns=1,2"
    assert names(url, {url: "Rang;Domain\r\n1;a.com".encode("utf-16")}.get) == ["a.com"]
    with pytest.raises(ValueError, match="it is a web page"):
        names(url, lambda url: b"\n<!DOCTYPE html>\nexample.com")


def test_only_a_list_on_a_private_host_may_name_private_hosts():
    values = ("a.com,b.com", "list.txt", "http://127.0.0.1:81/a", "https://lists.example/a")
    assert list(map(is_from_the_web, values)) == [False, False, False, True]


def test_a_download_that_fails(web, monkeypatch):
    base = web.serve({"/busy": Reply("", 503), "/long": text("a.com\n" * 200)})
    monkeypatch.setattr(domains, "MAX_LIST_BYTES", 1000)
    download = ListDownload(Settings(), None)
    with pytest.raises(FileNotFoundError, match="answered 404"):
        download.read(f"{base}/none")
    with pytest.raises(CannotContinue, match=r"cannot fetch domains=.* 503 \(4 tries\)"):
        download.read(f"{base}/busy")
    with pytest.raises(ValueError, match="larger than the limit"):
        download.read(f"{base}/long")


def test_a_list_is_fetched_once_for_a_census(web, census):
    web.add("lists.com", {"*": in_turn(Reply("", 503), text("a.com"), text("b.com"))})
    web.add("a.com", page())
    for _ in range(2):
        run = census(domains="https://me:hunter2@lists.com/a.txt?token=sesame")
        assert (run.status, run.outcomes) == (0, {"a.com": "ok"})
    assert len(web.paths("lists.com")) == 2
    assert "The list is not fetched again" in run.stdout
    written = b"".join(path.read_bytes() for path in run.folder.iterdir())
    assert (b"hunter2" in written, b"sesame" in written) == (False, False)
