"""Many names on one server."""

from collections import Counter

import pytest

from tests.conftest import missing
from tests.madeup import nginx
from tests.madeup.replies import RateLimit, Reply, page
from tests.madeup.web import Host

REAL_PAUSES = {"WEBSTUDY_RETRY_PAUSES": "1,3,8"}


def test_a_real_nginx_that_allows_20_requests_a_second_never_has_to_refuse(census, tmp_path):
    nginx.PROGRAM or missing("nginx")
    (tmp_path / "index.html").write_text(page())
    limit = (
        "limit_req_zone $server_addr zone=all:1m rate=20r/s; limit_req zone=all burst=5 nodelay;"
    )
    with nginx.serving(tmp_path, tmp_path, http=limit) as url:
        routes = f":80:{url.split('/')[2]},:443:127.0.0.1:{census.web.ports['refused']}"
        settings = REAL_PAUSES | {"DOWNLOAD_DELAY": 1, "WEBSTUDY_CONNECT_TO": routes}
        run = census(range="aaa-aaz", settings=settings)
    log = [line.split() for line in (tmp_path / "access.log").read_text().splitlines()]
    assert (run.status, run.summary["outcomes"]["ok"]) == (0, 26)
    assert Counter(line[8] for line in log) == {"404": 26, "200": 26}
    assert len({line[3] for line in log}) >= 6  # the seconds in which 52 requests came


@pytest.mark.parametrize(
    ("refusal", "proxy"),
    [(Reply("", 429, {"Retry-After": "1"}), False), (Reply("", 503), True)],
    ids=["429-direct", "503-by-proxy"],
)
def test_with_no_delay_or_no_address_the_answers_slow_us_down(web, census, refusal, proxy):
    limit = RateLimit(20, refusal)
    names = [f"site{number:02}.com" for number in range(30)]
    for name in names:
        web.add(name, {"*": limit(page("1"))})
    run = census(names=names, settings=REAL_PAUSES, proxy=proxy)
    assert run.status == 0
    assert (run.summary["outcomes"]["ok"], run.summary["total"]["pages"]) == (30, 60)
    assert limit.refused > 0


def test_names_that_wait_for_a_busy_server_hold_up_no_others(web, census):
    busy = [f"busy{number:02}.com" for number in range(40)]
    others = [f"other{number}.com" for number in range(8)]
    for number, name in enumerate(others):
        web.also_listen_on(f"127.0.1.{number + 1}")
        web.hosts[f"www.{name}"] = Host(
            {"/": page()}, mapped=False, address=f"127.0.1.{number + 1}"
        )
    for name in busy:
        web.add(name, page())
    # Random delays would decide which names find one of so few slots free.
    settings = {"DOWNLOAD_DELAY": 1, "RANDOMIZE_DOWNLOAD_DELAY": False, "CONCURRENT_REQUESTS": 8}
    run = census(names=busy + others, settings=settings)
    assert set(run.outcomes.values()) == {"ok"}
    last_other = max(number for number, hit in enumerate(web.hits) if "other" in hit.host)
    assert sum("busy" in hit.host for hit in web.hits[last_other:]) > 20
    assert Counter(Counter(hit.host for hit in web.hits).values()) == {2: 48}
