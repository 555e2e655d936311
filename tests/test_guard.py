"""The guard against leaving loopback holds for C code too.

Should it fail, these tests still reach nothing: 0.0.0.0 means this machine, though the guard
refuses it, and the machine knows its own name.
"""

import socket

from tests.madeup import processes


def python(code):
    return processes.finish(processes.start("python", "-c", code))


def test_a_connection_from_libcurl_ends_the_process():
    url = f"http://0.0.0.0:{processes.free_port()}/"
    run = python(f"import pycurl; c = pycurl.Curl(); c.setopt(c.URL, {url!r}); c.perform()")
    assert (run.status, run.stderr) == (99, "a test tried to reach 0.0.0.0\n")


def test_a_look_up_from_c_finds_no_name():
    run = python(f"import _socket; _socket.getaddrinfo({socket.gethostname()!r}, 80)")
    assert "Name or service not known" in run.stderr
