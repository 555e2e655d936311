"""Runs the `webstudy` command for as long as its standard input stays open.

This keeps a job from outliving the server. The server holds the other end of the pipe, and the
system closes that however the server ends, even by `kill -9`.
"""

import os
import runpy
import signal
import sys
import threading
import time

from webstudy.runs.status import ExitStatus

SECONDS_TO_STOP = 20


def _stop_when_the_input_ends() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)  # the crawl writes the reports of what it has
    time.sleep(SECONDS_TO_STOP)
    os._exit(ExitStatus.INCOMPLETE)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_the_input_ends, daemon=True).start()
    runpy.run_module("webstudy", run_name="__main__")
