"""HTTP, HTTPS, a proxy and a name server for made-up hosts, in a thread of this process."""

import asyncio
import contextlib
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import trustme

from tests.madeup.replies import Reply, as_reply, reset

LIVE, REFUSING = "127.0.0.1", "127.0.0.2"


@dataclass
class Host:
    pages: dict = field(default_factory=dict)
    """By path; "*" answers any other."""
    http: str = "up"
    https: str = "up"
    """Also "refused", "silent" (accepts and says nothing) and, for https, "wrong name"."""
    mapped: bool = True
    """Mapped hosts stand in for public ones. The others resolve to loopback: they are private."""
    address: str = LIVE
    """Several may stand here with spaces between, or "SERVFAIL"."""
    dns_delay: float = 0
    tls: ssl.SSLContext | None = None
    """If it is given, it stands in for a good certificate."""


@dataclass
class Hit:
    scheme: str
    host: str
    method: str
    path: str
    headers: dict
    body: bytes
    at: float = field(default_factory=time.monotonic)
    closed_at: float | None = None
    signature: str = ""
    """What a reply made by `page()` ends with."""


class _Stream(asyncio.StreamReaderProtocol):
    """Stops a handler the moment its client goes, whatever it is waiting for."""

    def __init__(self, web, handle):
        super().__init__(asyncio.StreamReader(), self._begin)
        self.web, self.handle, self.hit, self.task = web, handle, None, None

    def _begin(self, reader, writer):
        self.web.connections.add(self)
        self.task = asyncio.create_task(self._serve(reader, writer))

    async def _serve(self, reader, writer):
        try:
            with contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
                await self.handle(self, reader, writer)
        finally:
            writer.close()

    def eof_received(self):
        return False

    def connection_lost(self, error):
        self.web.connections.discard(self)
        if self.hit:
            self.hit.closed_at = time.monotonic()
        if self.task:
            self.task.cancel()
        super().connection_lost(None)


class Web:
    def __init__(self, folder, find_host=None, keep_hits=True):
        self.hosts, self.hits, self.looked_up, self.connections = {}, [], [], set()
        self.is_down = False
        self.proxy_fails = False
        self.signs_pages = False
        """If set, a `page()` ends with its URL, so that a census does not take it for a copy."""
        self.on_hit = self.hits.append if keep_hits else lambda hit: None
        self._find = find_host or self.hosts.get
        self._authority = trustme.CA()
        self.authority_file = Path(folder) / "authority.pem"
        self._authority.cert_pem.write_to_path(self.authority_file)
        self._context_for = lru_cache(maxsize=1024)(self._new_context)
        self._tls = self._new_context(LIVE)
        self._tls.sni_callback = self._choose_certificate

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._unused = socket.socket()
        self._unused.bind((LIVE, 0))
        self.ports = {"refused": self._unused.getsockname()[1]}
        self._servers = []
        self._call(self._listen())
        return self

    def __exit__(self, *details):
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._unused.close()

    def add(self, name, pages, **options):
        """A host, and its www. twin unless the name has a www. already."""
        host = Host(pages if isinstance(pages, dict) else {"/": pages}, **options)
        for alias in [name] if name.startswith("www.") else [name, f"www.{name}"]:
            self.hosts[alias] = host

    def serve(self, pages):
        """Pages at a loopback address; gives their base URL."""
        self.hosts[LIVE] = Host(pages, mapped=False)
        return f"http://{LIVE}:{self.ports['http']}"

    def also_listen_on(self, address):
        """Serves the same hosts, on the same ports, at another loopback address."""
        self._call(self._listen(address, only=("http", "https")))

    def stop_listening(self):
        """Refuses every new HTTP connection from now on. Only a reply may call it."""
        self._servers[0].close()

    @contextlib.contextmanager
    def flapping(self):
        """Takes the network down for one second in three."""
        ended = threading.Event()

        def flap():
            while not ended.wait(1 if self.is_down else 2):
                self.is_down = not self.is_down

        thread = threading.Thread(target=flap, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            self.is_down = False

    def paths(self, name):
        return [hit.path for hit in self.hits if hit.host.removeprefix("www.") == name]

    def connect_to(self):
        rules = [
            f"{name}:{port}:{LIVE}:{self.ports.get(state, self.ports[scheme])}"
            for name, host in self.hosts.items()
            for scheme, port, state in (("http", 80, host.http), ("https", 443, host.https))
            if host.mapped
        ]
        return ",".join([*rules, f":80::{self.ports['http']}", f":443::{self.ports['https']}"])

    def environment(self, proxy=False):
        variables = {"MADEUP_DNS_PORT": self.ports["dns"], "SSL_CERT_FILE": self.authority_file}
        if proxy:
            address = f"http://{LIVE}:{self.ports['proxy']}"
            variables |= {"http_proxy": address, "https_proxy": address}
        return {key: str(value) for key, value in variables.items()}

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self, address=LIVE, only=()):
        for name, handle, tls in (
            ("http", partial(self._http, "http"), None),
            ("https", partial(self._http, "https"), self._tls),
            ("proxy", partial(self._http, "proxy"), None),
            ("socks", self._socks, None),
            ("silent", self._silence, None),
            ("dns", self._dns, None),
        ):
            if only and name not in only:
                continue
            factory = partial(_Stream, self, handle)
            port = self.ports.get(name, 0)
            server = await self._loop.create_server(factory, address, port, ssl=tls, backlog=4096)
            self._servers.append(server)
            self.ports[name] = server.sockets[0].getsockname()[1]

    async def _close(self):
        for server in self._servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _new_context(self, name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(name).configure_cert(context)
        return context

    def _choose_certificate(self, connection, name, context):
        host = name and self._find(name)
        if host and host.https != "wrong name":
            connection.context = host.tls or self._context_for(name)

    async def _dns(self, stream, reader, writer):
        name = (await reader.readline()).decode().strip()
        self.looked_up.append(name)
        if (host := self._find(name)) and not self.is_down:
            await asyncio.sleep(host.dns_delay)
            writer.write(host.address.encode())

    async def _socks(self, stream, reader, writer):
        """A SOCKS 5 proxy that wants no login, and is given names."""
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        await reader.readexactly((await reader.readexactly(5))[4] + 2)
        writer.write(b"\5\0\0\1" + bytes(6))
        await self._http("socks", stream, reader, writer)

    async def _silence(self, stream, reader, writer):
        stream.hit = Hit("silent", "", "", "", {}, b"")
        self.on_hit(stream.hit)
        await asyncio.Future()

    async def _http(self, scheme, stream, reader, writer):
        while not writer.is_closing():
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
            method, path, _ = first.split(" ")
            headers = {key.lower(): value for key, _, value in (x.partition(": ") for x in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            name = headers["host"].partition(":")[0]
            if path.startswith("http://"):
                path = "/" + path.split("/", 3)[3]
            hit = stream.hit = Hit(scheme, name, method, path, headers, body)
            if self.signs_pages:
                hit.signature = f"<!--{name}{path}-->"
            host = self._find(name)
            state = host and (host.https if method == "CONNECT" else host.http)
            if self.is_down:
                await reset(hit, writer)
            elif scheme == "proxy" and (self.proxy_fails or state in (None, "refused")):
                await Reply("Bad gateway", 502)(hit, writer)
            elif scheme == "proxy" and state == "silent":
                self.on_hit(hit)
                await asyncio.Future()
            elif method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await writer.start_tls(self._tls)
                scheme = "tunnel"
            else:
                self.on_hit(hit)
                pages = host.pages if host else {}
                found = pages.get(path, pages.get(path.partition("?")[0], pages.get("*")))
                await as_reply(Reply("Not found", 404) if found is None else found)(hit, writer)
