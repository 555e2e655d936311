"""What `scrapy serve` refuses, on loopback servers and with the made-up resolver."""

import csv
import re

from tests.madeup import processes, replies
from tests.madeup.forking import Fork
from tests.madeup.replies import page, redirect, text


def test_no_private_address_is_reached_and_no_proxy_is_used(tmp_path, web, serve):
    inner = web.serve({"*": page()})
    port = inner.rpartition(":")[2]
    web.add("inner.test", {"*": page()}, mapped=False)
    hops = {"/address": redirect(inner), "/name": redirect("http://inner.test/")}
    web.add("site.test", {"/": page("address", "name", inner), **hops})
    site = serve(proxy=True)
    private = [inner, "http://inner.test/", *(f"http://site.test{path}" for path in hops)]
    private += [f"http://{host}:{port}/" for host in ("localhost", "0x7f.1", "[::ffff:7f00:1]")]
    assert {site.get("highlight", url=url, word="a").status_code for url in private} == {403}
    led_astray = site.get("highlight", url="http://site.test/name", word="a").text
    assert "It redirects to a private address, inner.test" in led_astray
    assert site.get("highlight", url="http://site.test/", word="a").status_code == 200
    refused = site.post("check", url="http://inner.test/")
    checked = site.post("check", url="http://site.test/", recursive="on", external="on")
    assert "--allow-private" in led_astray
    assert "--allow-private" in site.outcome(refused).text
    assert "--allow-private" in site.outcome(checked).text
    pasted = site.post("census", names=f"{inner}/list.txt\ninner.test")
    assert "--allow-private" in site.outcome(pasted).text
    with (
        tmp_path
        / "reports"
        / checked.url.replace(f"{site.url}jobs", "charliespider")
        / "problems.csv"
    ).open() as file:
        refused_targets = {x["target"] for x in csv.DictReader(file) if "private" in x["detail"]}
    assert refused_targets >= {f"http://site.test{path}" for path in hops}
    assert {(hit.scheme, hit.host) for hit in web.hits} == {("http", "site.test")}


def test_bad_requests_and_pages_past_a_limit_get_a_reason(web, serve):
    endless = replies.endless(replies.head(), b"<p>" * 9999)
    web.add("site.test", {"/big": endless, "/slow": replies.hang, "/text": text("a")})
    site = serve(DOWNLOAD_TIMEOUT=4)
    for url, word, status, reason in [
        ("file:///nothing", "a", 400, "must start with http"),
        ("http://site.test/", " ", 400, "Give a word"),
        ("http://site.test/gone", "a", 502, "404"),
        ("http://dead.test/", "a", 502, "(dns)"),
        ("http://site.test/text", "a", 502, "not an HTML page"),
        ("http://site.test/big", "a", 502, "(limit)"),
    ]:
        answer = site.get("highlight", url=url, word=word)
        assert (answer.status_code, reason in answer.text) == (status, True), answer.text[-400:]
        assert f'value="{url}"' in answer.text
    dead = site.post("check", url="http://dead.test/")
    assert "(timeout)" in site.get("highlight", url="http://site.test/slow", word="a").text
    assert re.search(r"Why it did not complete.*dead\.test", site.outcome(dead).text)
    assert re.search(r'(?s)"badge incomplete".*http://dead\.test/', site.get().text)
    assert 'href="/"' in site.get("no/such/page").text


def test_a_port_in_use_is_named(web):
    run = processes.finish(Fork("scrapy", "serve", "--port", web.ports["http"]))
    assert (run.status, "already in use" in run.stderr) == (3, True)
