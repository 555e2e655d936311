"""sftp:// against OpenSSH's server."""

import socket
import sys
from urllib.parse import quote

import asyncssh
import pytest

from tests.studies.feeds import news
from tests.studies.feeds.customers import PASSWORD, STORIES, Sender, files_in, outcomes
from tests.studies.feeds.ssh_server import ssh_server
from webstudy.runs.errors import BadInput
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.delivery.jobs import DeliveryError

WHOLE = b"a whole archive"
REFUSED_REQUESTS = {
    "old": "posix-rename",
    "norename": "rename,posix-rename",
    "dropbox": "rename,posix-rename,remove,stat,lstat,fstat,opendir,read,setstat,fsetstat",
    "nomkdir": "mkdir",
    "nowrite": "write",
}
USERS = {user: f"internal-sftp -P {refused}" for user, refused in REFUSED_REQUESTS.items()}
USERS |= {"acme": "internal-sftp", "readonly": "internal-sftp -R"}
USERS |= {"mute": "cat >/dev/null; true", "shell": "true"}


@pytest.fixture(scope="module")
def sshd():
    with ssh_server(USERS) as sshd:
        yield sshd


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PW", PASSWORD)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture
def account(sshd, tmp_path):
    """Gives a sender for an account, and the folder, new for each test, that it delivers to."""

    def account(user="acme", password=":${PW}", **options):
        options = {"host_keys": (sshd.fingerprint,)} | options
        url = sshd.url(user, f"{tmp_path.name}/", password)
        return Sender(tmp_path, url, **options), sshd.folder / user / tmp_path.name

    return account


def failure_of(sender):
    with pytest.raises(DeliveryError) as failure:
        sender.send("1.zip")
    return str(failure.value), failure.value.is_transient


def test_a_run_with_passwords_and_keys(makefeed, sshd):
    sshd.user_key.write_private_key(makefeed.folder / "key")
    news.put(makefeed.folder, {".ssh/known_hosts": sshd.known_host()})
    other = asyncssh.generate_private_key("ssh-ed25519").get_fingerprint()
    feeds = {
        "password": {"deliver": sshd.url("acme", "in/news%20desk/")},
        "key": {
            "deliver": sshd.url("acme", f"{sshd.folder}/acme/from-root", password=""),
            "ssh_key": "key",
            "host_key": [other, sshd.known_host()],
        },
        "wrong": {"deliver": sshd.url("acme", password=":hunter2")},
        "changed": {"deliver": sshd.url("acme"), "host_key": other},
    }
    makefeed.set_up(feeds, STORIES)
    run = makefeed("-L", "DEBUG")
    found = outcomes(run)
    assert (run.status, found["password"], found["key"]) == (1, *[("delivered", "")] * 2)
    assert found["wrong"] == ("failed", "the server refuses this user and password")
    assert "does not match feeds.changed.host_key" in found["changed"][1]
    for name in ("in/news desk", "from-root"):
        folder = sshd.folder / "acme" / name
        assert (news.editions(folder), len(files_in(folder))) == ([["A", "B"]], 1)
    written = files_in(run.folder) | files_in(makefeed.folder / "feeds.state")
    everything = repr([run.stdout, run.stderr, written])
    assert [x for x in (PASSWORD, quote(PASSWORD, ""), "hunter2") if x in everything] == []


@pytest.mark.parametrize("user", ["acme", "old", "norename", "dropbox"])
def test_each_account_gets_whole_archives_and_nothing_else(account, user):
    sender, folder = account(user)
    large = bytes(range(251)) * 3000
    sender.send("1.zip")
    receipt = sender.send("1.zip", large)
    assert files_in(folder) == {"1.zip": large}
    direct = ["uploaded under its final name, as the account may not rename"]
    assert receipt.remarks == (direct if user in ("norename", "dropbox") else [])


@pytest.mark.parametrize(
    ("user", "why"),
    [
        ("nomkdir", "cannot be made (Permission denied)"),
        ("readonly", "the upload is refused: Permission denied"),
        ("nowrite", "could not write the file"),
        ("shell", "starts no SFTP session"),
    ],
)
def test_a_refusal_names_its_cause(account, user, why):
    sender, folder = account(user)
    message, is_transient = failure_of(sender)
    assert (why in message, is_transient, files_in(folder)) == (True, user == "shell", {}), message


def test_no_login_is_tried_on_a_host_that_is_unknown_or_has_changed(account, sshd, tmp_path):
    sender, folder = account(host_keys=())
    news.put(tmp_path, {".ssh/config": "StrictHostKeyChecking no\nUserKnownHostsFile none\n"})
    logins = sshd.log().count("password")
    message, is_transient = failure_of(sender)
    assert (f"is unknown: it shows {sshd.fingerprint}" in message, is_transient) == (True, False)
    assert 'host_key = "SHA256:…" in [feeds.acme]' in message
    for listed in (
        sshd.known_host(asyncssh.generate_private_key("ssh-ed25519")),
        sshd.known_host(asyncssh.generate_private_key("ecdsa-sha2-nistp384")),
        f"@revoked {sshd.known_host()}{sshd.known_host()}",
    ):
        news.put(tmp_path, {".ssh/known_hosts": listed})
        message, is_transient = failure_of(sender)
        assert ("has changed" in message, is_transient) == (True, False), message
    assert (sshd.log().count("password"), folder.exists()) == (logins, False)


def test_any_of_the_hosts_keys_will_do(account, sshd, tmp_path):
    second = sshd.host_keys[1]
    account(host_keys=(second.get_fingerprint(),))[0].send("1.zip")
    listed = f"damaged\r\n{sshd.known_host(second)}".encode("utf-16")  # as PowerShell saves it
    news.put(tmp_path, {".ssh/known_hosts": listed})
    sender, folder = account(host_keys=())
    sender.send("2.zip")
    assert files_in(folder) == {"1.zip": WHOLE, "2.zip": WHOLE}


def test_keys(account, sshd, tmp_path):
    sender, folder = account(password="")
    assert "give a password in the URL, or an ssh_key" in failure_of(sender)[0]
    news.put(tmp_path, {".ssh/id_ed25519": sshd.user_key.export_private_key()})
    sender.send("usual.zip")

    key = tmp_path / "key"
    assert failure_of(account(ssh_key=key)[0])[0].startswith(f"feeds.acme.ssh_key: {key}: No such")
    sshd.user_key.write_public_key(key)
    assert "It must be a private key" in failure_of(account(ssh_key=key)[0])[0]
    locked = sshd.user_key.export_private_key(passphrase="sesame", rounds=1, ignore_few_rounds=True)
    key.write_bytes(locked.decode().replace("\n", "\r\n").encode("utf-16"))
    for password in ("", ":wrong"):
        assert "if it has a passphrase" in failure_of(account("acme", password, ssh_key=key)[0])[0]
    account(password=":sesame", ssh_key=key)[0].send("locked.zip")
    assert files_in(folder) == {"usual.zip": WHOLE, "locked.zip": WHOLE}

    # This passphrase is also the account's password, which would let it in if it were sent.
    stranger = asyncssh.generate_private_key("ssh-ed25519")
    stranger.write_private_key(key, passphrase=PASSWORD, rounds=1, ignore_few_rounds=True)
    assert "refuses this user with the key" in failure_of(account(ssh_key=key)[0])[0]


def test_a_server_that_says_nothing_or_is_gone(account, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"sftp://acme:x@127.0.0.1:{silent.getsockname()[1]}/"
        for sender in (Sender(tmp_path, url, timeout=0.05), account("mute", timeout=0.4)[0]):
            message, is_transient = failure_of(sender)
            assert ("did not answer within" in message, is_transient) == (True, True)
    assert failure_of(Sender(tmp_path, url)) == ("Connection refused", True)


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncssh", None)
    monkeypatch.delitem(sys.modules, "webstudy.studies.feeds.delivery.sftp", raising=False)
    message, is_transient = failure_of(Sender(tmp_path, "sftp://acme@127.0.0.1/"))
    assert ("pip install" in message, "asyncssh" in message, is_transient) == (True, True, False)


@pytest.mark.parametrize(
    ("feed", "why"),
    [
        ({"deliver": "acme@files.test:in/"}, "deliver: .* as sftp://user@host/folder/"),
        ({"deliver": "ftp://files.test/", "ssh_key": "key"}, "ssh_key: it is only for"),
        ({"deliver": "sftp://files.test/", "host_key": "MD5:ab:cd"}, "host_key: it must be"),
        ({"deliver": "sftp://files.test/", "ssh_key": "--BEGIN PRIVATE KEY--"}, "not the key$"),
    ],
)
def test_mistakes_in_the_configuration(tmp_path, feed, why):
    news.put(tmp_path, {"feeds.toml": news.toml({"acme": feed}), **STORIES})
    with pytest.raises(BadInput, match=why):
        load_config(tmp_path / "feeds.toml")
