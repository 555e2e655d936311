"""Streams an archive, or a listing of them, from a URL."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import IO, Any, cast

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from webstudy.census.archives.sources import Unreachable
from webstudy.pages.urls import evident_address, host_of, is_private, web_url, without_port


class Remote:
    """An HTTP client that retries passing failures, and will not be led to a private address."""

    def __init__(self, user_agent: str, timeout: float) -> None:
        self._timeout = timeout or None
        self._session = requests.Session()
        self._session.headers.update({"User-Agent": user_agent, "Accept-Encoding": "identity"})
        self._session.hooks["response"].append(_guard_redirect)
        retries = urllib3.Retry(
            total=3, backoff_factor=0.5, status_forcelist=(429, 502, 503, 504), retry_after_max=60
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retries))

    @contextmanager
    def open(self, url: str) -> Iterator[IO[bytes]]:
        """Opens the body at a URL as a stream.

        It raises FileNotFoundError for a 404 or a 410, and `Unreachable` for any other failure,
        including one in the middle of the stream.
        """
        try:
            with self._session.get(url, stream=True, timeout=self._timeout) as response:
                if response.status_code in (404, 410):
                    raise FileNotFoundError(f"the server answered {response.status_code}")
                if response.status_code != 200:
                    raise Unreachable(f"the server answered {response.status_code}")
                yield cast(IO[bytes], response.raw)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            raise Unreachable(str(cause) or type(cause).__name__) from error


def _guard_redirect(response: requests.Response, **options: Any) -> None:
    if response.is_redirect:
        target = web_url(response.headers["Location"], response.url)
        if target is None or (_is_private(target) and not _is_private(response.url)):
            raise Unreachable(f"not following its redirect to {response.headers['Location']}")
        response.headers["Location"] = target


def _is_private(url: str) -> bool:
    hostname = without_port(host_of(url))
    address = evident_address(hostname)
    if address:
        return is_private(address)
    if url.partition(":")[0] in get_environ_proxies(url):
        return False
    try:
        return any(is_private(ip_address(found[4][0])) for found in socket.getaddrinfo(hostname, 0))
    except OSError:
        return False
