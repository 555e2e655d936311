"""FTP accounts that lack one right or another, on a real server."""

import pytest

from tests.studies.feeds import news
from tests.studies.feeds.customers import STORIES, Sender, files_in, ftp_server, outcomes
from webstudy.studies.feeds.delivery.jobs import DeliveryError

WHOLE = b"a whole archive"
MAY_RENAME = ("nopasv", "noepsv", "nolist-nosize", "nodelete-nooverwrite", "nocwd", "nomkdir")
MAY_NOT = ("norename", "norename-nodelete", "nornto", "nopart")
MAY_NOT += ("norename-nodelete-nolist-nocwd-nomkdir-nooverwrite-nopasv",)
OTHERS = ("nornto-nodelete", "nopasv-noepsv", "nowrite", "cut", "cut-norename")
OTHERS += ("cut-full-norename-nodelete", "norename-nodelete-nooverwrite", "hangup")


@pytest.fixture(scope="module")
def ftp(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftp"), MAY_RENAME + MAY_NOT + OTHERS) as ftp:
        yield ftp


@pytest.fixture
def account(ftp, tmp_path, monkeypatch):
    """Gives a sender for an account, and the folder, new for each test, that it delivers to."""
    for name, value in ftp.env.items():
        monkeypatch.setenv(name, value)

    def account(user, scheme="ftp", below=""):
        folder = ftp.folder / user / tmp_path.name
        folder.mkdir()
        url = ftp.feed(user, scheme, f"{tmp_path.name}/{below}")["deliver"]
        return Sender(tmp_path, url), folder

    return account


@pytest.mark.parametrize(
    ("user", "scheme"),
    [*((user, "ftp") for user in MAY_RENAME + MAY_NOT), ("nopasv", "ftps"), (MAY_NOT[-1], "ftps")],
)
def test_each_account_gets_whole_archives_and_nothing_else(account, user, scheme):
    sender, folder = account(user, scheme)
    receipts = [sender.send(name) for name in ("1.zip", "2.zip", "2.zip")]
    assert files_in(folder) == {"1.zip": WHOLE, "2.zip": WHOLE} | {receipts[-1].name: WHOLE}
    assert ("under its final name" in "".join(receipts[1].remarks)) == (user in MAY_NOT)
    assert [receipt.problems for receipt in receipts] == [[]] * 3
    # Only an account that can neither see nor replace a file gets a repeated delivery twice.
    assert (receipts[-1].name == "2.zip") == (user != MAY_NOT[-1])


def test_a_draft_that_must_stay_is_left_only_once(account):
    sender, folder = account("nornto-nodelete")
    assert "acme.part cannot be deleted" in sender.send("1.zip").remarks[-1]
    (folder / "acme.part").unlink()
    sender.send("2.zip")
    assert files_in(folder) == {"1.zip": WHOLE, "2.zip": WHOLE}


def test_half_a_file_that_cannot_be_replaced_blocks_nothing(account):
    sender, folder = account("nodelete-nooverwrite")
    (folder / "acme.part").write_text("half")
    assert sender.send("1.zip").remarks == ["the old acme.part cannot be deleted"]
    assert files_in(folder) == {"acme.part": b"half", "1.zip": WHOLE}

    sender, folder = account("norename-nodelete-nooverwrite")
    (folder / "1.tar.gz").write_text("half")
    receipt = sender.send("1.tar.gz")
    assert "1.tar.gz is there already" in receipt.remarks[-1]
    assert files_in(folder) == {"1.tar.gz": b"half", receipt.name: WHOLE}
    assert receipt.name.endswith(".tar.gz")
    assert sender.send(receipt.name).name == receipt.name


@pytest.mark.parametrize("user", ["cut", "cut-norename"])
def test_what_the_server_has_cut_short_is_no_delivery(account, user):
    sender, folder = account(user)
    with pytest.raises(DeliveryError, match="only 4 of 15 bytes") as failure:
        sender.send("1.zip")
    assert (failure.value.is_transient, files_in(folder)) == (True, {})
    assert sender.job.explain("failed") == "failed"


def test_an_archive_may_have_arrived_if_its_renaming_gets_no_answer(account):
    sender, folder = account("hangup")
    with pytest.raises(DeliveryError, match="hung up"):
        sender.send("1.zip")
    assert (sender.job.may_have_arrived, files_in(folder)) == (True, {"1.zip": WHOLE})


def test_folders_are_made_where_they_cannot_be_entered(account):
    sender, folder = account("nocwd", below="a/b c/")
    sender.send("1.zip")
    assert files_in(folder) == {"a/b c/1.zip": WHOLE}


@pytest.mark.parametrize(
    ("user", "why"),
    [
        ("nomkdir", r"the folder new can be neither entered nor made \(550"),
        ("nopasv-noepsv", "neither PASV nor EPSV"),
        ("nowrite", "the upload is refused: 550"),
    ],
)
def test_a_refusal_names_its_cause_and_is_permanent(account, user, why):
    sender, folder = account(user, below="new/")
    with pytest.raises(DeliveryError, match=why) as failure:
        sender.send("1.zip")
    assert (failure.value.is_transient, files_in(folder)) == (False, {})
    assert (sender.job.explain("failed"), sender.job.may_have_arrived) == ("failed", False)


def test_half_an_archive_is_reported_also_by_the_run_that_replaces_it(makefeed, ftp):
    user = "cut-full-norename-nodelete"
    makefeed.set_up({"acme": ftp.feed(user)}, STORIES)
    run = makefeed(env=ftp.env)
    [half] = ftp.names(user)
    result, detail = outcomes(run)["acme"]
    assert (run.status, result) == (1, "failed")
    assert detail.endswith(f"the customer may have an incomplete {half}")

    (ftp.folder / user / "faulty").unlink()
    news.put(makefeed.folder, {"stories/c": news.wire("C", "z")})
    run = makefeed(env=ftp.env)
    [row], [problem] = run.rows("feeds.csv"), run.rows("problems.csv")
    assert (run.status, row["result"]) == (1, "delivered")
    assert row["detail"] == "uploaded under its final name, as the account may not rename"
    assert problem["what"].startswith(f"{half} may be incomplete")
    assert len(news.manifest(ftp.folder / user / row["archive"])) == 3
