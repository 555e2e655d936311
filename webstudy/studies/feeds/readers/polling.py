"""Polls the sources on the web with conditional GET.

The state caches each source's last response. After a 304 that response is read again, so nothing
else in a run needs to know whether a source has changed.
"""

import asyncio
import base64
import hashlib
import json
import zlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from urllib.parse import SplitResult

from cryptography.fernet import Fernet, InvalidToken
from scrapy.http import Response

from webstudy.pages.headers import PAGE_STATUSES, conditional_headers, content_type_of, header
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.state import FeedState

_NOT_MODIFIED = 304
_CONDITION_REJECTED = (400, 412)
_ROUNDS_FOR_A_PASSWORD = 100_000

FetchSource = Callable[[str, Mapping[str, str]], Awaitable[Response]]
"""Fetches a URL with some more headers, or raises `ServiceFailure`."""
PollResults = dict[Address, Response | str]
"""For each source on the web its response, or why there is none."""


class Poller:
    """Fetches sources, but has a server send only what has changed since the last run."""

    def __init__(self, state: FeedState, fetch: FetchSource) -> None:
        self._state = state
        self._fetch = fetch
        self.private_sources: set[str] = set()
        """The names of the sources that have answered from a private address, even with a 304."""

    async def poll(self, sources: Collection[Address]) -> PollResults:
        """Fetches the sources at once, and drops the cached responses of all others."""
        self._state.drop_cached_responses(keep=[source.name for source in sources])
        results = await asyncio.gather(*map(self._response_or_error, sources))
        return dict(zip(sources, results, strict=True))

    async def _response_or_error(self, source: Address) -> Response | str:
        try:
            return await self._current_response(source)
        except ValueError as error:
            return str(error)
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            return f"it cannot be fetched: {leg.kind} ({leg.detail})"

    async def _current_response(self, source: Address) -> Response:
        cipher = _cipher(source.url(), self._state.token)
        cached = self._load(source, cipher)
        response = await self._revalidate(source, cached) if cached else None
        if response is None:
            response = await self._request(source, {})
        if response.status == _NOT_MODIFIED:
            raise ValueError("it cannot be fetched: it answers 304 Not Modified to a plain request")
        if response is not cached:
            self._save(source, cipher, response)
        return response

    async def _revalidate(self, source: Address, cached: Response) -> Response | None:
        """Returns the new response, `cached` if that still holds, or None if it cannot be told."""
        try:
            response = await self._request(source, conditional_headers(cached))
        except ServiceFailure as failure:
            if failure.legs[-1].status in _CONDITION_REJECTED:
                return None
            raise
        if response.status != _NOT_MODIFIED:
            return response
        # If a redirect leads elsewhere now, the 304 is about a document that we do not have.
        return cached if response.url == cached.url else None

    async def _request(self, source: Address, headers: Mapping[str, str]) -> Response:
        response = await self._fetch(source.url().geturl(), headers)
        if response.request and response.meta.get(ANSWERED_PRIVATELY):
            self.private_sources.add(source.name)
        return response

    def _load(self, source: Address, cipher: Fernet) -> Response | None:
        encrypted = self._state.cached_response(source.name)
        if encrypted is None:
            return None
        try:
            head, _, body = zlib.decompress(cipher.decrypt(encrypted)).partition(b"\n")
        except InvalidToken:  # a variable in the URL has another value now
            return None
        url, headers = json.loads(head)
        return Response(url, headers=headers, body=body)

    def _save(self, source: Address, cipher: Fernet, response: Response) -> None:
        """Caches a response if it has a validator, and in any case drops the one before it."""
        encrypted = None
        if response.status in PAGE_STATUSES and conditional_headers(response):
            headers = {name: header(response, name) for name in ("Date", "ETag", "Last-Modified")}
            headers["Content-Type"] = content_type_of(response)
            head = json.dumps([response.url, headers]).encode()
            encrypted = cipher.encrypt(zlib.compress(head + b"\n" + response.body, level=1))
        self._state.cache_response(source.name, encrypted)


def _cipher(url: SplitResult, salt: str) -> Fernet:
    """Returns a cipher whose key is the whole URL, with its secrets.

    A response often repeats the URL that it was fetched from, so it is not stored in the clear.
    """
    rounds = _ROUNDS_FOR_A_PASSWORD if url.password else 1
    key = hashlib.pbkdf2_hmac("sha256", url.geturl().encode(), salt.encode(), rounds)
    return Fernet(base64.urlsafe_b64encode(key))
