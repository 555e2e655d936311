import pytest

from webstudy.runs.user_files import decode_text, detect_encoding, read_toml

SAVED_AS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1252")
TEXTS = (
    "müller.de\n",
    "name,note\na.com,naïve – yes\n",
    "domain;owner\ncafé.fr;Zoë “x” €5\n",
    "a.com\n" * 40_000 + "smørrebrød.dk\n",
    "",
)


@pytest.mark.parametrize("encoding", SAVED_AS)
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(text, encoding, newline):
    assert decode_text(text.replace("\n", newline).encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_can_be_appended_in_the_encoding_that_is_detected(encoding):
    data = "\ufeffone\n".encode(encoding)
    assert decode_text(data + "zwölf".encode(detect_encoding(data))) == "one\nzwölf"
    assert detect_encoding(b"plain") == "utf-8"


def test_a_control_character_does_not_make_a_list_binary():
    assert decode_text("ü.de\x1b[31m\n".encode()) == "ü.de\x1b[31m\n"


def test_a_binary_file_is_refused():
    with pytest.raises(ValueError, match="it is not text"):
        decode_text(b"PK\3\4\0\0\1\0\0abc" * 5)


def test_toml_as_powershell_saves_it(tmp_path):
    (tmp_path / "a.toml").write_text('title = "Économie"\r\n', encoding="utf-16")
    assert read_toml(tmp_path / "a.toml") == {"title": "Économie"}
