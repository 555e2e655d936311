"""The limits on the jobs that `scrapy serve` starts."""

import re
import signal

from tests.madeup import replies
from tests.madeup.replies import page
from webstudy.runs.folders import leave_note
from webstudy.web.runs import list_runs


def test_jobs_are_few_and_can_be_stopped(tmp_path, web, serve):
    web.add("site.test", {"/": page("slow"), "/slow": replies.hang})
    site = serve()
    jobs = [site.post("check", url="http://site.test/", recursive="on") for _ in range(3)]
    assert [job.status_code for job in jobs] == [200, 200, 503]
    assert 'value="http://site.test/"' in jobs[2].text
    site.post(jobs[0].url.removeprefix(site.url))
    assert "It was stopped" in site.outcome(jobs[0]).text
    assert site.post("check", url="http://site.test/").status_code == 200
    site.process.send_signal(signal.SIGHUP)
    assert site.process.poll(timeout=60) == 0
    statuses = [run.status for run in list_runs(tmp_path / "reports")]
    assert (len(statuses), "running" in statuses) == (3, False)


def test_a_job_ends_at_its_time_limit_and_every_run_can_be_reached(tmp_path, web, serve):
    for number in range(120):
        leave_note(tmp_path / "reports" / str(number), {"q": f"query {number}"}, [])
    web.add("site.test", {"/": replies.hang})
    site = serve(WEBSTUDY_JOB_TIMEOUT=0.5)
    ended = site.outcome(site.post("census", names="site.test")).text
    assert re.search("(?s)ran out of time.*Resume the census", ended)
    assert re.search("(?s)ran out of time.*Resume the census", site.get(kind="census").text)
    shown = [site.get().text]
    while older := re.search(r'page=(\d+)#runs">Older', shown[-1]):
        shown.append(site.get(page=older[1]).text)
    assert sorted(map(int, re.findall(r"query (\d+)", "".join(shown)))) == list(range(120))
