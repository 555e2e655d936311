"""An FTP server for made-up customers, each of whom has a fault of their own.

python -m tests.studies.feeds.ftp_server FOLDER PORT CERTIFICATE PASSWORD USER...
"""

import sys
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import TLS_FTPHandler
from pyftpdlib.servers import FTPServer

# An account's name has a word for each thing that it lacks, as in "norename-nodelete".
RIGHTS = {"nocwd": "e", "nolist": "l", "nodelete": "d", "norename": "f", "nomkdir": "m"}
RIGHTS |= {"nowrite": "w"}
COMMANDS = {"nopasv": "PASV", "noepsv": "EPSV", "nosize": "SIZE"}


class Handler(TLS_FTPHandler):
    """A customer's fault lasts as long as their folder has a file `faulty`."""

    auth_failed_timeout = 0

    def is_(self, name):
        return self.username == name and Path(self.fs.root, "faulty").exists()

    def pre_process_command(self, line, command, argument):
        if command in ("STOR", "RNTO"):
            with Path(sys.argv[1], "commands").open("a") as log:
                print(self.username, command, self._prot, argument, file=log)
        words = self.username.split("-")
        if command in (COMMANDS.get(word) for word in words):
            self.respond("502 Command not implemented.")
        else:
            super().pre_process_command(line, command, argument)

    def respond(self, reply, *arguments, **options):
        is_full = "full" in self.username and self.fs and Path(self.fs.root, "faulty").exists()
        if is_full and reply.startswith("226"):
            reply = "552 Storage allocation exceeded."
        super().respond(reply, *arguments, **options)

    def on_file_received(self, file):
        if "cut" in self.username and Path(self.fs.root, "faulty").exists():
            Path(file).write_text("half")

    def ftp_STOR(self, file, mode="w"):
        if self.is_("flaky"):
            Path(self.fs.root, "faulty").unlink()
            Path(file).write_text("half")
            self.close()
        elif "nooverwrite" in self.username and Path(file).exists():
            self.respond("553 Could not create file.")
        elif "nopart" in self.username and file.endswith(".part"):
            self.respond("553 Prohibited file name.")
        else:
            super().ftp_STOR(file, mode)

    def ftp_RNTO(self, path):
        if self.is_("unconfirmed"):
            Path(self._rnfr).rename(path)
        elif self.is_("hangup"):
            Path(self._rnfr).rename(path)
            self.close()
        elif self.is_("windows") and Path(path).exists():
            self.respond("550 Cannot create a file when that file already exists.")
        elif "nornto" in self.username:
            self.respond("550 Rename failed.")
        elif not self.is_("stuck"):
            super().ftp_RNTO(path)


if __name__ == "__main__":
    Handler.authorizer, Handler.certfile = DummyAuthorizer(), sys.argv[3]
    for user in sys.argv[5:]:
        rights = "".join({"r", *RIGHTS.values()} - {RIGHTS.get(word) for word in user.split("-")})
        Handler.authorizer.add_user(user, sys.argv[4], str(Path(sys.argv[1], user)), perm=rights)
    FTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
