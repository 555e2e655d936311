"""Runs a process, and says what it cost."""

import os
import sys
import time
from dataclasses import dataclass

from tests.madeup import processes


@dataclass
class Cost:
    status: int
    seconds: float
    cpu: float
    megabytes: float


def measure(*command, **options):
    began = time.monotonic()
    process = processes.start(*command, **{"stdout": None, "stderr": None} | options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = time.monotonic() - began
    return Cost(process.returncode, seconds, usage.ru_utime + usage.ru_stime, peak / 1e6)


def verdict(checks):
    """Prints each target as met or missed, and exits with 1 if any is missed."""
    for target, is_met in checks.items():
        print("met   " if is_met else "MISSED", target)
    sys.exit(not all(checks.values()))
