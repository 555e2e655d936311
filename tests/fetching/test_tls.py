"""Certificates, old and new protocols, proxies and addresses."""

import shutil
import socket
import threading
from contextlib import contextmanager

import pytest

from tests.conftest import missing
from tests.fetching.project import Project
from tests.madeup import nginx, processes
from tests.madeup.certificates import PEM, Certificate
from tests.madeup.replies import page, redirect
from tests.madeup.web import Web

VERIFY = {"DOWNLOAD_VERIFY_CERTIFICATES": True}


def trusted_root(web):
    root = Certificate("Root")
    with web.authority_file.open("ab") as file:
        file.write(root.published(PEM))
    return root


@pytest.fixture
def root(web):
    return trusted_root(web)


def endings(project, names, **options):
    results = project(
        *(f"get('https://{name}.test/')" for name in names), settings=VERIFY, **options
    )
    return {name: x.get("failed") or x["text"] for name, x in zip(names, results, strict=True)}


async def without_close_notify(hit, writer):
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\nshown")
    writer.get_extra_info("socket").shutdown(socket.SHUT_WR)


async def peer_address(hit, writer):
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + writer.get_extra_info("peername")[0].encode())
    writer.close()


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """What one crawl made of several odd hosts: the text of each, or the kinds of its failure."""
    folder = tmp_path_factory.mktemp("hosts")
    roots = tmp_path_factory.mktemp("roots")
    with Web(folder) as web, pytest.MonkeyPatch.context() as patch:
        hosts = ["*.*.x.example", "127.0.0.9", "named.test"]
        malformed = Certificate("leaf", trusted_root(web), hosts).context(folder / "leaf.pem")
        web.add("named.test", "shown", tls=malformed)
        web.add("unnamed.test", "shown", tls=malformed)
        web.add("abrupt.test", {"/": without_close_notify})
        web.add("dot.test.", {"/": peer_address}, mapped=False)

        in_folder = Certificate("Other root")
        (roots / "other.pem").write_bytes(in_folder.published(PEM))
        assert processes.finish(processes.start("openssl", "rehash", roots)).status == 0
        patch.setenv("SSL_CERT_DIR", str(roots))
        for name, issuer in (("in-folder", in_folder), ("self-signed", None)):
            leaf = Certificate(name, issuer, [f"{name}.test"])
            web.add(f"{name}.test", "shown", tls=leaf.context(folder / name))

        names = ("named", "unnamed", "abrupt", "in-folder", "self-signed")
        services = {name: f"get('https://{name}.test/')" for name in names}
        services["dot"] = "get('http://dot.test./', meta={'bindaddress': '127.0.0.7'})"
        results = Project(web, folder)(*services.values(), settings=VERIFY)
    return {name: x.get("failed") or x["text"] for name, x in zip(services, results, strict=True)}


def test_a_malformed_name_in_a_certificate_neither_opens_it_to_all_nor_spoils_it(fetched):
    assert (fetched["named"], fetched["unnamed"]) == ("shown", ["tls"])


def test_a_body_may_end_without_close_notify(fetched):
    assert fetched["abrupt"] == "shown"


def test_a_name_with_a_final_dot_and_a_bound_address(fetched):
    assert fetched["dot"] == "127.0.0.7"


def test_the_authorities_in_a_folder_are_trusted_too(fetched):
    assert (fetched["in-folder"], fetched["self-signed"]) == ("shown", ["tls"])


@pytest.mark.parametrize("proxy", [False, True], ids=["direct", "proxy"])
def test_a_missing_intermediate_is_fetched_through_the_guard_and_never_trusted_for_itself(
    web, project, root, tmp_path, proxy
):
    def site(name, issuer, issuer_at, host=None):
        leaf = Certificate(name, issuer, [host or f"{name}.test"], issuer_at)
        web.add(f"{name}.test", "shown", tls=leaf.context(tmp_path / f"{name}.pem"))

    middle = Certificate("Middle", root)
    lower = Certificate("Lower", middle, issuer_at="http://ca.test/middle")
    rogue_root = Certificate("Rogue root")
    rogue = Certificate("Rogue", rogue_root, issuer_at="http://ca.test/rogue-root")
    published = {"/middle": middle.published(), "/lower": lower.published(PEM)}
    published |= {"/rogue": rogue.published(), "/rogue-root": rogue_root.published()}
    inside = web.serve({"*": middle.published()})
    web.add("ca.test", published | {"/moved": redirect("/middle"), "/inward": redirect(inside)})
    site("one", middle, "http://ca.test/moved")
    site("two", lower, "http://ca.test/lower")
    site("rogue", rogue, "http://ca.test/rogue")
    site("gone", middle, "http://ca.test/gone")
    site("other-host", middle, "http://ca.test/middle", host="one.test")
    site("private", middle, f"{inside}/middle")
    site("inward", middle, "http://ca.test/inward")
    refused = ["rogue", "gone", "other-host", "private", "inward"]
    assert endings(project, ["one", "two", *refused], proxy=proxy) == {
        "one": "shown",
        "two": "shown",
    } | {name: ["tls"] for name in refused}
    assert {hit.host for hit in web.hits} == {"ca.test", "one.test", "two.test"}


def test_a_server_without_secure_renegotiation_is_read(project, root, tmp_path):
    program = shutil.which("gnutls-serv") or missing("gnutls-serv")
    both, port = (
        Certificate("old", root, ["old.test"]).write(tmp_path / "old.pem"),
        processes.free_port(),
    )
    old = "NORMAL:-VERS-TLS1.3:%DISABLE_SAFE_RENEGOTIATION"
    keys = ("--x509certfile", both, "--x509keyfile", both)
    server = processes.start(program, "--http", "-a", "-q", "-p", port, "--priority", old, *keys)
    try:
        processes.wait_until(lambda: processes.is_listening(port))
        settings = VERIFY | {"WEBSTUDY_CONNECT_TO": f"::127.0.0.1:{port}"}
        (result,) = project("get('https://old.test/')", settings=settings)
    finally:
        server.kill()
        processes.finish(server)
    assert "This is <a" in result["text"]


def test_http_2_is_spoken(project, root, tmp_path):
    nginx.PROGRAM or missing("nginx")
    (tmp_path / "index.html").write_text(page())
    both = Certificate("new", root, ["new.test"]).write(tmp_path / "new.pem")
    tls = f"ssl_certificate {both}; ssl_certificate_key {both};"
    with nginx.serving(tmp_path, tmp_path, listen="ssl http2", server=tls) as url:
        settings = VERIFY | {"WEBSTUDY_CONNECT_TO": f"::{url.split('/')[2]}"}
        expression = "check(get('https://new.test/'), lambda r: r.protocol == 'HTTP/2')"
        results = project(*[expression] * 20, "head('https://new.test/')", settings=settings)
    assert [result["text"] for result in results] == [page()] * 20 + [""]


def test_proxies_of_each_kind_get_their_login_and_the_site_does_not(web, project):
    web.add("a.test", "shown")
    proxies = {
        "socks": f"socks5h://127.0.0.1:{web.ports['socks']}",
        "http": f"http://me:p%40ss@localhost:{web.ports['proxy']}",
    }
    results = project(
        "get(a, meta={'proxy': socks})",
        "get(a, meta={'proxy': http})",
        "get('https://a.test/', meta={'proxy': http})",
        "get(a, meta={'proxy': 'gopher://127.0.0.1'})",
        in_turn=True,
        **proxies,
    )
    assert [x.get("failed") or x["text"] for x in results] == ["shown"] * 3 + [["local"]]
    assert [(hit.scheme, hit.headers.get("proxy-authorization")) for hit in web.hits] == [
        ("socks", None),
        ("proxy", "Basic bWU6cEBzcw=="),
        ("tunnel", None),
    ]


@contextmanager
def on_ipv6(answer):
    try:
        server = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6 on loopback")

    def serve():
        for _ in range(2):
            with server.accept()[0] as client:
                client.recv(9999)
                client.sendall(answer)

    with server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]


def test_ipv6_is_reached_by_name_and_by_address(web, project):
    web.add("a.test", {}, address="127.0.0.2 ::1", mapped=False)
    with on_ipv6(b"HTTP/1.0 200 OK\r\n\r\nshown") as port:
        results = project(f"get('http://a.test:{port}/')", f"get('http://[::1]:{port}/')")
    assert [result["text"] for result in results] == ["shown"] * 2
