"""The definition of a transient failure, the backoff policy, and `retry()` with both."""

import pickle
import subprocess
import sys

import pytest
from scrapy.http import Response

from tests.fetching.virtual import host, run
from webstudy.fetching.retrying import Backoff, is_transient, is_transient_failure
from webstudy.services import FailedLeg, ServiceFailure, get, retry

URL = "http://a.example/"


def test_a_status_is_transient_if_it_is_408_429_or_a_server_error():
    transient = [status for status in range(100, 1000) if is_transient("status", status)]
    assert transient == [408, 429, *range(500, 600)]


@pytest.mark.parametrize(
    ("kinds", "on_a_known_host", "on_another"),
    [
        ("dns_error reset slow timeout", True, True),
        ("dns garbled refused", True, False),
        ("tls robots limit private ignored stopped local fail", False, False),
    ],
)
def test_the_kinds_that_are_transient(kinds, on_a_known_host, on_another):
    for kind in kinds.split():
        assert is_transient(kind) is on_a_known_host
        assert is_transient(kind, known_host=False) is on_another


def test_the_last_leg_decides_and_an_error_for_robots_txt_counts():
    missing = FailedLeg("status", "", response=Response(URL, status=404))
    busy = FailedLeg("robots", "", robots_txt=Response(URL, status=503))
    assert is_transient_failure(ServiceFailure([missing, busy]))
    assert not is_transient_failure(ServiceFailure([busy, missing]))


def test_pauses_double_up_to_the_cap_and_are_never_shorter_than_retry_after():
    backoff = Backoff(None, first_pause=2, max_pause=60)
    assert [backoff.pause(n) for n in (0, 1, 2, 3, 5, 6, 5000)] == [2, 2, 4, 8, 32, 60, 60]
    assert backoff.pause(1, retry_after=90) == 90
    assert Backoff(first_pause=30, max_pause=10).pause(3) == 30


def test_attempts_end_at_their_number_or_at_too_long_a_retry_after():
    backoff = Backoff(3, max_retry_after=3600)
    assert [backoff.allows_retry(made) for made in (1, 2, 3)] == [True, True, False]
    assert not backoff.allows_retry(1, retry_after=3601)
    assert Backoff(None).allows_retry(10**6)


def test_listed_pauses_with_jitter():
    backoff = Backoff.from_pauses([1, 3, 8], jitter=(0.7, 1.3))
    assert backoff.attempts == 4
    assert [backoff.nominal_pause(n) for n in range(1, 5)] == [1, 3, 8, 8]
    pauses = {backoff.pause(1) for _ in range(20)}
    assert 0.7 <= min(pauses) < max(pauses) <= 1.3
    assert not Backoff.from_pauses([]).allows_retry(1)


def test_retry_reports_each_pause_and_can_back_off_for_long():
    calls = []

    def note(failure, attempt, seconds):
        calls.append((failure.legs[-1].kind, attempt, seconds))

    result = run(retry(host("a", 0, ok=False), 5, 20, max_backoff=80, on_retry=note))
    assert [call[:2] for call in calls] == [("reset", attempt) for attempt in (1, 2, 3, 4)]
    pauses = [call[2] for call in calls]
    assert all(most / 2 <= x <= most for x, most in zip(pauses, (20, 40, 80, 80), strict=True))
    assert result.seconds == pytest.approx(sum(pauses))


def test_the_options_of_retry_are_printed_pickled_and_checked():
    service = retry(get(URL), attempts=None, max_backoff=60, on_retry=print)
    assert repr(service) == f"retry(get('{URL}'), attempts=None, max_backoff=60, on_retry=print)"
    assert pickle.loads(pickle.dumps(service)) == service
    with pytest.raises(ValueError, match="max_backoff is a finite number"):
        retry(get(URL), max_backoff=-1)
    with pytest.raises(TypeError, match="takes a function"):
        retry(get(URL), on_retry="print")


def test_a_worker_can_import_the_policy_without_scrapy():
    code = "import sys, webstudy.fetching.retrying; sys.exit('scrapy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
