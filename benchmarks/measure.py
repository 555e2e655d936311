"""Runs a process, and says what it cost."""

import os
import sys
import tempfile
from dataclasses import dataclass

from tests.madeup import processes

# A process inherits its parent's peak of memory, so the command is the child of a small one.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.monotonic() - began
with open(sys.argv[1], "w") as file:
    print(status, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
"""


@dataclass
class Cost:
    status: int
    seconds: float
    cpu: float
    """With that of the child processes that it waited for."""
    megabytes: float
    """Of the largest of those processes."""
    pages: int = 0


def measure(*command, **options):
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = (sys.executable, "-I", "-S", "-c", _LAUNCHER, report.name)
        processes.start(*launcher, *command, **{"stdout": None, "stderr": None} | options).wait()
        status, seconds, cpu, peak = map(float, report.read().split())
    peak *= 1 if sys.platform == "darwin" else 1024
    return Cost(os.waitstatus_to_exitcode(int(status)), seconds, cpu, peak / 1e6)


def verdict(checks):
    """Prints each target as met or missed, and exits with 1 if any is missed."""
    for target, is_met in checks.items():
        print("met   " if is_met else "MISSED", target)
    sys.exit(not all(checks.values()))
