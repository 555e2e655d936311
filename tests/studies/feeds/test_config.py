import pytest

from tests import test_docs
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds.config import load_config

GOOD = """sources = [".", "https://example.org/rss.xml"]
[topics.space]
any = ["rocket"]
[feeds.acme]
topics = ["space"]
format = "nitf"
archive = "zip"
deliver = "outbox/"
"""


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sources =", "source =", "source: there is no such key; did you mean sources?"),
        ('".", "https://example.org/rss.xml"', "", "sources: it needs at least 1, as in"),
        ('".", "https://example.org/rss.xml"', '"nowhere"', "sources: there is no "),
        ("https:", "file:", "sources: it is a path or one of http://, https://, not file://"),
        ('["rocket"]', "[1]", "topics.space.any: it must be a text, as in any = ["),
        ('["rocket"]', '["--"]', 'topics.space.any: "--" must be words'),
        ("any =", "anny =", "topics.space.anny: there is no such key; did you mean any?"),
        ("[topics.space]", "[topics.Space]\n[topics.space]", "topics.space: its files would be"),
        ("[feeds.acme]", '[feeds.".."]', "feeds...: a name needs letters"),
        ("[feeds.acme]", "[[feeds]]", "feeds: it needs at least one table"),
        ('["space"]', '["spaec"]', "feeds.acme.topics: there is no [topics.spaec]; did you mean"),
        ('"nitf"', '"pdf"', "feeds.acme.format: it is atom, html, ninjs, nitf, sgml, wml or"),
        ('"nitf"', '"mine.j2"', "feeds.acme.format: cannot read"),
        ('"zip"', '"rar"', "feeds.acme.archive: it must be zip or tar.gz"),
        ('deliver = "outbox/"', "", "feeds.acme.deliver: it is missing"),
        ("outbox/", "scp://me:hunter2@host/", "feeds.acme.deliver: it is a path or one of ftp://"),
        ("outbox/", "ftp://me:hunter2@host:x/", "feeds.acme.deliver: it cannot be read as a URL"),
        ("outbox/", "ftp://me:12/hunter2@host/", "feeds.acme.deliver: it cannot be read as a URL"),
        ("outbox/", "${DEST}", "feeds.acme.deliver: only a URL, such as ftp://"),
        ("outbox/", "me:hunter2@host/in/", "feeds.acme.deliver: only a URL"),
        ("outbox/", r"C:\Users\news", "line 8, column 16); write a path with /"),
        ("archive", 'priority = "high"\narchive', "feeds.acme.priority: it must be a whole number"),
        ("archive", "max_stories = 0\narchive", "feeds.acme.max_stories: it must be 1 or more"),
        ("archive", "sources = []\narchive", "feeds.acme.sources: it needs at least 1, as in"),
        ("archive", 'sources = ["../x"]\narchive', "feeds.acme.sources: ../x is not among"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, right, wrong, message):
    (tmp_path / "feeds.toml").write_text(GOOD.replace(right, wrong))
    with pytest.raises(BadInput) as error:
        load_config(tmp_path / "feeds.toml")
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_as_people_save_and_type_it(tmp_path):
    text = GOOD.replace('["space"]', '"space"').replace("nitf", "NITF").replace("\n", "\r\n")
    (tmp_path / "feeds.toml").write_bytes(text.replace('"outbox/"', r"'a\b'").encode("utf-8-sig"))
    [feed] = load_config(tmp_path / "feeds.toml").feeds
    assert (feed.format.name, feed.deliver.path) == ("nitf", tmp_path / "a" / "b")
    assert [topic.name for topic in feed.topics] == ["space"]


def test_the_manuals_example(tmp_path):
    [text] = test_docs.blocks(test_docs.ROOT / "docs" / "makefeed.md", "toml")
    (tmp_path / "feeds.toml").write_text(text)
    [feed] = load_config(tmp_path / "feeds.toml").feeds
    assert feed.deliver.name == "ftps://acme@ftp.example.org/incoming/"
