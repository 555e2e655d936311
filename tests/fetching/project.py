import json

from tests.madeup import processes
from tests.madeup.forking import Fork


class Project:
    """Runs expressions in stranger.py. `a`, `b` and `c` are the URLs of a.test and so on."""

    def __init__(self, web, folder):
        self.web = web
        self.folder = folder
        self.started = []

    def start(self, *expressions, settings=None, in_turn=False, proxy=False, audit=False, **names):
        """With `audit`, it lets things settle, and reports the files and objects that are left."""
        routes = {} if proxy else {"WEBSTUDY_CONNECT_TO": self.web.connect_to()}
        job = {
            "expressions": expressions,
            "settings": routes | (settings or {}),
            "in_turn": in_turn,
            "audit": audit,
            "names": {name: f"http://{name}.test/" for name in "abc"} | names,
        }
        (self.folder / "job.json").write_text(json.dumps(job))
        command = ("python", "-m", "tests.fetching.stranger", self.folder / "job.json")
        self.started.append(Fork(*command, env=self.web.environment(proxy)))
        return self.started[-1]

    def finish(self, process, quiet=True):
        run = processes.finish(process)
        self.log = run.stderr
        assert run.status == 0, run.stderr
        assert not (quiet and run.stderr), run.stderr
        self.report = json.loads(run.stdout)
        return self.report["results"]

    def __call__(self, *expressions, quiet=True, **options):
        return self.finish(self.start(*expressions, **options), quiet)
