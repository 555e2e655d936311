"""Stand-ins for what differs on Windows: libcurl's TLS library, and the default event loop."""

import asyncio
from contextlib import closing

import pycurl
import pytest

from webstudy.fetching.client.blocking import BlockingClient
from webstudy.fetching.client.messages import ClientOptions, HttpRequest


class SchannelCurl(pycurl.Curl):
    """Has no CAPATH, and trusts no certificate while it is to ask about revocation in vain."""

    def __init__(self):
        super().__init__()
        self.checks_revocation = True

    def setopt(self, option, value):
        if option == pycurl.CAPATH:
            raise pycurl.error(pycurl.E_NOT_BUILT_IN, "")
        if option == pycurl.SSL_OPTIONS and value & pycurl.SSLOPT_NO_REVOKE:
            self.checks_revocation = False
        if option == pycurl.HTTPHEADER and self.checks_revocation:  # just before the transfer
            super().setopt(pycurl.PINNEDPUBLICKEY, f"sha256//{'A' * 43}=")
        super().setopt(option, value)

    def unsetopt(self, option):
        self.setopt(option, None)


class ProactorLoop(asyncio.SelectorEventLoop):
    """pycurl refuses a loop of the class that asyncio has under this name."""


@pytest.fixture(autouse=True)
def _environment(web, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SSL_CERT_FILE", str(web.authority_file))


def fetch(url):
    with closing(BlockingClient(ClientOptions(), timeout=20)) as client:
        client.request(HttpRequest(url, may_be_private=True))
        return b"".join(client.body())


def test_https_works_with_schannel(web, monkeypatch):
    web.serve({"/": "shown"})
    monkeypatch.setattr(pycurl, "Curl", SchannelCurl)
    assert fetch(f"https://127.0.0.1:{web.ports['https']}/") == b"shown"


def test_a_workers_client_does_not_take_the_default_loop(web, monkeypatch):
    monkeypatch.setattr(asyncio, "ProactorEventLoop", ProactorLoop, raising=False)
    monkeypatch.setattr(asyncio, "new_event_loop", ProactorLoop)
    assert fetch(f"{web.serve({'/': 'shown'})}/") == b"shown"
