"""Forks `scrapy` processes from one that has already done their imports and compiling.

Those are most of a short crawl's CPU time. A fork has its own environment, signals and exit
status; but all forks share one hash seed and one order of imports.
"""

import atexit
import gc
import json
import os
import pkgutil
import re
import runpy
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path

from tests.madeup import processes

# The settings read the environment. The others import large libraries that few crawls need.
_NOT_PRELOADED = re.compile(r"\.settings$|__main__|\.web\b|\.training\.|\.delivery\.|\.rendering\.")


class Fork:
    """The part of `Popen` that tests use, for `scrapy ...` and `python -m ...`."""

    def __init__(self, *command, env=None, cwd=processes.ROOT):
        self.args, self.returncode = list(map(str, command)), None
        self._outputs = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self._channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_parent(), [b"."], [x.fileno() for x in (theirs, *self._outputs)])
        job = {"command": self.args, "env": processes.environment(env), "cwd": str(cwd)}
        self._channel.sendall(json.dumps(job).encode())
        self._channel.shutdown(socket.SHUT_WR)
        self.pid = self._receive()

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._channel], [], [], timeout)[0]:
            self.returncode = self._receive()
            self._channel.close()
        return self.returncode

    def communicate(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        with self._outputs[0] as stdout, self._outputs[1] as stderr:
            stdout.seek(0)
            stderr.seek(0)
            return stdout.read(), stderr.read()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _receive(self):
        number = self._channel.recv(8, socket.MSG_WAITALL)
        assert number, "the process to fork from has ended"
        return int(number)


def start_script(script, folder, env):
    """Starts a bash script in which `scrapy` and `webstudy` are forked."""
    client = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("fork_client.py"))])
    functions = [f'{name}() {{ {client} {name} "$@"; }}' for name in ("scrapy", "webstudy")]
    descriptor = _parent().fileno()
    return processes.start(
        *("bash", "-ec", "\n".join([*functions, script])),
        cwd=folder,
        env=env | {"MADEUP_FORK_FD": str(descriptor)},
        pass_fds=[descriptor],
    )


@cache
def _parent():
    ours, theirs = socket.socketpair()
    with theirs:
        command = ("python", "-m", __name__)
        # Python decides at its start whether it can seek in stdout, and a fork's may be a pipe.
        process = processes.start(*command, stdin=theirs, stdout=subprocess.PIPE, stderr=None)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _import_what_a_crawl_does():
    from scrapy.settings import Settings
    from scrapy.utils.misc import load_object, walk_modules_iter

    for kind in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
        for path in Settings()[f"{kind}_BASE"]:
            load_object(path)
    list(walk_modules_iter("scrapy.commands"))
    import_module("webstudy.commands")  # first, as in a real command
    for module in pkgutil.walk_packages(import_module("webstudy").__path__, "webstudy."):
        if not _NOT_PRELOADED.search(module.name):
            import_module(module.name)
    import_module("feedparser")
    import_module("chardet").detect("ü".encode())  # loads its models
    assert "twisted.internet.reactor" not in sys.modules, "each fork must install its own"


def _compile_what_a_crawl_does():
    """Fills the caches of what depends on no argument or setting."""
    from webstudy.fetching import scrapy_internals
    from webstudy.pages import signs, urls
    from webstudy.runs import validation, writers
    from webstudy.studies.feeds.editions import formats
    from webstudy.tables.classifier.model import bundled_model

    urls.registered_domain("a.test")
    scrapy_internals.check_internals()
    for kind in validation._SETTINGS.values():
        validation._adapter(kind)
    for ensemble in ("_quick_ensemble", "_full_ensemble"):
        getattr(bundled_model(), ensemble)
    for sign in chain.from_iterable(signs._built_in().values()):
        signs._compile(sign, sign["name"])
    for folder in (processes.ROOT / "webstudy").rglob("templates"):
        package = ".".join(folder.parent.relative_to(processes.ROOT).parts)
        is_of_formats = package == formats.__package__
        templates = formats._environment() if is_of_formats else writers._report_templates(package)
        shared = () if is_of_formats else ("base.html", "parts.html")
        for name in (*shared, *(path.name for path in folder.iterdir())):
            templates.get_template(name)


def _fork_on_request():
    """Returns only in a fork, with its job."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, lambda *_: os.wait())
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            requests.close()
            return _fork_and_watch(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _fork_and_watch(channel, stdout, stderr):
    """Only a process's parent learns its exit status, so each job has one that passes it on."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with os.fdopen(channel, "r+b", buffering=0) as test:
        job = json.load(test)
        if pid := os.fork():
            test.write(b"%8d" % pid)
            test.write(b"%8d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    return job


def _run(command, env, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if command[:2] == ["python", "-m"]:
        sys.argv, sys.path[0] = command[2:], cwd
        runpy.run_module(command[2], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = command, str(processes.BIN)
        runpy.run_path(str(processes.BIN / command[0]), run_name="__main__")


def _exit_quickly(status):
    """Ends as Python does, but frees no object: that would copy every page of the parent."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    _import_what_a_crawl_does()
    _compile_what_a_crawl_does()
    gc.freeze()
    try:
        _run(**_fork_on_request())
        sys.exit(0)
    except SystemExit as end:
        if not isinstance(end.code, int):
            raise
        _exit_quickly(end.code)
