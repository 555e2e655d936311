"""Loaded by every process that a test starts: no real name is looked up, no real host reached."""

import ipaddress
import os
import socket
import sys

_getaddrinfo = socket.getaddrinfo


def addresses_of(name):
    """Blocks its thread and holds a socket, as a real look-up does."""
    name = name.decode() if isinstance(name, bytes) else name
    try:
        return [str(ipaddress.ip_address("127.0.0.1" if name == "localhost" else name))]
    except ValueError:
        answer = ""
    if port := os.environ.get("MADEUP_DNS_PORT"):
        with socket.create_connection(("127.0.0.1", int(port))) as server:
            server.sendall(name.encode() + b"\n")
            answer = server.recv(1024).decode()
    if answer == "SERVFAIL":
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
    if not answer:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return answer.split()


def gethostbyname(name):
    return addresses_of(name)[0]


def getaddrinfo(host, *arguments, **options):
    addresses = addresses_of(host) if host else [host]
    return [found for each in addresses for found in _getaddrinfo(each, *arguments, **options)]


def stay_on_loopback(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if not ipaddress.ip_address(gethostbyname(host)).is_loopback:
            print(f"a test tried to reach {host}", file=sys.stderr, flush=True)
            os._exit(99)


socket.gethostbyname, socket.getaddrinfo = gethostbyname, getaddrinfo
sys.addaudithook(stay_on_loopback)
