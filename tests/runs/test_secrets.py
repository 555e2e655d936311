import pytest

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import local_path
from webstudy.runs.secrets import without_secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ftp://me:pw@host:21/a", "ftp://host:21/a"),
        ("ftp://me@mail.org:p@w@host/a@b", "ftp://host/a@b"),
        ("s3://KEY:se/cr+e#t@bucket/a", "s3://bucket/a"),
        ("ftp://me:1234@host", "ftp://host"),
        ("http://token@a/x,http://b:c@d/y", "http://a/x,http://d/y"),
        ("http://a/?id=1&X-Amz-Signature=f0", "http://a/?id=1&X-Amz-Signature=HIDDEN"),
        ("http://a:8000/@me", "http://a:8000/@me"),
        ("http://[::1]:80/@me", "http://[::1]:80/@me"),
        ("me@example.org?key=1", "me@example.org?key=1"),
    ],
)
def test_logins_and_keys_leave_a_url(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize("uri", ["s3://b/a", "FTP://me:pw@h/a", "file:///tmp/a", "gs:/b"])
def test_a_uri_is_no_folder(uri):
    with pytest.raises(BadInput, match=r"^out=\S+ is a URI.*publish=") as refusal:
        local_path(uri, "out=")
    assert "pw" not in str(refusal.value)


@pytest.mark.parametrize("path", ["C:/runs", "runs/12:00/a", "12:00"])
def test_a_path_may_have_a_colon(path):
    assert str(local_path(path)) == path
