"""A real nginx on loopback."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.madeup import processes

SQLITE_DOCS = Path("/usr/share/doc/sqlite3")
PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


@contextmanager
def serving(root, folder, listen="", server="", http=""):
    """The last three are added to the directive and the blocks of those names."""
    port = processes.free_port()
    temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}"
        f"http {{ {''.join(f'{name}_temp_path {folder}; ' for name in temporary)}"
        f"access_log {folder}/access.log; include /etc/nginx/mime.types; {http}"
        f"server {{ listen 127.0.0.1:{port} {listen}; root {root};"
        f"log_not_found off; {server} }} }}"
    )
    process = processes.start(PROGRAM, "-e", "stderr", "-c", folder / "nginx.conf")
    try:
        processes.wait_until(lambda: process.poll() is not None or processes.is_listening(port))
        assert process.poll() is None, process.stderr.read()
        yield f"http://127.0.0.1:{port}/"
    finally:
        process.terminate()
        processes.finish(process)
