"""FTP, FTPS and S3 against real servers, dead customers, and runs that are killed."""

import signal
from urllib.parse import quote

import pytest

from tests.madeup.processes import wait_until
from tests.studies.feeds import news
from tests.studies.feeds.customers import PASSWORD, STORIES, Sender, ftp_server, outcomes
from webstudy.studies.feeds.delivery.jobs import DeliveryError

USERS = ("plain", "secure", "flaky", "stuck", "unconfirmed", "windows")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftp"), USERS) as server:
        yield server


@pytest.fixture
def ftp(server):
    server.reset(USERS)
    return server


def test_ftp_and_ftps(makefeed, ftp):
    feeds = {
        "plain": ftp.feed("plain", path="in/news/"),
        "secure": ftp.feed("secure", "ftps"),
        "flaky": ftp.feed("flaky"),
        "impostor": ftp.feed("secure", "ftps", host="localhost"),
        "wrong": ftp.feed("plain", password="hunter2"),
        "unset": ftp.feed("plain", password="${NONE}"),
        "blocked": {"deliver": "feeds.toml/x"},
    }
    makefeed.set_up(feeds, STORIES)
    run = makefeed("-L", "DEBUG", "-O", makefeed.folder / "run" / "rows.csv", env=ftp.env)
    found = outcomes(run)
    assert [result for result, _ in found.values()] == ["delivered"] * 3 + ["failed"] * 4
    for name, why in {
        "impostor": "certificate verify failed",
        "wrong": "530",
        "unset": "feeds.unset.deliver: the environment has no NONE",
        "blocked": "Not a directory",
    }.items():
        assert why in found[name][1]
    assert run.status == 1
    for folder in ("plain/in/news", "secure", "flaky"):
        assert news.editions(ftp.folder / folder) == [["A", "B"]]
    [[stor, is_private, draft], [rename, _, name]] = ftp.commands("secure")
    assert (stor, is_private, rename, ftp.names("secure")) == ("STOR", "True", "RNTO", [name])
    assert draft.endswith(".part")
    assert len(ftp.names("flaky")) == 1
    everything = repr([run.stdout, run.stderr, *(x.read_text() for x in run.folder.iterdir())])
    assert [x for x in (PASSWORD, quote(PASSWORD, ""), "hunter2") if x in everything] == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stuck_customer_holds_up_no_other_and_a_killed_run_loses_nothing(makefeed, ftp, how):
    first = {user: ftp.feed(user) | {"priority": 1} for user in ("stuck", "unconfirmed")}
    makefeed.set_up(first | {"near": {}, "plain": ftp.feed("plain")}, STORIES)
    process = makefeed.start(env=ftp.env, settings={"DOWNLOAD_TIMEOUT": 600})
    wait_until(lambda: all(len(ftp.commands(user)) == 2 for user in (*first, "plain")))
    wait_until(lambda: makefeed.delivered("near") and news.editions(ftp.folder / "unconfirmed"))
    assert news.editions(ftp.folder / "stuck") == []
    if how == signal.SIGINT:
        second = makefeed(out="second")
        assert (second.status, "in use by another process" in second.stderr) == (2, True)
    process.send_signal(how)
    run = makefeed.finish(process)
    if how == signal.SIGINT:
        assert (run.status, run.summary["status"]) == (3, "incomplete")
        assert outcomes(run)["stuck"] == ("stopped", "")
        assert "the run was stopped" in run.report()

    for path in (*ftp.folder.glob("*/faulty"), *(makefeed.folder / "stories").iterdir()):
        path.unlink()
    assert makefeed(env=ftp.env).status == 0
    assert makefeed.delivered("near") == [["A", "B"]]
    for user in (*first, "plain"):
        assert (news.editions(ftp.folder / user), len(ftp.names(user))) == ([["A", "B"]], 1)


def test_a_delivery_ends_at_its_timeout(makefeed, ftp):
    makefeed.set_up({"stuck": ftp.feed("stuck")}, STORIES)
    run = makefeed(
        env=ftp.env, settings={"WEBSTUDY_DELIVERY_TIMEOUT": 0.1, "DOWNLOAD_TIMEOUT": 600}
    )
    assert (run.status, "not delivered within 0.1 s" in outcomes(run)["stuck"][1]) == (1, True)


def test_a_delivery_may_be_repeated_where_renaming_does_not_overwrite(ftp, tmp_path):
    sender = Sender(tmp_path, ftp.feed("windows", password=quote(PASSWORD, ""))["deliver"])
    assert [sender.send("1.zip").name for _ in range(2)] == ["1.zip", "1.zip"]
    assert (ftp.names("windows"), len(ftp.commands("windows"))) == (["1.zip"], 5)


def test_a_refused_connection_is_transient(web, tmp_path):
    with pytest.raises(DeliveryError, match="refused") as error:
        Sender(tmp_path, f"ftp://127.0.0.1:{web.ports['refused']}/").send("1.zip")
    assert error.value.is_transient


def test_s3(makefeed, tmp_path):
    from botocore.session import get_session
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "opensesame"}
        s3 = get_session().create_client("s3", "us-east-1", endpoint_url=endpoint, **keys)
        s3.create_bucket(Bucket="news")
        targets = {"own": "id:${KEY}@news/a b/", "usual": "news", "lost": "nowhere/"}
        makefeed.set_up({name: {"deliver": f"s3://{to}"} for name, to in targets.items()}, STORIES)
        env = {name.upper(): value for name, value in keys.items()} | {"KEY": "opensesame"}
        env |= {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        run = makefeed("-L", "DEBUG", env=env)
        names = [entry["Key"] for entry in s3.list_objects_v2(Bucket="news")["Contents"]]
        for number, name in enumerate(names):
            archive = s3.get_object(Bucket="news", Key=name)["Body"].read()
            news.put(tmp_path, {f"got/{number}.zip": archive})
    finally:
        server.stop()
    assert [name.partition("-")[0] for name in names] == ["a b/own", "usual"]
    assert news.editions(tmp_path / "got") == [["A", "B"]] * 2
    assert (run.status, "NoSuchBucket" in outcomes(run)["lost"][1]) == (1, True)
    assert "opensesame" not in run.stderr
