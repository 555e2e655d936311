"""The laws of the combinators, on outcome and timing, for seeded random services."""

import math
import random
from functools import cache
from types import SimpleNamespace

import pytest

from tests.fetching.virtual import FOR_EVER, host, run
from webstudy import services
from webstudy.services import check, fail, fallback, hedge, limit, race, retry, stall, timeout

SEEDS = range(150)


def is_even(response):
    return int(response.url.split("/")[2][1:]) % 2 == 0


def random_service(dice, depth=3, queues=True):
    """Times are random reals, so there are no ties."""

    def inner():
        return random_service(dice, depth - 1, queues)

    def several():
        return [inner() for _ in range(dice.randint(1, 3))]

    def leaf():
        queued = dice.uniform(0, 5) if queues and dice.random() < 0.3 else 0
        name = f"h{dice.randrange(10**9)}"
        return host(name, dice.uniform(0.1, 10), dice.random() < 0.5, queued)

    choices = [leaf] * 4 + [stall, fail]
    if depth:
        choices += 2 * [
            lambda: fallback(*several()),
            lambda: race(*several()),
            lambda: hedge(dice.uniform(0, 8), *several()),
            lambda: timeout(dice.uniform(0, 15), inner()),
            lambda: limit(dice.uniform(0, 15), dice.choice([0, 100]), inner()),
            lambda: retry(inner(), attempts=dice.randint(1, 3), backoff=0),
            lambda: check(inner(), is_even),
        ]
    return dice.choice(choices)()


LAWS = {
    "fail ? S = S = S ? fail": lambda v: (fallback(fail(), v.S), v.S, fallback(v.S, fail())),
    "? is associative": lambda v: (
        fallback(fallback(v.S, v.T), v.U),
        fallback(v.S, fallback(v.T, v.U)),
        fallback(v.S, v.T, v.U),
    ),
    "stall ? S = stall": lambda v: (fallback(stall(), v.S), stall()),
    "fail | S = S = S | fail": lambda v: (fail() | v.S, v.S, v.S | fail()),
    "| is associative": lambda v: (race(race(v.S, v.T), v.U), v.S | (v.T | v.U), v.S | v.T | v.U),
    "| is commutative": lambda v: (v.S | v.T, v.T | v.S),
    "the shorter timeout counts": lambda v: (
        timeout(v.t, timeout(v.u, v.S)),
        timeout(min(v.t, v.u), v.S),
    ),
    "timeout distributes over |": lambda v: (
        timeout(v.t, v.S | v.T),
        timeout(v.t, v.S) | timeout(v.t, v.T),
    ),
    "limit(t, 0, S) = S": lambda v: (limit(v.t, 0, v.S), v.S),
    "limit(t, r, stall) = timeout(t, stall)": lambda v: (
        limit(v.t, v.u, stall()),
        timeout(v.t, stall()),
    ),
    "hedge(0, S, T) = S | T": lambda v: (hedge(0, v.S, v.T), v.S | v.T),
    "one attempt is no retry": lambda v: (retry(v.S, attempts=1), v.S),
}


@cache
def variables(seed):
    dice = random.Random(seed)
    values = {name: random_service(dice) for name in "STU"}
    return SimpleNamespace(**values, t=dice.uniform(0, 15), u=dice.uniform(0, 15))


@cache
def ending_of(service):
    """Many laws have the same side, such as S alone."""
    return run(service).ending


@pytest.mark.parametrize("law", LAWS)
def test_law(law):
    for seed in SEEDS:
        sides = LAWS[law](variables(seed))
        endings = [ending_of(side) for side in sides]
        assert len(set(endings)) == 1, (seed, sides, endings)


def meaning(service):
    """The winner and the time, worked out from the definitions alone."""
    match service:
        case services.Fetch(url=url):
            does = dict(pair.split("=") for pair in url.partition("?")[2].split("&"))
            return url.split("/")[2] if does["ok"] == "1" else None, float(does["seconds"])
        case services.Stall():
            return None, math.inf
        case services.Fail():
            return None, 0
        case services.Timeout(inner, bound) | services.Limit(inner, bound, 100):
            winner, seconds = meaning(inner)
            return (winner, seconds) if seconds < bound else (None, bound)
        case services.Limit(inner):
            return meaning(inner)
        case services.Check(inner):
            winner, seconds = meaning(inner)
            return winner if winner and int(winner[1:]) % 2 == 0 else None, seconds
        case services.Retry(inner, attempts):
            winner, seconds = meaning(inner)
            return winner, seconds if winner else attempts * seconds + (attempts - 1) * 0.001
    delay = {services.Fallback: math.inf, services.Race: 0}.get(type(service))
    start = 0
    endings = []
    for winner, seconds in map(meaning, service.services):
        endings.append((winner, start + seconds))
        start += min(service.delay if delay is None else delay, math.inf if winner else seconds)
    wins = [ending for ending in endings if ending[0] and ending[1] < math.inf]
    return min(wins, key=lambda win: win[1]) if wins else (None, max(at for _, at in endings))


def test_random_services_do_what_their_definitions_say():
    kinds = set()
    for seed in range(1500):
        service = random_service(random.Random(seed), queues=False)
        winner, seconds = meaning(service)
        expected = ("never", FOR_EVER) if seconds == math.inf else (winner, round(seconds, 6))
        assert run(service).ending == expected, (seed, service)
        kinds.add(expected[0] and expected[0][0])
    assert kinds == {None, "h", "n"}
