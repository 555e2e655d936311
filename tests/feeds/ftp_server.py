"""An FTP server for made-up customers, each of whom has a fault of their own.

python -m tests.feeds.ftp_server FOLDER PORT CERTIFICATE PASSWORD USER...
"""

import sys
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import TLS_FTPHandler
from pyftpdlib.servers import FTPServer


class Handler(TLS_FTPHandler):
    """A customer's fault lasts as long as their folder has a file `faulty`."""

    auth_failed_timeout = 0

    def is_(self, name):
        return self.username == name and Path(self.fs.root, "faulty").exists()

    def pre_process_command(self, line, command, argument):
        if command in ("STOR", "RNTO"):
            with Path(sys.argv[1], "commands").open("a") as log:
                print(self.username, command, self._prot, argument, file=log)
        super().pre_process_command(line, command, argument)

    def ftp_STOR(self, file, mode="w"):
        if self.is_("flaky"):
            Path(self.fs.root, "faulty").unlink()
            Path(file).write_text("half")
            self.close()
        else:
            super().ftp_STOR(file, mode)

    def ftp_RNTO(self, path):
        if self.is_("unconfirmed"):
            Path(self._rnfr).rename(path)
        elif self.is_("windows") and Path(path).exists():
            self.respond("550 Cannot create a file when that file already exists.")
        elif not self.is_("stuck"):
            super().ftp_RNTO(path)


if __name__ == "__main__":
    Handler.authorizer, Handler.certfile = DummyAuthorizer(), sys.argv[3]
    for user in sys.argv[5:]:
        Handler.authorizer.add_user(user, sys.argv[4], str(Path(sys.argv[1], user)), perm="elrdfmw")
    FTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
