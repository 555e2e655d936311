from ipaddress import ip_address

import pytest

from webstudy.pages.urls import host_of, is_private, site_of, web_url


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("www.news.bbc.co.uk", "bbc.co.uk"),
        ("ann.github.io", "ann.github.io"),
        ("github.io", "github.io"),
        ("a.b.unlisted.:8080", "b.unlisted"),
        ("127.0.0.1:81", "127.0.0.1:81"),
        ("[::1]", "[::1]"),
    ],
)
def test_sites(host, site):
    assert site_of(host) == site


def test_urls_are_read_as_a_browser_does():
    assert web_url(" d\\p//q#x\n", "http://A.example/") == "http://a.example/d/p//q"
    assert host_of(web_url("https://user:pw@a.example:443")) == "a.example"
    assert [web_url(url) for url in ("file:///a", "data:,", "http://", "a.example")] == [None] * 4


def test_private_addresses():
    private = "127.0.0.1 10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert all(is_private(ip_address(text)) for text in f"{private} {wrapped}".split())
    assert not any(
        is_private(ip_address(text)) for text in ("1.2.3.4", "::ffff:1.2.3.4", "2a00::1")
    )


def test_the_list_of_public_suffixes_is_a_recent_one():
    assert site_of("www.a.bank.in") == "a.bank.in"
