"""Which failures of a source or a delivery are retried, and when. All on the virtual clock."""

import asyncio
from pathlib import Path

import pytest
from botocore.exceptions import ClientError
from scrapy.http import Response
from scrapy.settings import Settings

from tests.fetching.virtual import now, on_virtual_clock
from webstudy.fetching.interpreter import Interpreter
from webstudy.services import ServiceFailure
from webstudy.services.failures import FailedLeg
from webstudy.spiders.makefeed import MakeFeed
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery import sender
from webstudy.studies.feeds.delivery.jobs import DeliveryError, DeliveryJob, Receipt
from webstudy.studies.feeds.delivery.s3 import S3Uploader

JOB = DeliveryJob(Path("1.zip"), "acme.part")


def address(url):
    return Address.parse(url, Path(), ("ftp", "s3"), "deliver")


@pytest.fixture
def scripted(monkeypatch):
    """Gives a sender whose attempts take a second each and end as told, and when they began."""

    async def without_a_thread(call):
        began.append(now())
        await asyncio.sleep(1)
        return call()

    def scripted(*is_transient):
        failures = [DeliveryError(f"error {n}", is_transient=x) for n, x in enumerate(is_transient)]

        def send_once(job, address):
            if failures:
                raise failures.pop(0)
            return Receipt(job.archive.name)

        archive_sender = sender.ArchiveSender(20, {})
        archive_sender.send_once = send_once
        return archive_sender, began

    began = []
    monkeypatch.setattr(sender, "_in_daemon_thread", without_a_thread)
    return scripted


@on_virtual_clock
async def test_a_delivery_is_retried_with_backoff(scripted):
    archive_sender, began = scripted(True, True)
    assert (await archive_sender.send(JOB, address("ftp://a.test/"))).name == "1.zip"
    assert began == [0, 1.5, 3.5]


@pytest.mark.parametrize(
    ("failures", "attempts"), [([True] * 4, 3), ([False], 1), ([True, False, True], 2)]
)
@on_virtual_clock
async def test_a_delivery_ends_after_three_attempts_or_a_permanent_error(
    scripted, failures, attempts
):
    archive_sender, began = scripted(*failures)
    with pytest.raises(DeliveryError, match=f"error {attempts - 1}"):
        await archive_sender.send(JOB, address("ftp://a.test/"))
    assert (len(began), now()) == (attempts, began[-1] + 1)


@on_virtual_clock
async def test_each_login_gets_four_uploads_at_a_time(scripted):
    archive_sender, began = scripted()
    urls = [f"ftp://acme@a.test/{n}/" for n in range(5)] + ["ftp://other@a.test/"]
    await asyncio.gather(*(archive_sender.send(JOB, address(url)) for url in urls))
    assert began == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("status", "code", "is_transient"),
    [
        *((status, "", True) for status in (408, 429, 503)),
        *((status, "", False) for status in (403, 404)),
        (400, "RequestTimeout", True),
        (400, "InvalidRequest", False),
    ],
)
def test_which_errors_of_s3_are_transient(tmp_path, status, code, is_transient):
    class Client:
        def put_object(self, **request):
            reply = {"ResponseMetadata": {"HTTPStatusCode": status}, "Error": {"Code": code}}
            raise ClientError(reply, "PutObject")

    uploader = S3Uploader(20, {})
    uploader._client = lambda url: Client()
    (tmp_path / "1.zip").touch()
    with pytest.raises(DeliveryError) as error:
        uploader.upload(DeliveryJob(tmp_path / "1.zip", ""), address("s3://news/").url())
    assert error.value.is_transient == is_transient


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        *((x, 3) for x in ("dns", "refused", "reset", "garbled", "timeout", 408, 429, 503, 522)),
        *((x, 1) for x in ("private", "robots", "tls", 401, 404)),
    ],
)
@on_virtual_clock
async def test_a_source_is_retried_after_a_transient_failure(failure, attempts):
    legs = []

    async def fetch(leg):
        legs.append(leg)
        if isinstance(failure, str):
            raise ServiceFailure([leg.failed(failure, "made up")])
        raise ServiceFailure([FailedLeg("status", "", response=Response(leg.url, failure))])

    spider = MakeFeed()
    spider.settings = Settings(MakeFeed.custom_settings)
    with pytest.raises(ServiceFailure):
        await Interpreter(fetch, lambda key: None).run(spider.policy("http://paper.test/", {}))
    assert len(legs) == attempts
