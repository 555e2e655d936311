"""Customers' FTP servers, and one delivery to a customer without a whole run."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import trustme

from tests.madeup import processes
from tests.madeup.processes import wait_until
from tests.studies.feeds import news
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.delivery.jobs import DeliveryJob
from webstudy.studies.feeds.delivery.sender import ArchiveSender

PASSWORD = "p@ss/w:rd#1 %"
STORIES = {"stories/a": news.wire("A", "x"), "stories/b": news.wire("B", "y")}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Ftp:
    def __init__(self, folder):
        self.folder, self.port = folder, processes.free_port()
        self.env = {"PW": PASSWORD, "SSL_CERT_FILE": str(folder / "authority.pem")}

    def feed(self, user, scheme="ftp", path="", password="${PW}", host="127.0.0.1"):
        return {"deliver": f"{scheme}://{user}:{password}@{host}:{self.port}/{path}"}

    def commands(self, user):
        lines = (self.folder / "commands").read_text().splitlines()
        return [line.split()[1:] for line in lines if line.startswith(f"{user} ")]

    def reset(self, users):
        """Empties the log and the customers' folders, and gives each customer their fault again."""
        for user in users:
            shutil.rmtree(self.folder / user, ignore_errors=True)
        news.put(self.folder, {"commands": "", **{f"{user}/faulty": "" for user in users}})

    def names(self, user):
        return sorted(path.name for path in (self.folder / user).iterdir() if path.name != "faulty")


@contextmanager
def ftp_server(folder, users):
    ftp = Ftp(folder)
    ftp.reset(users)
    authority, key = trustme.CA(), ftp.folder / "key.pem"
    authority.cert_pem.write_to_path(ftp.folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
    command = (sys.executable, "-m", "tests.studies.feeds.ftp_server", ftp.folder, ftp.port, key)
    command += (PASSWORD, *users)
    with processes.start(*command, **QUIET) as server:
        try:
            wait_until(lambda: processes.is_listening(ftp.port))
            yield ftp
        finally:
            server.kill()


class Sender:
    """Delivers one feed's archives in this process, and keeps their history as a run does."""

    def __init__(self, folder, url, timeout=60, **keys):
        address = Address.parse(url, Path(), ("ftp", "ftps", "sftp"), "feeds.acme.deliver")
        self.address, self.sender = replace(address, **keys), ArchiveSender(timeout, {})
        self.folder, self.job = folder, DeliveryJob(Path(), "acme.part")

    def send(self, name, contents=b"a whole archive"):
        self.job.archive = self.folder / name
        self.job.archive.write_bytes(contents)
        return self.sender.send_once(self.job, self.address)


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != "faulty")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def outcomes(run):
    return {row["feed"]: (row["result"], row["detail"]) for row in run.rows("feeds.csv")}
