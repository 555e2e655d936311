"""What a made-up host can do with a request. A plain string is an HTML page."""

import asyncio
import socket
import struct
import time
from dataclasses import dataclass, field

DATA_TABLE = "<table><tr><td>a<td>1<tr><td>b<td>2</table>"
LAYOUT_TABLE = "<table><tr><td>menu<td>text</table>"
LONG_LAYOUT_TABLE = "<table>" + "<tr><td>item" * 11 + "</table>"
_PAGE_START = "<!doctype html><title>"


def page(*links, title="A page", body=DATA_TABLE + LAYOUT_TABLE):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"{_PAGE_START}{title}</title>{anchors}{body}"


def head(status=200, headers=None):
    fields = {"Content-Type": "text/html; charset=utf-8"} | (headers or {})
    lines = "".join(f"{key}: {value}\r\n" for key, value in fields.items() if value is not None)
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode("latin-1")


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0

    async def __call__(self, hit, writer):
        if self.delay:
            await asyncio.sleep(self.delay)
        body = self.body.encode() if isinstance(self.body, str) else self.body
        if body.startswith(_PAGE_START.encode()):
            body += hit.signature.encode()
        start = head(self.status, {"Content-Length": len(body)} | self.headers)
        writer.write(start if hit.method == "HEAD" else start + body)
        await writer.drain()


def as_reply(reply):
    return Reply(reply) if isinstance(reply, str | bytes) else reply


def text(body, status=200):
    return Reply(body, status, {"Content-Type": "text/plain"})


def redirect(location, status=302, **headers):
    return Reply("", status, {"Location": location, **headers})


def in_turn(*replies):
    """Each reply once, and the last from then on."""
    waiting = list(replies)

    async def reply(hit, writer):
        await as_reply(waiting.pop(0) if len(waiting) > 1 else waiting[0])(hit, writer)

    return reply


def once(condition, then):
    """Holds a reply back until something has happened, however long the machine takes for it."""

    async def reply(hit, writer):
        while not condition():
            await asyncio.sleep(0.02)
        await as_reply(then)(hit, writer)

    return reply


class RateLimit:
    """A server's limit on requests a second, with a burst of as many. Call it to guard a reply."""

    def __init__(self, rate, refusal):
        self.rate, self.refusal, self.refused = rate, refusal, 0
        self.allowance, self.checked_at = rate, time.monotonic()

    def admits(self, now):
        self.allowance = min(self.rate, self.allowance + self.rate * (now - self.checked_at))
        self.checked_at, is_admitted = now, self.allowance >= 1
        self.allowance -= is_admitted
        self.refused += not is_admitted
        return is_admitted

    def __call__(self, guarded):
        async def reply(hit, writer):
            await as_reply(guarded if self.admits(hit.at) else self.refusal)(hit, writer)

        return reply


def raw(data):
    async def reply(hit, writer):
        writer.write(data)
        await writer.drain()
        writer.close()

    return reply


def endless(start, piece, pause=0):
    async def reply(hit, writer):
        writer.write(start)
        while not writer.is_closing():
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(pause)

    return reply


async def hang(hit, writer):
    await asyncio.Future()


async def reset(hit, writer):
    linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()


drip = endless(head(), b"<p>.", pause=0.05)
flood = endless(head(), b"<p>" * 20_000)
endless_headers = endless(b"HTTP/1.1 200 OK\r\n", b"X-More: " + b"x" * 8000 + b"\r\n")
