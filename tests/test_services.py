"""Services as values."""

import dataclasses
import operator
import pickle
import re
import threading
from functools import partial

import pytest
from scrapy import Request, Selector, Spider
from scrapy.http import JsonRequest, Response
from scrapy.utils.request import fingerprint, request_from_dict

from webstudy import services
from webstudy.services import get, post, retry, timeout

A = "http://a.example/"


def is_big(response):
    return len(response.body) > 100


def build(expression):
    return eval(expression, vars(services) | {"is_big": is_big, "A": A})


EXPRESSIONS = [
    "get('http://A.example')",
    "head('http://a.example/', params={'q': 'é'}, headers={'X-A': '1'})",
    "post('http://a.example/', data=[('a', 1), ('a', 2)])",
    "retry(timeout(10, get('http://a.example/') | get('http://b.example/') | stall()))",
    "fail() | (stall() | race(fail(), stall()))",
    "retry(fallback(fail(), stall(), when=bool), attempts=None, backoff=2, when=bool)",
    "then(post('http://a.example/', json={'a': 1}, meta={'b': 2}, accept=[404]), is_big)",
    "hedge(0.2, limit(1, 1000, stall()), check(fail(), is_big))",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_service_prints_as_the_expression_that_built_it(expression):
    assert repr(build(expression)) == str(build(expression)) == expression
    assert len({build(expression), build(expression)}) == 1


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_request_survives_serialisation(expression):
    spider = Spider("s")
    request = build(expression).request(callback=spider.parse, meta={"mine": 1}, priority=4)
    stored = pickle.dumps(request.to_dict(spider=spider))
    again = request_from_dict(pickle.loads(stored), spider=spider)
    assert (again.service, repr(again.service)) == (build(expression), expression)
    assert (again.callback, again.meta["mine"], again.priority) == (spider.parse, 1, 4)


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("timeout(-1, get(A))", ValueError, "seconds is a finite number"),
        ("timeout(float('nan'), get(A))", ValueError, "seconds"),
        ("timeout(get(A), 10)", TypeError, "comes first"),
        ("timeout(1, A)", TypeError, "takes services"),
        ("race()", ValueError, "at least one"),
        ("race([get(A)])", TypeError, "takes services"),
        ("fallback()", ValueError, "at least one"),
        ("hedge(-1, get(A), get(A))", ValueError, "delay"),
        ("limit(1, -5, get(A))", ValueError, "bytes_per_second"),
        ("retry(get(A), attempts=0)", ValueError, "1 or more"),
        ("retry(get(A), attempts=2.5)", TypeError, "whole number"),
        ("retry(get(A), when=503)", TypeError, "takes a function"),
        ("check(get(A), 'text')", TypeError, "takes a function"),
        ("get('')", ValueError, "takes a URL"),
        ("get('a.example')", ValueError, "takes a URL"),
        ("get('file:///etc/passwd')", ValueError, "takes a URL"),
        ("get(None)", TypeError, "takes a URL"),
        ("get(A, params='q=1')", TypeError, "params"),
        ("get(A, headers={'X': 'a\\r\\nB: c'})", ValueError, "line break"),
        ("get(A, headers={'X': ['a', 'b']})", TypeError, "are text"),
        ("get(A, accept=404)", TypeError, "list of statuses"),
        ("get(A, meta='proxy')", TypeError, "meta is a mapping"),
        ("post(A, data='x', json={})", TypeError, "not both"),
        ("then(get(A), get(A))", TypeError, "takes a function"),
        ("get(A) | A", TypeError, "unsupported operand"),
        ("get(A) or get(A)", TypeError, "fallback"),
        ("get(A).request(method='POST')", TypeError, "takes no method"),
    ],
)
def test_a_bad_value_is_refused_where_it_is_built(expression, error, message):
    with pytest.raises(error, match=message):
        build(expression)


def test_a_service_cannot_change():
    fields = {"q": "a"}
    service = post(A, data=fields)
    fields["q"] = "b"
    assert service == post(A, data={"q": "a"})
    with pytest.raises(dataclasses.FrozenInstanceError):
        service.url = A


def test_only_the_same_service_is_a_duplicate():
    all_differ = [get(A), post(A), post(A, data="x"), timeout(1, get(A)), retry(get(A))]
    all_differ += [get(A, meta={"proxy": A}), get(A, accept=[404]), post(A, json="x")]
    assert len({fingerprint(service.request()) for service in all_differ}) == len(all_differ)
    assert fingerprint(get(A).request()) == fingerprint(get(A + "#part").request())


class Needs:
    def __init__(self, word):
        self.word = word
        self.calls = 0

    def test(self, response):
        self.calls += 1
        return self.word in response.text

    __call__ = test


def key(test):
    return fingerprint(services.check(get(A), test).request())


def in_a_closure(word):
    def test(response):
        return test and word in response.text

    return test


def holds(word, response):
    return word in response.text


@pytest.mark.parametrize(
    "make",
    [
        in_a_closure,
        lambda word: lambda response, word=word: word in response.text,
        lambda word: Needs(word).test,
        Needs,
        lambda word: partial(holds, word),
        lambda word: in_a_closure([word, Response(A), Selector(text="<p>"), Spider("s")]),
        lambda word: re.compile(word).search,
        lambda word: in_a_closure(re.match(".", word)),
        lambda word: in_a_closure(Response(A, request=Request(A, method="POST", body=word))),
        lambda word: operator.attrgetter(word),
        lambda word: eval(f"lambda response: {word!r} in response.text"),
    ],
)
def test_a_test_is_known_by_what_it_does_and_not_by_when_it_was_made(make):
    assert key(make("a")) == key(make("a")) != key(make("b"))


def test_an_object_stays_the_same_test_when_it_changes_or_cannot_be_pickled():
    counting = Needs("a")
    locked = Needs(threading.Lock())
    other = Needs(threading.Lock())
    before = key(counting.test)
    counting.calls += 1
    assert key(counting.test) == before
    assert key(locked.test) == key(locked.test) != key(other.test)


def test_cookies_that_are_changed_and_used_again_make_another_service():
    jar = {}
    keys = set()
    for jar["currency"] in ("EUR", "USD"):
        keys.add(fingerprint(retry(Request(A, cookies=jar)).request()))
    assert len(keys) == 2


def test_a_request_stands_for_a_service():
    posting = JsonRequest(A, data={"a": 1}, meta={"handle_httpstatus_list": [404]})
    service = Request(A) | timeout(1, posting)
    assert repr(service) == f"Request({A!r}) | timeout(1, JsonRequest({A!r}))"
    again = pickle.loads(pickle.dumps(service))
    assert (again, again.services[1].service.accept) == (service, (404,))
    assert retry(get(A).request()) == retry(get(A))


def test_a_service_that_the_first_release_pickled_still_loads():
    stored = (
        b"\x80\x02cwebstudy.services\nFetch\n)\x81](X\x03\0\0\0GETX\x11\0\0\0http://a.example/"
        b"C\0)X\x01\0\0\0?eb."
    )
    assert pickle.loads(stored) == get(A)
