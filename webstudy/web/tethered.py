"""Runs the `webstudy` command for as long as its standard input stays open.

The server holds the other end. The system closes that however the server ends, even by `kill -9`.
"""

import os
import signal
import sys
import threading
import time

from webstudy.__main__ import main

SECONDS_TO_STOP = 20


def _stop_when_the_input_ends() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)  # the crawl writes the reports of what it has
    time.sleep(SECONDS_TO_STOP)
    os._exit(3)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_the_input_ends, daemon=True).start()
    main()
