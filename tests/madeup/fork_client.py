"""Stands in for `scrapy` or `webstudy` in a shell script, and has the command run in a fork.

It speaks to the process to fork from as `Fork` does, but imports next to nothing.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    channel, theirs = socket.socketpair()
    with theirs, socket.socket(fileno=int(os.environ["MADEUP_FORK_FD"])) as parent:
        socket.send_fds(parent, [b"."], [theirs.fileno(), 1, 2])
    job = {"command": sys.argv[1:], "env": dict(os.environ), "cwd": os.getcwd()}  # noqa: PTH109
    channel.sendall(json.dumps(job).encode())
    channel.shutdown(socket.SHUT_WR)
    _pid, status = channel.recv(16, socket.MSG_WAITALL).split()
    sys.exit(int(status))
