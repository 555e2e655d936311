"""What a job can find out about the Scrapyd that runs it."""

import os
import socket
import sys
from pathlib import Path
from typing import NamedTuple

from scrapy.settings import BaseSettings
from w3lib.url import file_uri_to_path


class Daemon(NamedTuple):
    """Where to schedule another job of this project."""

    url: str
    project: str
    needs_login: bool


def job_folder(settings: BaseSettings, job: str) -> Path | None:
    """Gives `ITEMS_DIR/PROJECT/SPIDER/JOB`, which Scrapyd serves, or None if it has no such folder.

    Scrapyd tells a job of its `items_dir` only through the feed that it sets, which is `JOB.jl`.
    """
    feeds = (str(uri) for uri in settings.getdict("FEEDS"))
    paths = (Path(file_uri_to_path(uri)) for uri in feeds if uri.startswith("file:"))
    return next((path.with_name(job) for path in paths if job and path.name == f"{job}.jl"), None)


def launching_daemon() -> Daemon | None:
    """Describes the Scrapyd that has started this process, if one has."""
    if "scrapyd" not in sys.modules or "SCRAPY_PROJECT" not in os.environ:
        return None
    from scrapyd.config import Config

    config = Config()  # a job has the daemon's folder and environment, and so its configuration

    def option(name: str, default: str = "") -> str:
        return os.environ.get(f"SCRAPYD_{name.upper()}") or config.get(name, default)

    address = option("bind_address")
    host = socket.gethostname() if address in ("", "0.0.0.0", "::") else address
    host = f"[{host}]" if ":" in host else host
    url = f"http://{host}:{option('http_port', '6800')}"
    return Daemon(url, os.environ["SCRAPY_PROJECT"], needs_login=bool(option("username")))
