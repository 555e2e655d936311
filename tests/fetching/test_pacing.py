"""The rate limiters, on the virtual clock."""

import asyncio
import random

import pytest

from tests.fetching.virtual import now, on_virtual_clock
from tests.madeup.replies import RateLimit
from webstudy.fetching.pacing import MARGIN, AdaptiveRate, Pacer, RateLimiter, ServerPacer


async def times_granted(limiter, count):
    permits = await asyncio.gather(*(limiter.acquire() for _ in range(count)))
    return [round(permit.granted_at, 6) for permit in permits]


@on_virtual_clock
async def test_permits_are_spaced_and_come_in_the_order_of_arrival():
    assert await times_granted(RateLimiter(2), 4) == [0, 2, 4, 6]


@on_virtual_clock
async def test_a_hold_delays_those_who_wait_already_and_is_never_shortened():
    limiter = RateLimiter(2)
    waiting = asyncio.create_task(times_granted(limiter, 3))
    await asyncio.sleep(1)
    limiter.hold(3600)
    limiter.hold(5)
    assert (limiter.held_for(), limiter.waiting) == (3600, 2)
    assert await waiting == [0, 3601, 3603]
    assert (limiter.held_for(), limiter.waiting) == (0, 0)


@on_virtual_clock
async def test_a_shorter_interval_applies_to_those_who_wait_already():
    limiter = RateLimiter(100)
    waiting = asyncio.create_task(times_granted(limiter, 3))
    await asyncio.sleep(5)
    limiter.interval = 1
    assert await waiting == [0, 5, 6]


@on_virtual_clock
async def test_the_interval_can_count_from_the_end_of_a_request():
    limiter = RateLimiter(2)
    await limiter.acquire()
    await asyncio.sleep(5)
    assert limiter.delay() == 0
    limiter.restart_interval()
    assert limiter.delay() == 2


@on_virtual_clock
async def test_nobody_jumps_the_queue_and_a_cancelled_request_uses_no_permit():
    limiter = RateLimiter(2)
    assert limiter.try_acquire()
    assert not limiter.try_acquire()
    cancelled = asyncio.create_task(limiter.acquire())
    patient = asyncio.create_task(limiter.acquire())
    await asyncio.sleep(1)
    limiter.interval = 1
    assert not limiter.try_acquire()
    cancelled.cancel()
    assert (await patient).granted_at == 1
    assert limiter.waiting == 0


@on_virtual_clock
async def test_requests_that_slow_handshakes_have_bunched_up_still_keep_to_the_limit():
    limiter = RateLimiter(0.5, limit=2, period=1)
    permits = [await limiter.acquire(), await limiter.acquire()]
    third = asyncio.create_task(limiter.acquire())
    await asyncio.sleep(0.25)
    for permit in permits:
        limiter.mark_sent(permit)
    assert (await third).granted_at == 1.75


@on_virtual_clock
async def test_a_refunded_permit_goes_to_the_next_at_once():
    limiter = RateLimiter(10)
    permit = await limiter.acquire()
    second = asyncio.create_task(limiter.acquire())
    await asyncio.sleep(1)
    limiter.refund(permit)
    assert (await second).granted_at == 1


@on_virtual_clock
async def test_each_key_is_paced_by_itself_and_only_the_recent_are_kept():
    pacer = Pacer(lambda key: RateLimiter(), max_keys=2)
    pacer.hold("a", 5)
    pacer.hold("b", 7)
    pacer.hold("never held", 0)
    assert [pacer.held_for(key) for key in ("b", "a", "never held")] == [7, 5, 0]
    pacer.hold("c", 1)
    assert sorted(pacer) == ["a", "c"]
    await pacer["a"].acquire()
    assert now() == 5


@on_virtual_clock
async def test_the_names_of_one_address_share_a_limit_that_holds_up_no_other():
    servers = ServerPacer(10, 1)
    sent = []

    async def send(host, address):
        limiter = servers.limiter_for(host, address)
        limiter.mark_sent(await servers.acquire(limiter))
        sent.append((address, now()))

    shared = asyncio.gather(*(send(f"site{number}.com", "192.0.2.1") for number in range(101)))
    await asyncio.sleep(0.01)
    assert servers.waiting == 100
    await send("other.com", "192.0.2.2")
    await shared
    assert sent[1] == ("192.0.2.2", 0.01)
    assert (now(), servers.waiting) == (pytest.approx(10 * MARGIN), 0)


@on_virtual_clock
async def test_behind_a_proxy_only_the_hosts_that_were_busy_share_the_limit():
    servers = ServerPacer(10, 1)
    unknown = servers.limiter_for("busy.com", None)
    for host, status in (("busy.com", 429), ("down.com", 503), ("fine.com", 200)):
        servers.record(unknown, await unknown.acquire(), host, status)
    assert now() == 0
    assert servers.limiter_for("fine.com", None) is unknown
    assert servers.limiter_for("busy.com", None) is servers.limiter_for("down.com", None)
    assert servers.limiter_for("busy.com", None).interval == pytest.approx(MARGIN / 10)


@on_virtual_clock
async def test_a_flood_of_rejections_slows_a_server_that_had_no_limit():
    servers = ServerPacer(10, 0)
    limiter = servers.limiter_for("a.com", "192.0.2.1")
    for _ in range(20):
        servers.record(limiter, await limiter.acquire(), "a.com", 429)
    assert limiter.delay() == pytest.approx(0.2)


def simulated(usual, is_refused):
    """Asks for two minutes as fast as the rate allows, and returns the second minute's answers."""
    pace = AdaptiveRate(usual, 0)
    now = 0
    answers = []
    while now < 120:
        refused = is_refused(now)
        pace.record(refused, now, now + 0.001)
        answers += [refused] * (now > 60)
        now += max(pace.interval, 0.002)
    return answers


@pytest.mark.parametrize(("usual", "allowed"), [(0.11, 2), (0.11, 5), (0, 20), (0, 100)])
def test_the_pace_settles_near_what_a_server_allows(usual, allowed):
    limit = RateLimit(allowed, None)
    limit.checked_at = 0
    answers = simulated(usual, lambda now: not limit.admits(now))
    assert answers.count(True) < 0.15 * len(answers)
    assert answers.count(False) > 0.6 * allowed * 60


@pytest.mark.parametrize("share", [0.03, 0.5, 1])
def test_refusals_that_no_pace_would_avoid_do_not_stall_a_server(share):
    dice = random.Random(1)
    assert len(simulated(0.11, lambda now: dice.random() < share)) > 2.5 * 60
