"""Loaded by every process that a test starts: no real name is looked up, no real host reached."""

import ipaddress
import os
import socket
import sys

_getaddrinfo = socket.getaddrinfo


def gethostbyname(name):
    """Blocks its thread and holds a socket, as a real look-up does."""
    name = name.decode() if isinstance(name, bytes) else name
    try:
        return str(ipaddress.ip_address("127.0.0.1" if name == "localhost" else name))
    except ValueError:
        address = ""
    if port := os.environ.get("MADEUP_DNS_PORT"):
        with socket.create_connection(("127.0.0.1", int(port))) as server:
            server.sendall(name.encode() + b"\n")
            address = server.recv(64).decode()
    if not address:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return address


def getaddrinfo(host, *arguments, **options):
    return _getaddrinfo(host and gethostbyname(host), *arguments, **options)


def stay_on_loopback(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if not ipaddress.ip_address(gethostbyname(host)).is_loopback:
            print(f"a test tried to reach {host}", file=sys.stderr, flush=True)
            os._exit(99)


socket.gethostbyname, socket.getaddrinfo = gethostbyname, getaddrinfo
sys.addaudithook(stay_on_loopback)
