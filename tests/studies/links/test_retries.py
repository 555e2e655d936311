"""Which failures of a link are retried, and when."""

import pytest

from tests.madeup.replies import Reply, in_turn, page, text
from tests.studies.links.virtual import SITE, NoAnswer

OTHER = "http://other.test/"


@pytest.mark.parametrize(
    "failure",
    [
        *(Reply("", status) for status in (408, 429, 500, 503)),
        *map(NoAnswer, ("timeout", "reset", "dns_error", "dns", "refused")),
    ],
    ids=repr,
)
def test_a_link_that_fails_for_a_moment_has_no_problem(virtual, failure):
    run = virtual.check({"/": page(OTHER), OTHER: [failure, "fine"]})
    assert (run.problems, virtual.times(OTHER)) == ({}, [0, 0.5])


@pytest.mark.parametrize(
    "failure",
    [*(Reply("", status) for status in (400, 403, 404, 410)), NoAnswer("tls"), NoAnswer("robots")],
    ids=repr,
)
def test_a_permanent_failure_is_not_retried(virtual, failure):
    run = virtual.check({"/": page(OTHER), OTHER: [failure, "fine"]})
    assert (list(run.problems), virtual.times(OTHER)) == ([OTHER], [0])


def test_an_accepted_status_is_not_retried(virtual):
    run = virtual.check({"/": page(OTHER), OTHER: Reply("", 503)}, accept="503")
    assert (run.problems, virtual.times(OTHER)) == ({}, [0])


def test_many_dead_links_share_one_pause(virtual):
    dead = {f"http://dead{n}.test/": NoAnswer("refused") for n in range(200)}
    run = virtual.check({"/": page(*dead)} | dead)
    assert (run.summary["broken"], {tuple(virtual.times(url)) for url in dead}) == (200, {(0, 0.5)})


def test_the_rest_of_the_run_counts_as_the_pause(virtual):
    virtual.check({"/": page("busy", "slow"), "/busy": Reply("", 503), "/slow": Reply(delay=3)})
    assert virtual.times("/busy") == [0, 3]


def test_what_a_retry_finds_is_retried_too(virtual):
    first = [Reply("", 500), page("second")]
    second = [Reply("", 500), page("gone")]
    run = virtual.check({"/": page("first"), "/first": first, "/second": second})
    assert run.problems == {f"{SITE}gone": ("broken", "missing")}


def test_the_start_page_and_its_robots_txt_are_retried_at_once(web, charlie):
    busy = Reply("", 500)
    pages = {"/robots.txt": in_turn(busy, text("")), "/": Reply("", 302, {"Location": "/home"})}
    web.add("site.test", pages | {"/home": in_turn(busy, page())})
    run = charlie(url=SITE)
    assert (run.status, run.summary["pages"], web.paths("site.test").count("/home")) == (0, 1, 2)
