"""Serves each folder as a site of its own on this machine, for the tutorial's live census.

    server=$(python examples/serve_sites.py sites.txt FOLDER...)
    kill $server

Each site gets a free port of 127.0.0.1, and the list of their URLs is written to the first
argument. The command returns once they all accept connections, and prints the id of the process
that goes on serving them. If nobody stops that process, it ends after an hour.
"""

import argparse
import os
import signal
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import Thread

LIFETIME = 3600


def listen(folder):
    # Unlike HTTPServer, this looks up no host name, which can take long without a network.
    return ThreadingTCPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))


def serve(servers):
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C at the shell's prompt is not meant for us
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # the shell's $(...) waits until our output is closed
        os.dup2(nowhere, stream)
    for server in servers:
        Thread(target=server.serve_forever, daemon=True).start()
    time.sleep(LIFETIME)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("list", type=Path, help="the file to write the sites' URLs to")
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    servers = [listen(folder) for folder in arguments.folders]
    urls = [f"http://127.0.0.1:{server.server_address[1]}/\n" for server in servers]
    arguments.list.write_text("".join(urls))
    if process := os.fork():
        print(process)
    else:
        serve(servers)


if __name__ == "__main__":
    main()
