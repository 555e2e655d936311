"""Runs the `webstudy` command as another program's child, for as long as that program lives.

The command's words come as one line of JSON on the standard input, where no other user can see a
password in them. The command is stopped when that input ends. The parent holds the other end of the
pipe, and the system closes that however the parent ends, even by `kill -9`.
"""

import json
import os
import runpy
import signal
import sys
import threading
import time
from collections.abc import Iterable

from webstudy.runs.status import ExitStatus

COMMAND = (sys.executable, "-m", "webstudy.runs.launching.child")
SECONDS_TO_STOP = 20


def crawl_line(spider: str, arguments: Iterable[str], settings: Iterable[str]) -> bytes:
    """Gives the input that starts a crawl. Each argument and setting is `NAME=VALUE`."""
    words = ["crawl", spider]
    for flag, values in (("-a", arguments), ("-s", settings)):
        words += (word for value in values for word in (flag, value))
    return f"{json.dumps(words)}\n".encode()


def _stop_when_the_input_ends() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)  # the crawl writes the reports of what it has
    time.sleep(SECONDS_TO_STOP)
    os._exit(ExitStatus.INCOMPLETE)


if __name__ == "__main__":
    sys.argv[1:] = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_when_the_input_ends, daemon=True).start()
    runpy.run_module("webstudy", run_name="__main__", alter_sys=True)
