"""Uploads an archive by FTP or SFTP, as safely as the account's rights allow.

The customer must never pick up half an archive, so it is uploaded as a `.part` file and then
renamed. Many accounts may not rename, delete or overwrite, though, and each has a fallback here.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Protocol
from urllib.parse import SplitResult, unquote

from webstudy.studies.feeds.delivery.jobs import DeliveryError, DeliveryJob, Receipt


class RequestRefused(DeliveryError):
    """The server has refused a request, and has changed nothing."""

    def __init__(self, why: str, *, is_forbidden: bool = False, is_missing: bool = False) -> None:
        """The flags are set if the server blames the account's rights, or a missing file."""
        super().__init__(why, is_transient=False)
        self.is_forbidden = is_forbidden
        self.is_missing = is_missing


class RemoteFolder(Protocol):
    """A folder on a server. Each method raises `RequestRefused` if the server says no."""

    def store(self, name: str, data: BinaryIO) -> None: ...

    def rename(self, name: str, new_name: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def size(self, name: str) -> int | None: ...


def remote_path(url: SplitResult) -> PurePosixPath:
    """Returns a URL's folder, which is in the login's home unless its path starts with `//`."""
    path = PurePosixPath(unquote(url.path[1:]))
    return path.relative_to("~") if path.is_relative_to("~") else path


def upload(job: DeliveryJob, folder: RemoteFolder) -> Receipt:
    """Uploads a `.part` file and renames it, or else uploads under the final name."""
    return _ArchiveUpload(job, folder).run()


class _ArchiveUpload:
    """One attempt to upload an archive."""

    def __init__(self, job: DeliveryJob, folder: RemoteFolder) -> None:
        self._job = job
        self._folder = folder
        self._size_in_bytes = job.archive.stat().st_size
        self._receipt = Receipt(job.archive.name)

    def run(self) -> Receipt:
        if self._job.history.part_files_stay or self._forbids_renaming():
            self._upload_directly("the account may not rename")
        else:
            self._upload_and_rename()
        self._remove_unfinished()
        return self._receipt

    def _forbids_renaming(self) -> bool:
        """Tries to rename a file that is not there, as a real one might have to stay for ever."""
        absent = _with_random_suffix(self._job.part_name)
        try:
            self._folder.rename(absent, self._job.part_name)
        except RequestRefused as refusal:
            return refusal.is_forbidden
        return False

    def _upload_and_rename(self) -> None:
        try:
            part_name = self._create_despite_old_file(self._job.part_name, self._store)
        except RequestRefused:
            self._upload_directly("the server takes no .part file")
            return
        if part_name != self._job.part_name:
            self._receipt.remarks.append(f"the old {self._job.part_name} cannot be deleted")
        try:
            self._publish(lambda name: self._rename(part_name, name))
        except RequestRefused:
            if not self._remove(part_name):
                self._job.update_history(replace(self._job.history, part_files_stay=True))
                self._receipt.remarks.append(
                    f"{part_name} cannot be deleted, and is left this once"
                )
            self._upload_directly("the account may not rename")

    def _rename(self, part_name: str, name: str) -> None:
        """Renames the `.part` file. Without an answer, the archive may be there even so."""
        try:
            self._folder.rename(part_name, name)
        except RequestRefused:
            raise
        except Exception:
            self._job.is_unconfirmed = True
            raise

    def _upload_directly(self, why: str) -> None:
        self._publish(self._store_under_final_name)
        self._receipt.remarks.insert(0, f"uploaded under its final name, as {why}")

    def _publish(self, create: Callable[[str], None]) -> None:
        """Creates the archive under its name, or a similar one if that cannot be replaced."""
        wanted = self._job.archive.name
        self._receipt.name = self._create_despite_old_file(wanted, create)
        if self._receipt.name != wanted:
            self._receipt.remarks.append(f"{wanted} is there already and cannot be replaced")

    def _create_despite_old_file(self, name: str, create: Callable[[str], None]) -> str:
        """Calls `create(name)`, and returns the name that the file has got.

        If the server refuses, an older file of that name is deleted, and failing that the name gets
        a random suffix. Deleting loses nothing: it is a `.part` file, or an archive of the same
        stories.
        """
        with suppress(RequestRefused):
            create(name)
            return name
        with suppress(RequestRefused):
            self._folder.delete(name)
            create(name)
            return name
        name = _with_random_suffix(name)
        create(name)
        return name

    def _store(self, name: str) -> None:
        """Uploads the archive and checks its size. What has arrived in part is deleted."""
        try:
            with self._job.archive.open("rb") as data:
                self._folder.store(name, data)
            arrived = self._remote_size(name)
            if arrived is not None and arrived < self._size_in_bytes:
                why = f"the server has kept only {arrived:,} of {self._size_in_bytes:,} bytes"
                raise DeliveryError(why, is_transient=True)
        except RequestRefused:
            raise
        except DeliveryError:  # the server has turned down the data, but it still listens
            if self._remove(name):
                self._forget_unfinished(name)
            raise

    def _store_under_final_name(self, name: str) -> None:
        """Uploads under a name that the customer sees, having recorded it as unfinished."""
        before = self._job.history
        if name not in before.unfinished:
            self._job.update_history(replace(before, unfinished=(*before.unfinished, name)))
        try:
            self._store(name)
        except RequestRefused:
            self._job.update_history(before)
            if (
                self._remote_size(name) != self._size_in_bytes
            ):  # or else an earlier attempt has delivered it
                raise

    def _remove_unfinished(self) -> None:
        """Removes what earlier attempts have left in part, now that its stories have arrived."""
        delivered = self._receipt.name
        for name in self._job.history.unfinished:
            if name == delivered:
                continue
            if self._remove(name):
                self._receipt.remarks.append(f"it replaces {name}, whose upload was broken off")
            else:
                self._receipt.problems.append(
                    f"{name} may be incomplete, and the account may not delete it:"
                    f" tell the customer to use {delivered} instead"
                )
        self._job.update_history(replace(self._job.history, unfinished=()))

    def _forget_unfinished(self, name: str) -> None:
        history = self._job.history
        others = tuple(each for each in history.unfinished if each != name)
        self._job.update_history(replace(history, unfinished=others))

    def _remove(self, name: str) -> bool:
        """Deletes a file if it may, and says whether the file is gone."""
        try:
            self._folder.delete(name)
        except RequestRefused as refusal:
            return refusal.is_missing
        return True

    def _remote_size(self, name: str) -> int | None:
        try:
            return self._folder.size(name)
        except RequestRefused:
            return None


def _with_random_suffix(name: str) -> str:
    endings = "".join(Path(name).suffixes)
    return f"{name.removesuffix(endings)}-{secrets.token_hex(3)}{endings}"
