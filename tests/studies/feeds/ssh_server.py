"""OpenSSH's server on loopback, with users, keys and a configuration of its own.

It never runs as root. nss_wrapper shows it made-up users, who all have its own user id, so it
checks their passwords without reading or changing those of the machine.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import asyncssh

from tests.conftest import missing
from tests.madeup import processes
from tests.studies.feeds.customers import PASSWORD

NOBODY = 65534
UNPACKED = processes.ROOT / "build" / "openssh"
# Since OpenSSH 9.8 the server has these programs beside it.
PARTS = {"sshd-session": "SshdSessionPath", "sshd-auth": "SshdAuthPath"}


class Sshd:
    def __init__(self, folder):
        self.folder, self.port = folder, processes.free_port()
        kinds = ("ssh-ed25519", "ecdsa-sha2-nistp256")
        self.host_keys = [asyncssh.generate_private_key(kind) for kind in kinds]
        self.fingerprint = self.host_keys[0].get_fingerprint()
        self.user_key = asyncssh.generate_private_key("ssh-ed25519")

    def url(self, user, path="", password=":${PW}"):
        return f"sftp://{user}{password}@127.0.0.1:{self.port}/{path}"

    def known_host(self, key=None):
        public = (key or self.host_keys[0]).export_public_key().decode()
        return f"[127.0.0.1]:{self.port} {public}"

    def log(self):
        return (self.folder / "log").read_text()

    def configure(self, root, users, uid, gid):
        folder = self.folder
        command = ["openssl", "passwd", "-6", "-stdin"]
        hashed = subprocess.check_output(command, input=PASSWORD, text=True).strip()
        accounts = (f"{user}:{hashed}:{uid}:{gid}::{folder / user}:/bin/sh\n" for user in users)
        (folder / "passwd").write_text("".join(accounts))
        (folder / "group").write_text(f"customers:x:{gid}:\n")
        self.user_key.write_public_key(folder / "authorized_keys")
        lines = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"AuthorizedKeysFile {folder / 'authorized_keys'}",
            *("PidFile none", "StrictModes no", "UsePAM no", "UseDNS no", "MaxStartups 100"),
            *("DisableForwarding yes", "PermitUserRC no", "Subsystem sftp internal-sftp"),
        ]
        for number, key in enumerate(self.host_keys):
            key.write_private_key(folder / f"key{number}")
            (folder / f"key{number}").chmod(0o600)
            lines.append(f"HostKey {folder / f'key{number}'}")
        # The programs are copied, as the user nobody may have no way into the checkout.
        shutil.copy(root / "usr/sbin/sshd", folder)
        for part, option in PARTS.items():
            if (root / "usr/lib/openssh" / part).exists():
                copy = shutil.copy(root / "usr/lib/openssh" / part, folder)
                lines += [f"{option} {copy}", "PerSourcePenalties no"]
        for user, command in users.items():
            (folder / user).mkdir()
            lines += [f"Match User {user}", f"ForceCommand {command}"]
        (folder / "config").write_text("\n".join(lines) + "\n")
        for path in (folder, *folder.iterdir()):
            os.chown(path, uid, gid)


@contextmanager
def ssh_server(users):
    """`users` has the command that serves each user, such as `internal-sftp -P rename`."""
    roots = [root for root in (UNPACKED, Path("/")) if (root / "usr/sbin/sshd").exists()]
    wrappers = list(Path("/usr/lib").glob("*/libnss_wrapper.so"))
    if not (roots and wrappers):
        missing("OpenSSH's server or libnss-wrapper")
    is_root = os.getuid() == 0
    uid, gid = (NOBODY, NOBODY) if is_root else (os.getuid(), os.getgid())
    with tempfile.TemporaryDirectory() as name:  # pytest's own folder is closed to other users
        sshd = Sshd(folder := Path(name))
        sshd.configure(roots[0], users, uid, gid)
        command = [folder / "sshd", "-D", "-f", folder / "config", "-E", folder / "log"]
        env = {"NSS_WRAPPER_PASSWD": folder / "passwd", "NSS_WRAPPER_GROUP": folder / "group"}
        env["LD_PRELOAD"] = wrappers[0]
        identity = {"user": uid, "group": gid, "extra_groups": []} if is_root else {}
        with subprocess.Popen(command, env=env, cwd=folder, **identity) as server:
            try:
                processes.wait_until(lambda: server.poll() or processes.is_listening(sshd.port))
                assert server.poll() is None, sshd.log()
                yield sshd
            finally:
                server.kill()
