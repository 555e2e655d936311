"""Pages that are not sites are recognised, and no real site is. All pages here are made up."""

import csv
import io
import tarfile
import time

import pytest
from scrapy.http import HtmlResponse

from tests.madeup.replies import Reply
from webstudy.pages.challenges import is_challenge
from webstudy.pages.parsing import parse_html, title_of
from webstudy.pages.urls import host_of, site_of, web_url
from webstudy.studies.census.live.non_sites import detect_non_site, is_domain_market

PROSE = "<p>Our workshop has mended clocks for many years. " * 60
MENU = "".join(f"<a href=/page{number}>Page</a>" for number in range(12))
CAPTCHA = '<div class="g-recaptcha" data-sitekey="k"></div>'
IMPERVA = '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>'
NGINX = "If you see this page, the nginx web server is successfully installed."


def non_site(html, url="http://aaa.com/", name="aaa.com"):
    return non_site_in(parse_html(html), html.encode(), url, name)


def non_site_in(document, body, url, name):
    document.remove("script, style, template")
    return detect_non_site(document, title_of(document), body, url, name)


def response(html, status=200, headers=None):
    return HtmlResponse("http://aaa.com/", status, headers, html.encode(), encoding="utf-8")


@pytest.mark.parametrize(
    "html",
    [
        "<title>AAA.com is for sale | HugeDomains</title>" + PROSE * 5 + MENU,
        "<title>Aaa.com — Premium Domain For Sale | A market</title>" + PROSE + MENU,
        "<h1>www.aaa.com</h1><p>This domain may be for sale!",
        "<p>The domain name <b>aaa.com</b> is for sale.",
        "<h1><b>aaa</b>.com</h1> is for sale",
        "<p>The domain “aaa.com” is for sale.",
        "<p>This web page is parked FREE, courtesy of a registrar.",
        "<a href=/buy>Buy this domain</a>",
        "<p>Diese Domain steht zum Verkauf!",
        "<p>Домен aaa.com продаётся",
        "<h2>Domain registration has expired.</h2><p>Sign in to renew it.",
        "<h1>aaa.com</h1><p>has been recently registered with a registrar",
        "<h1>Looks like this domain isn’t connected to a website yet!</h1>",
        "<p>This domain is not yet connected to a website.",
        '<html data-adblockkey="MFww"><script>window.park = "eyJ1"</script>',
        '<script src="//img.sedoparking.com/js/a.js"></script>',
        '<script>window.onload=function(){window.location.href="/lander"}</script>',
        "<script>var to = 'http://aaa.com/?tr_uuid=1-2&'; go(to)</script><a href=/>Enter</a>",
        "<title>Loading...</title><script>location.replace('/?ch=1&js=e30&sid=1')</script>",
        "<title>aaa.com for sale | Spaceship.com</title>A short domain." + PROSE * 5 + MENU,
        "<title>bbb.com is for sale</title>",
        "<title>aaa.com - aaa Resources and Information.</title>",
        "<title>AAA.COM - Nom de domaine à vendre !</title>",
        "<title>aaa.com</title><h1>aaa.com is for sale</h1>" + PROSE,
        "<h1>This domain is suspended</h1>Its registrant has not answered our letter." + PROSE,
        "<p>This domain name is presently inactive. Ask your registrar why.",
        "<p>Deze domeinnaam werd onlangs vastgelegd voor een klant.",
        "<title>aaa.com</title><h1>aaa.com</h1>Related searches" + MENU,
    ],
)
def test_parked_names(html):
    assert non_site(html).outcome == "parked"


@pytest.mark.parametrize(
    ("html", "whose"),
    [
        (f"<title>Welcome to nginx!</title><p>{NGINX}", "nginx"),
        (
            f"<title>Apache2 Ubuntu Default Page: It works</title><h1>It works!</h1>{PROSE}",
            "Apache",
        ),
        ("<h1>It works!</h1>", "Apache"),
        ("<title>Test Page for the HTTP Server on Fedora</title>If you can read this page", "test"),
        ("<title>IIS Windows Server</title><img src=iisstart.png>", "IIS"),
        (f"<title>Caddy works!</title>Your web server is working.{PROSE}", "Caddy"),
        (f"<title>Apache Tomcat/10.1.2</title>If you're seeing this, good.{MENU}", "Tomcat"),
        ("<title>Domain Default page</title><a href=//plesk.com>Log in</a>", "Plesk"),
        ('<meta http-equiv=refresh content="0;URL=/cgi-sys/defaultwebpage.cgi">', "cPanel"),
        ("<h1>aaa.com</h1>Something amazing will be constructed here...", "DirectAdmin"),
        ("<title>恭喜，站点创建成功！</title>", "aaPanel"),
        ("<p>To change this page, put an index.html into your folder.", "asks its owner"),
        ("<title>Account Suspended</title><h1>This account has been suspended.</h1>", "suspended"),
        ("<p>Esta cuenta ha sido suspendida", "suspended"),
        ("<h1>Future home of something quite cool.</h1>", "coming soon"),
        ("<title>aaa.com</title><h1>This site is under construction</h1>", "coming soon"),
        ("<p>We are not quite ready yet. Please come back later!", "coming soon"),
        ("<title>Squarespace - No Such Account</title>", "site builder"),
        ("<title>Tiny Host Default Page</title>Hosted with Tiny Host." + PROSE[:2000], "default"),
        ("<p>aaa.com isn't linked to any folder. Choose one in the control panel.", "notice"),
        ("<p>Сайт недоступен. Оплатите хостинг.", "notice"),
        (
            "<title>aaa.com</title>Launching Soon <p>Subscribe<!-- Go Daddy Website Builder -->",
            "Go",
        ),
    ],
)
def test_placeholders(html, whose):
    found = non_site(html)
    assert found.outcome == "placeholder"
    assert whose in found.detail


def test_a_placeholder_is_known_by_its_address():
    assert non_site(PROSE, "http://aaa.com/cgi-sys/suspendedpage.cgi").outcome == "placeholder"
    assert non_site(PROSE, "http://aaa.com/?about=/cgi-sys/suspendedpage.cgi") is None


def test_a_parked_name_is_known_by_its_address():
    assert non_site("", "http://ww25.aaa.com/?subid1=2").outcome == "parked"
    assert non_site("", "http://ww2.aaa.com/?page=2") is None


def test_an_offer_may_name_the_site_landed_on_or_a_name_in_its_own_script():
    assert non_site("bbb.com is for sale", "http://www.bbb.com/")
    assert non_site("bücher.de steht zum Verkauf", "http://xn--bcher-kva.de/", "xn--bcher-kva.de")


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<title>Houses for sale</title><p>This house is for sale. Parking is free.",
        "<title>aaa.com - For Sale By Owner</title>" + PROSE,
        "<p>News: bbb.com is for sale. So is baaa.com, and aaa.com.au is for sale.",
        "<title>A famous name is sold</title><p>The domain is for sale again, says its owner.",
        "<title>This domain is for sale: how squatters work</title>" + PROSE,
        "<title>Domain parking explained</title><p>How it works.",
        "<title>A blog</title><p>I saw 'buy this domain' at sedoparking.com. " + PROSE,
        "<title>A blog</title><p>My old site now says “This domain is for sale”.",
        "<title>A registrar</title><p>Search, then buy this domain or another." + MENU,
        "<title>Loans</title><p>aaa.com is registered with the financial authority.",
        "<title>Web design</title><p>Choose a look, send us your texts and your website is ready.",
        f"<title>Installing nginx</title><p>You should get:<pre>Welcome to nginx! {NGINX}</pre>",
        f"<title>Welcome to nginx!</title><p>It says:<blockquote>{NGINX}</blockquote>",
        "<title>Welcome to nginx!</title><h1>Our club</h1><p>We meet on Mondays.",
        "<title>Apache2 Ubuntu Default Page: It works</title>" + PROSE,
        "<title>Help</title><p>If you get <code>This account has been suspended</code>, pay.",
        "<title>Service suspended | Island Ferries</title><p>Sailings are suspended today.",
        "<title>The Clock Shop</title><h1>Coming soon</h1>",
        "<title>Under construction</title><p>Our new site is coming soon. Call 555 0100.",
        "<title>Coming soon</title><div id=root></div><script src=app.js></script>",
        "<title>Index of /</title><h1>Index of /</h1><a href=cgi-bin/>cgi-bin/</a>",
        "<title>404 Not Found</title><h1>404 Not Found</h1><hr>nginx",
        "<h1>How it works</h1>",
        f"<title>Shop</title><div id=root></div>{IMPERVA}",
        f"<div id=app></div><script src=app.js></script>{IMPERVA}",
        "<div id=root></div><script src=/cdn-cgi/challenge-platform/scripts/jsd/main.js></script>",
        f"<form><input name=u><input type=password>Verify that you are human {CAPTCHA}</form>",
        f"<title>Contact</title><form><textarea name=message></textarea>{CAPTCHA}</form>",
        f"<title>Track a parcel</title><form><input name=code>{CAPTCHA}</form>",
        f"<title>App</title><div id=root></div>{CAPTCHA}",
        f"<form>{CAPTCHA}</form>{PROSE}",
        f"<title>Verification</title>Your diploma's number:<form><input name=n>{CAPTCHA}</form>",
        "<title>Just a Moment</title>Wedding photography in Leeds.",
        "<title>Coming soon</title><img src=moon-logo.png><h1>Coming soon</h1>",
        "<title>Moon Bakery</title><h1>aaa.com is almost here</h1>Sourdough from March.",
        "<title>Ann Lee</title>I study graphs. Students interested in this domain may write.",
        "<title>La Tour</title>Ce domaine est à vendre : 12 hectares de vignes.",
        "<title>Fans</title>aaa.com is not connected with any studio. Thanks to Bob for hosting.",
        "<title>Jo</title>This site was created in 1999. Get my files by FTP.",
        "<title>Veterans</title>aaa.com is run by disabled people. Subscription is free.",
        "<title>Acme</title>aaa.com is registered at Companies House. Renewals are due in May.",
        "<title>Studio</title>You call. Your domain is registered, and your hosting is set up.",
        "<title>Agentur</title>Ihre Domain wird kostenlos registriert. Zufriedene Kunden.",
        "<title>Студия</title>Домен будет зарегистрирован на вас, хостинг в подарок.",
        "<title>aaa.com</title><h1>aaa.com</h1>My bird photos. Related links: none yet.",
        "<title>Bank</title>Your request was rejected. Your income is too low.",
        "<title>Poesía</title>Recuerda que eres humano.",
        "<app-root></app-root><script>f=()=>{document.cookie='a=';location.reload()}</script>",
    ],
)
def test_real_sites_that_look_like_something_else(html):
    assert non_site(html) is None
    assert not is_challenge(response(html))


@pytest.mark.parametrize(
    ("html", "status"),
    [
        (f'<meta name="robots" content="noindex">{IMPERVA}<body></body>', 200),
        ('<iframe src="/_Incapsula_Resource?CWUDNSAI=9"></iframe>', 200),
        (
            "<meta http-equiv=refresh content=\"5; URL='/?bm-verify=AAQ'\"><title>&nbsp;</title>",
            200,
        ),
        (f"<title>Shop</title><form>{CAPTCHA}<input type=submit></form>", 200),
        ("<form><img src=/captcha.png><input name=Captcha><button>Go</button></form>", 200),
        ("<p>Please wait while your request is being verified...", 200),
        ("<title>Making sure you&#39;re not a bot!</title>", 200),
        (f"<title>Making sure you're not a bot!</title><img src=/.within.website/a>{PROSE}", 200),
        ("<script>document.cookie='pass=1'; location.reload()</script>", 200),
        ("<script>AwsWafIntegration.go()</script><div id=challenge-container></div>", 200),
        ("<p>Nous vérifions que vous n’êtes pas un robot.", 200),
        ("<p>Your request has been blocked. Incident ID: 7", 200),
        (f'<form><input type="hidden" name="jschl_vc"></form>{PROSE}', 503),
    ],
)
def test_challenges(html, status):
    assert is_challenge(response(html, status))


def test_an_error_page_with_a_firewalls_everyday_script_is_no_challenge():
    assert not is_challenge(response(f"<title>Not found</title>{PROSE}{IMPERVA}", 404))


def test_a_name_market_is_a_site_to_itself():
    assert is_domain_market("https://dan.com/buy-domain/aaa.com", "aaa.com")
    assert is_domain_market("https://www.godaddy.com/forsale/aaa.com", "aaa.com")
    assert not is_domain_market("https://www.godaddy.com/", "aaa.com")
    assert not is_domain_market("https://dan.com/", "dan.com")
    assert non_site("Buy this domain", "https://dan.com/", "dan.com") is None


@pytest.mark.parametrize(
    "archive", ["pages/modern-mix.tar.xz", "tables/modern.tar.xz", "tables/wang-hu-2002.tar.xz"]
)
def test_no_real_page_is_set_aside(shared, archive):
    with tarfile.open(shared / "data" / archive) as tar:
        files = {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}
    manifest = files.get("modern-mix/manifest.csv", b"").decode()
    urls = {f"modern-mix/{x['file']}": x["url"] for x in csv.DictReader(io.StringIO(manifest))}
    pages = {path: body for path, body in files.items() if path.endswith(".html")}
    assert len(pages) > 150
    for path, body in pages.items():
        url = web_url(urls.get(path, "http://aaa.com/"))
        document = parse_html(body)
        assert not is_challenge(HtmlResponse(url, body=body), document), path
        assert non_site_in(document, body, url, site_of(host_of(url))) is None, path


@pytest.mark.parametrize(
    "unit", ["a", "a.", "aaa.com ", " - ", '"', "' ", "this domain ", "url=", "document.cookie="]
)
def test_repetitive_pages_take_no_time(unit):
    non_site("")
    for length in (190, 1400, 5900):
        text, code = (unit * length)[:length], unit * (200_000 // len(unit))
        html = f"<title>{text}</title><p>{text}<script>{code}</script>"
        began = time.process_time()
        non_site(html)
        is_challenge(response(html, 503))
        assert time.process_time() - began < 1


def test_a_parking_server_is_known_by_its_header_live_and_in_a_replay(web, census):
    parking = {"Server": "Parking/1.0"}
    for status in (200, 403, 405, 440, 503):
        for host in (f"s{status}.com", f"www.s{status}.com"):
            answer = Reply("<p>Hello", status, parking)
            web.add(host, {"/": answer, "/robots.txt": answer})
    web.add("www.other.com", {"/": Reply("<p>Hello", 403, {"Server": "NoParking/1.0"})})
    moved = Reply("", 301, parking | {"Location": "/home"})
    web.add("www.moved.com", {"/": moved, "/home": PROSE})
    expected = {f"s{status}.com": "parked" for status in (200, 403, 405, 440, 503)}
    expected |= {"other.com": "blocked", "moved.com": "ok"}
    live = census(names=expected, record=1)
    replay = census(source=live.folder / "archive", out="replay")
    assert live.outcomes == replay.outcomes == expected
