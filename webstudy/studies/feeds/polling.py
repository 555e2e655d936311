"""Polls the sources on the web with conditional GET.

The state keeps each source's last answer, and a 304 stands for that answer, which is read again.
So nothing else in a run needs to know whether a source has changed.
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

from webstudy.pages.headers import (
    PAGE_STATUSES,
    conditional_headers,
    content_type_of,
    header,
)
from webstudy.services import ServiceFailure
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.state import State

_NOT_MODIFIED = 304
_BAD_CONDITION = (400, 412)
_ROUNDS_FOR_A_PASSWORD = 100_000

Fetch = Callable[[str, Mapping[str, str]], Awaitable[Response]]
"""Fetches a URL with some more headers, or raises `ServiceFailure`."""
Answers = dict[Address, Response | str]
"""For each source on the web its answer, or why there is none."""


class Poller:
    """Fetches sources, but has a server send only what has changed since the last run."""

    def __init__(self, state: State, fetch: Fetch) -> None:
        self._state = state
        self._fetch = fetch

    async def poll(self, sources: Collection[Address]) -> Answers:
        """Gives what each source holds now, and forgets the answers of any other sources."""
        with self._state.transaction():
            self._state.db.execute(
                "DELETE FROM answers WHERE source NOT IN (SELECT value FROM json_each(?))",
                [json.dumps([source.name for source in sources])],
            )
        answers = await asyncio.gather(*map(self._answer_of, sources))
        return dict(zip(sources, answers, strict=True))

    async def _answer_of(self, source: Address) -> Response | str:
        try:
            return await self._content_of(source)
        except ValueError as error:
            return str(error)
        except ServiceFailure as failure:
            return f"it cannot be fetched: {failure.legs[-1].kind} ({failure.legs[-1].detail})"

    async def _content_of(self, source: Address) -> Response:
        url = source.url()
        cipher = _cipher(url, self._state.token)
        earlier = self._earlier(source, cipher)
        response = await self._if_changed(url.geturl(), earlier) if earlier else None
        if response is None:
            response = await self._fetch(url.geturl(), {})
        if response.status == _NOT_MODIFIED:
            raise ValueError("it cannot be fetched: it answers 304 Not Modified to a plain request")
        if response is not earlier:
            self._keep(source, cipher, response)
        return response

    async def _if_changed(self, url: str, earlier: Response) -> Response | None:
        """Gives the new answer, or `earlier` if that still holds, or None if it cannot be told."""
        try:
            response = await self._fetch(url, conditional_headers(earlier))
        except ServiceFailure as failure:
            if failure.legs[-1].status in _BAD_CONDITION:
                return None
            raise
        if response.status != _NOT_MODIFIED:
            return response
        # If a redirect leads elsewhere now, the 304 is about a document that we do not have.
        return earlier if response.url == earlier.url else None

    def _earlier(self, source: Address, cipher: Fernet) -> Response | None:
        with self._state.transaction():
            query = "SELECT sealed FROM answers WHERE source = ?"
            row = self._state.db.execute(query, [source.name]).fetchone()
        if not row:
            return None
        try:
            head, _, body = zlib.decompress(cipher.decrypt(row[0])).partition(b"\n")
        except InvalidToken:  # a variable in the URL has another value now
            return None
        url, headers = json.loads(head)
        return Response(url, headers=headers, body=body)

    def _keep(self, source: Address, cipher: Fernet, response: Response) -> None:
        with self._state.transaction():
            self._state.db.execute("DELETE FROM answers WHERE source = ?", [source.name])
            if response.status in PAGE_STATUSES and conditional_headers(response):
                headers = {x: header(response, x) for x in ("Date", "ETag", "Last-Modified")}
                headers["Content-Type"] = content_type_of(response)
                head = json.dumps([response.url, headers]).encode()
                sealed = cipher.encrypt(zlib.compress(head + b"\n" + response.body, level=1))
                self._state.db.execute("INSERT INTO answers VALUES (?, ?)", [source.name, sealed])


def _cipher(url: SplitResult, salt: str) -> Fernet:
    """Returns a cipher whose key is the whole URL, with its secrets.

    An answer often repeats the URL that it was asked at, so it must not be stored in the clear.
    """
    rounds = _ROUNDS_FOR_A_PASSWORD if url.password else 1
    key = hashlib.pbkdf2_hmac("sha256", url.geturl().encode(), salt.encode(), rounds)
    return Fernet(base64.urlsafe_b64encode(key))
