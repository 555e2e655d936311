"""Two made-up shops on loopback, for shopping.py. The login is kim, with the password sesame."""

import secrets
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

# Each item has its price as HTML, and whether it is in stock.
SHOPS = {
    "Harbour Hardware": [
        ("Steel kettle", "$26.50", True),
        ("Travel kettle", "$12.00", False),
        ("Teapot", "$14.00", True),
    ],
    "Corner Kitchen": [
        ("Glass kettle", "$<s>31.00</s>24.00", True),
        ("Teapot", "$17.25", True),
    ],
}
LOGIN = """<form id=login method=post action=/login><input type=hidden name=token value={token}>
<input name=user> <input type=password name=password> <button>Log in</button></form>"""
SEARCH = """<form id=search action=/search><input name=q>
<label><input type=checkbox name=in_stock> In stock</label> <button>Search</button></form>"""


class Shop(ThreadingHTTPServer):
    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), Counter)
        self.name = name
        self.token = secrets.token_hex()
        # Cookies take no notice of ports, so each shop needs its own name for one.
        self.cookie = f"login{self.server_port}={secrets.token_hex()}"


class Counter(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        is_logged_in = self.server.cookie in self.headers.get("Cookie", "")
        if path == "/":
            self.reply(200, SEARCH if is_logged_in else LOGIN.format(token=self.server.token))
        elif path != "/search":
            self.reply(404, "No such page")
        elif is_logged_in:
            self.reply(200, self.results(dict(parse_qsl(query))))
        else:
            self.reply(401, "Log in first")

    def do_POST(self):
        fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if fields == {"token": self.server.token, "user": "kim", "password": "sesame"}:
            self.reply(303, "", {"Location": "/", "Set-Cookie": self.server.cookie})
        else:
            self.reply(403, "Wrong name or password")

    def results(self, fields):
        rows = (
            f"<tr><td>{item}<td>{price}"
            for item, price, is_in_stock in SHOPS[self.server.name]
            if fields.get("q", "").lower() in item.lower()
            if is_in_stock or "in_stock" not in fields
        )
        return f"<table>{''.join(rows)}</table>"

    def reply(self, status, html, headers=None):
        body = f"<!doctype html><h1>{self.server.name}</h1>{html}".encode()
        always = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        self.send_response(status)
        for name, value in (always | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details):
        pass


@contextmanager
def open_shops():
    """Serves the shops within the block, and gives their URLs."""
    with ExitStack() as stack:
        shops = [stack.enter_context(Shop(name)) for name in SHOPS]
        for shop in shops:
            threading.Thread(target=shop.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(shop.shutdown)
        yield [f"http://127.0.0.1:{shop.server_port}" for shop in shops]
