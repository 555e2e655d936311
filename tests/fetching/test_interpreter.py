"""Each combinator's own behaviour, on a virtual clock."""

import itertools

import pytest

from tests.fetching.virtual import host, run
from webstudy.services import check, fail, fallback, hedge, limit, retry, stall, timeout

DEAD = host("dead", 0, ok=False)


def gaps(result):
    return [round(b - a, 6) for (_, a), (_, b) in itertools.pairwise(result.started)]


def test_a_race_goes_to_the_first_success_not_the_first_answer():
    assert run(DEAD | host("slow", 9) | host("quick", 2)).ending == ("quick", 2)


def test_a_failure_tells_what_was_tried_and_why():
    service = fallback(DEAD, timeout(1, host("slow", 5) | stall()), check(host("b", 1), callable))
    failure = run(service).failure
    assert [leg.kind for leg in failure.legs] == ["reset", "timeout", "timeout", "check"]
    assert failure.legs[-1].status == 200
    assert "http://slow/" in str(failure)
    assert "not done after 1 s" in str(failure)


def test_time_in_our_own_queue_is_not_blamed_on_the_host():
    assert run(timeout(2, host("a", 1, queued=50))).ending == ("a", 51)
    assert run(timeout(2, host("a", 3, queued=50))).ending == (None, 52)
    assert run(limit(1, 10, host("a", 3, queued=50, rate=100))).ending == ("a", 53)
    assert run(hedge(2, host("a", 1, queued=50), host("b", 1))).started == [("a", 0)]


def test_a_hedge_starts_the_next_after_the_delay_or_a_failure_and_keeps_the_earlier():
    result = run(hedge(2, host("a", 6), host("b", 1, ok=False), host("c", 9), host("d", 9)))
    assert result.started == [("a", 0), ("b", 2), ("c", 3), ("d", 5)]
    assert result.ending == ("a", 6)


def test_a_hedge_does_not_sit_out_a_hosts_retry_after():
    assert run(hedge(2, host("a", 1, held=60), host("b", 1))).ending == ("b", 1)


def test_backoff_is_jittered_doubles_and_is_capped():
    first, second = (gaps(run(retry(DEAD, attempts=8, backoff=1))) for _ in range(2))
    assert first != second
    for gap, ceiling in zip(first, (1, 2, 4, 8, 10, 10, 10), strict=True):
        assert ceiling / 2 <= gap <= ceiling


def test_retry_is_bounded_by_default_and_counted():
    result = run(retry(timeout(1, host("a", 5))))
    assert result.counts == {"legs": 3, "timeouts": 3, "retries": 2}


def test_webls_idiom_pauses_ten_seconds_between_tries():
    service = retry(fallback(DEAD, timeout(10, stall())), attempts=None)
    assert gaps(run(timeout(95, service))) == [10.001] * 9


def test_an_endless_retry_lets_others_run_and_keeps_few_failures():
    endless = retry(fail(), attempts=None, backoff=0)
    assert run(endless | host("a", 1)).ending == ("a", 1)
    assert len(run(timeout(1, endless)).failure.legs) == 100


def test_when_says_which_failures_are_worth_going_on():
    def timed_out(failure):
        return failure.legs[-1].kind == "timeout"

    slow = timeout(1, host("slow", 5))
    assert len(run(retry(DEAD, when=timed_out)).started) == 1
    assert len(run(retry(slow, when=timed_out)).started) == 3
    assert run(fallback(slow, DEAD, host("a", 1), when=timed_out)).ending == (None, 1)


def test_limit_watches_the_recent_rate():
    assert run(limit(3, 100, host("a", 20, rate=200))).ending == ("a", 20)
    assert run(limit(3, 100, host("a", 20, rate=50))).ending == (None, 3)
    burst = run(limit(3, 100, host("a", 500, rate=1_000_000, sends_for=5)))
    assert (burst.failure.legs[0].kind, round(burst.seconds)) == ("slow", 7)


async def asynchronous(response):
    return False


@pytest.mark.parametrize("test", [lambda response: response + 1, asynchronous])
def test_a_mistake_in_the_program_surfaces_and_is_not_retried(test):
    with pytest.raises(TypeError):
        run(retry(fallback(check(host("a", 1), test), stall()) | host("b", 5), attempts=None))
