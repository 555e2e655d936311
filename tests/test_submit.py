"""`submit` sends a form as a browser does."""

import pickle
from urllib.parse import parse_qsl

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse
from scrapy.utils.request import fingerprint

from tests.fetching.test_other_projects import script, spider  # noqa: F401
from tests.forms_in_chromium import collector, sent_by_chromium, sent_by_us
from tests.madeup.replies import Reply, redirect
from webstudy.algebra import Markup, Page
from webstudy.services import Session, get, submit
from webstudy.services.referrers import Referrer

A = "http://a.example/"
TEXTS = "<input name='a\"b é' value='é €😀 ~*+&amp;%'><textarea name=t>\n\na\rb\r\nc</textarea>"
FILE = "<input type=file name=f><input type=hidden name=_CharSet_><input type=hidden name='x\ny'>"
BOXES = (
    "<input type=hidden name=keep value=0><input type=checkbox name=keep value=1>"
    "<input type=checkbox name=news checked><input type=checkbox name=e value='' checked>"
    "<input type=checkbox name=c value=1 checked><input type=checkbox name=c value=2>"
    "<input type=checkbox name=c value=3><input type=radio name=r value=1 checked>"
    "<input type=radio name=r value=2 checked><input type=radio name=r value=3>"
    "<input type=radio name=d checked><input type=radio name=d value=2 checked disabled>"
)
SELECTS = (
    "<select name=a><option disabled>0<option> one\n two <option value=2>x</select>"
    "<select name=b><option selected>1<option selected>2<option>3</select>"
    "<select name=c multiple><option selected>1<option>2<option>3"
    "<optgroup disabled><option selected>4</select><select name=d size=3><option>1</select>"
    "<select name=e><option disabled selected>Choose<option>1</select><select name=f></select>"
)
BUTTONS = (
    "<button type=button name=no>.</button><input type=reset name=r><input type=button name=b>"
    "<input type=submit name=first><input name=q><button name=do value=a>.</button>"
    "<button name=do value=b formaction=/other?k=1 formmethod=POST"
    " formenctype=multipart/form-data>.</button>"
    "<input type=image name=map value=v><button type=odd name=bare formaction=''>.</button>"
)
TYPES = "".join(
    f"<input type={kind} name={kind} value='{value}'>"
    for kind in ("hidden", "password", "email", "url", "number", "range", "color", "date", "odd")
    for value in ("", " a\nb ", "7", "#A0B1C2", "2026-02-28")
)
CASES = [
    (f"<form action=/to?old=1#part>{TEXTS}{FILE}</form>", {}),
    (f"<form method=POST action='to?é=€'>{TEXTS}{FILE}</form>", {"t": "x\ny\rz"}),
    (f"<form method=post enctype=Multipart/Form-Data action=to>{TEXTS}{FILE}</form>", {}),
    (f"<form method=post enctype=text/plain action=to>{TEXTS}{FILE}</form>", {}),
    (f"<form method=put enctype=text/plain action=' ../to '>{TEXTS}</form>", {}),
    (f"<form method=post enctype=odd accept-charset='odd,koi8-r'>{TEXTS}{FILE}</form>", {"t": "я"}),
    (f"<form action=to accept-charset=sjis>{TEXTS}{FILE}</form>", {"t": "表①¥"}),
    (f"<form action=to accept-charset=utf-16>{TEXTS}{FILE}</form>", {}),
    (f"<form action=to accept-charset=odd>{TEXTS}{FILE}</form>", {}),
    ("<form action=to></form>", {}),
    ("<form action=to method=post enctype=multipart/form-data></form>", {}),
    (f"<form action=to>{TYPES}</form>", {}),
    (f"<form action=to>{BOXES}</form>", {}),
    (f"<form action=to>{BOXES}</form>", {"keep": True, "news": False, "c": ["3", "2"], "r": "3"}),
    (f"<form action=to>{SELECTS}</form>", {}),
    (f"<form action=to>{SELECTS}</form>", {"a": "2", "c": ["3", "2"], "d": "1", "e": "1"}),
    ("<form action=to><input name=a><input name=a value=1></form>", {"a": ["x", "y"]}),
    *((f"<form action=to>{BUTTONS}</form>", x) for x in ({}, {"do": "a"}, {"do": "b"})),
    (f"<form action=to>{BUTTONS}</form>", {"map": True}),
    (f"<form action=to method=post>{BUTTONS}</form>", {"bare": True}),
    ("<form action=to><input type=image><input name=a></form>", {}),
    ("<form action=to><input type=submit name=a disabled><input type=submit name=b></form>", {}),
    (
        "<form action=to><input name=a disabled><input name=b readonly><input value=1>"
        "<fieldset disabled name=f><legend><input name=c></legend><legend><input name=d></legend>"
        "<fieldset><legend><input name=e></legend></fieldset></fieldset><output name=o>1</output>"
        "<template><input name=t></form></template><svg><input name=s /></svg>"
        "<datalist><input name=l></datalist><p hidden><input name=h></form>",
        {},
    ),
    (
        "<input name=before form=own><form action=to id=own><input name=a>"
        "<input name=b form=none><input name=c form=''></form><button form=own name=d></button>",
        {"before": "1"},
    ),
    ("<p id=twice><form action=to id=twice><input name=a></form><input name=b form=twice>", {}),
    (
        "<table><form action=to><input type=hidden name=h><input name=fostered><tr><td>"
        "<input name=a><!--</form>--><textarea name=t></form></textarea><form action=no>"
        "<td><select name=s><option>1</select></form><input name=after></table>",
        {"a": "1"},
    ),
    ("<div><form action=to><input name=a></div><input name=b></form><input name=c>", {}),
    ("<form action=to><div><input name=a></form><input name=b></div><input name=c>", {}),
    (
        "<form action=to dir=rtl><input name=a dirname=a.d><input name=b dirname=b.d dir=ltr>"
        "<textarea name=c dirname=c.d dir=auto></textarea><input name=d dirname=d.d dir=auto>"
        "<input type=tel name=e dirname=e.d><input type=number name=f dirname=f.d></form>",
        {"c": "1 שלום"},
    ),
    ("<form action=OTHER/to method=post><input name=a></form>", {}),
    ("<form action=OTHER/to><input name=a></form>", {}),
    *((f"<form action=/{x} method=post><input name=a></form>", {}) for x in (303, 307, "away")),
    ("<form action=OTHER/back method=post><input name=a></form>", {}),
]


@pytest.mark.parametrize(
    ("charset", "head", "headers", "cases"),
    [
        ("utf-8", "<base href=/base/deep/>", {}, CASES),
        ("iso-8859-1", "", {"Referrer-Policy": "odd, same-origin"}, CASES[:4] + CASES[-6:]),
        ("gb2312", "<meta name=referrer content=no-referrer>", {}, CASES[:2]),
    ],
    ids=["utf-8", "latin-1", "gb2312"],
)
def test_forms_are_sent_as_chromium_sends_them(web, browser, charset, head, headers, cases):
    hits = []
    pages = {"*": collector(hits), "/favicon.ico": "", "/start": redirect("/dir/page?x=1#top")}
    base = web.serve(pages)
    other = f"http://127.0.0.1:{web.ports['proxy']}"  # another origin, which serves the same
    html = head + "".join(markup for markup, _ in cases).replace("OTHER", other)
    headers = headers | {"Content-Type": f"text/html; charset={charset}"}
    page = Reply(html.encode(charset, "xmlcharrefreplace"), headers=headers)

    async def page_or_its_own_form(hit, writer):
        await (page if hit.method == "GET" else pages["*"])(hit, writer)

    pages["/dir/page"] = page_or_its_own_form
    pages |= {f"/{status}": redirect("/to", status) for status in (303, 307)}
    pages |= {"/away": redirect(f"{other}/to", 307), "/back": redirect(f"{base}/to", 307)}
    tab = browser.new_page()
    tab.goto(f"{base}/start")
    with Session() as session:
        forms = Page.from_response(session.run(get(f"{base}/start"))).elem("form")
        ours = [sent_by_us(session, hits, x, case[1]) for x, case in zip(forms, cases, strict=True)]
    theirs = [sent_by_chromium(tab, hits, n, values) for n, (_, values) in enumerate(cases)]
    tab.close()
    assert ours == theirs


def form(controls, attributes=""):
    return Page(f"<form {attributes}>{controls}</form>", url=A).elem("form")[0]


def fields(service):
    return parse_qsl(service.url.partition("?")[2], keep_blank_values=True)


@pytest.mark.parametrize(
    ("controls", "values", "error", "message"),
    [
        ("<input name=user><input name=pin>", {"usr": 1}, ValueError, "'usr'.*'user', 'pin'"),
        ("<input name=a disabled>", {"a": 1}, ValueError, "'a' is disabled"),
        (SELECTS, {"a": "0"}, ValueError, "no choice '0'.*'one two', '2'"),
        (SELECTS, {"c": ["1", "4"]}, ValueError, "no choice '4'"),
        (SELECTS, {"b": ["1", "2"]}, ValueError, "cannot take 2 values"),
        (BOXES, {"r": "4"}, ValueError, "no choice '4'.*'1', '2', '3'"),
        (BOXES, {"r": ["1", "2"]}, ValueError, "cannot take 2 values"),
        (BOXES, {"c": True}, ValueError, "no choice True"),
        (BUTTONS, {"do": "c"}, ValueError, "no choice 'c'.*'a', 'b'"),
        (BUTTONS, {"do": "a", "map": True}, ValueError, "only one button"),
        (BUTTONS, {"q": ["a", "b"]}, ValueError, "cannot take 2 values"),
        (BUTTONS, {"q": True}, TypeError, "takes text"),
        (BUTTONS, {"q": None}, TypeError, "takes text"),
        (BUTTONS, "q=1", TypeError, "is a mapping"),
        (FILE, {"f": "notes.txt"}, ValueError, "cannot be uploaded"),
        ("<button formaction=file:///notes.txt>", {}, ValueError, "not by http"),
        ("<button formaction='javascript:go()'>", {}, ValueError, "not by http"),
        ("<base href=ftp://a.example/><button formaction=to>", {}, ValueError, "not by http"),
        ("<button formmethod=dialog>", {}, ValueError, "sends nothing"),
    ],
)
def test_what_a_form_cannot_send_is_refused(controls, values, error, message):
    with pytest.raises(error, match=message):
        submit(form(controls), values)


def test_it_takes_one_form_whose_page_has_an_address():
    page = Page("<form id=a></form><form></form><p>", url=A)
    assert submit(page.css("#a")) == submit(page.elem("form")[0])
    for wrong in (page, page.elem("form"), page.css("#b"), page.elem("p")[0], "<form>"):
        with pytest.raises((TypeError, ValueError), match="takes one form"):
            submit(wrong)
    for inert in (Page("<form/>", A, xml=True), Page("<template><form>", A)):
        with pytest.raises(ValueError, match="sends no form"):
            submit(inert.elem("form"))
    with pytest.raises(ValueError, match="has no URL"):
        submit(Page("<form action=to>").elem("form"))


def test_edits_count_and_filling_in_leaves_the_page_as_it_was():
    edited = form("<input name=a value=1><input name=b disabled><input type=submit name=go>")
    edited.content.insert_after(Markup("<input name=c>"))
    del edited.css("[name=b]")[0].attrib["disabled"]
    assert fields(submit(edited, {"a": 2.5, "c": 3, "go": False})) == [
        ("a", "2.5"),
        ("b", ""),
        ("c", "3"),
    ]
    assert fields(submit(edited))[0] == ("a", "1")


@pytest.mark.parametrize(
    "read",
    [
        lambda html: Page(html, url=A),
        lambda html: Page(html.encode("cp1251"), url=A),
        lambda html: Page.from_response(HtmlResponse(A, body=html.encode("cp1251"))),
    ],
)
def test_a_page_keeps_its_encoding_and_its_forms_however_it_was_read(read):
    page = read("<meta charset=windows-1251>я<table><form><tr><td><input name=q></form></table>")
    assert submit(page.elem("form"), {"q": "я"}).url == f"{A}?q=%FF"


def test_it_is_a_value_that_does_not_show_a_password():
    def login(password):
        controls = "<input type=password name=p>"
        return submit(form(controls, "method=post enctype=multipart/form-data"), {"p": password})

    assert pickle.loads(pickle.dumps(login("secret"))) == login("secret")
    assert len({fingerprint(login(each).request()) for each in "aab"}) == 2
    assert repr(login("secret")) == f"submit(<form for POST {A}>)"


def test_a_secure_page_is_not_named_to_an_insecure_one():
    headers = Referrer.of("https://kim:pw@a.example/in?k=1", []).headers_for
    assert headers(Request(A, method="POST")) == {"Referer": None, "Origin": "null"}
    assert headers(Request("https://a.example/"))["Referer"] == "https://a.example/in?k=1"


def test_a_spider_yields_it_as_a_request(web, spider):  # noqa: F811
    web.add("a.test", {"/": "<form method=post action=//b.test/in><input name=user></form>"})
    web.add("b.test", {"/in": "welcome"})
    methods = """
        start_urls = ["http://a.test/?private"]

        def parse(self, response):
            from webstudy.algebra import Page
            form = Page.from_response(response).elem("form")
            yield submit(form, {"user": "kim"}).request(lambda response: print(response.text))
    """
    assert spider(methods) == ["welcome"]
    assert (web.hits[-1].body, web.hits[-1].headers["referer"]) == (b"user=kim", "http://a.test/")


def test_a_public_page_cannot_have_a_form_sent_to_a_private_address(web):
    private = web.serve({"/": "<form action=//inner.test/asked>", "/secret": "secret"})
    web.add("inner.test", {"*": "inner"}, mapped=False)
    actions = (f"{private}/secret", "//inner.test/secret", "/moved", "/own")
    forms = "".join(f"<form method=post action={action}></form>" for action in actions)
    web.add("a.test", {"/": forms, "/moved": redirect(f"{private}/secret", 307), "/own": "own"})
    code = f"""
        from webstudy.algebra import Page
        from webstudy.services import *

        with Session({{"WEBSTUDY_CONNECT_TO": ROUTES}}) as session:
            public = session.run(get("http://a.test/"))
            private = Page.from_response(session.run(get("{private}")))
            for page in (Page.from_response(public), Page(public.text, public.url), private):
                for form in page.elem("form"):
                    try:
                        print(session.run(submit(form)).text)
                    except ServiceFailure as failure:
                        print(failure.legs[0].kind)
    """
    assert script(web, code) == [*["private", "private", "private", "own"] * 2, "inner"]
    assert [hit for hit in web.hits if "secret" in hit.path] == []
