import pytest

from tests import test_docs
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds.addresses import Address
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
        ("archive", "max_stories = true\narchive", "feeds.acme.max_stories: it must be a whole"),
        ("archive", 'pictures = "all"\narchive', "feeds.acme.pictures: it must be copy or link"),
        ("archive", 'title = " "\narchive', "feeds.acme.title: it is empty"),
        ('topics = ["space"]', "", "feeds.acme.topics: it is missing"),
        ("[topics.space]", "[topics]\nsky = 1\n[topics.space]", "topics.sky: it must be a table"),
        ('[topics.space]\nany = ["rocket"]', "", "topics: it needs at least one table"),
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
    text = text.replace('"zip"', '" .TAR.gz"\r\npictures = "Copy"')
    (tmp_path / "feeds.toml").write_bytes(text.replace('"outbox/"', r"'a\b'").encode("utf-8-sig"))
    [feed] = load_config(tmp_path / "feeds.toml").feeds
    assert (feed.format.name, feed.deliver.path) == ("nitf", tmp_path / "a" / "b")
    assert [topic.name for topic in feed.topics] == ["space"]
    assert (feed.archive, feed.copies_pictures) == ("tar.gz", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_the_configuration_the_editors_file_and_a_template_in_any_encoding(tmp_path, encoding):
    files = {
        "feeds.toml": 'editors = "editors.toml"\n' + GOOD.replace("nitf", "mine.j2"),
        "editors.toml": 'hold = "Müller’s café"',
        "mine.j2": '{% set suffix = "txt" %}{% set extras = {"a.txt": "Grüße"} %}',
    }
    files["feeds.toml"] += 'title = "Für Acme"'
    files["mine.j2"] += "{% macro story(story) %}{% endmacro %}"
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding)
    config = load_config(tmp_path / "feeds.toml")
    [feed] = config.feeds
    assert (feed.title, config.editor_rules[0].name) == ("Für Acme", "Müller’s café")
    assert feed.format.extras[0].data.decode() == "Grüße\n"


def test_an_optional_variable_may_be_unset_and_is_still_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "open/sesame")
    monkeypatch.delenv("FOLDER", raising=False)
    address = Address.parse("ftp://me:${PW?}@a.test/${FOLDER?}", tmp_path, ("ftp",), "deliver")
    assert address.url().geturl() == "ftp://me:open%2Fsesame@a.test/"
    assert (address.name, next(address.secrets())) == ("ftp://me@a.test/${FOLDER?}", "open/sesame")


def test_the_manuals_example(tmp_path):
    [text] = test_docs.blocks(test_docs.ROOT / "docs" / "makefeed.md", "toml")
    (tmp_path / "feeds.toml").write_text(text)
    [feed] = load_config(tmp_path / "feeds.toml").feeds
    assert feed.deliver.name == "ftps://acme@ftp.example.org/incoming/"
