"""Uploads an archive by FTP or SFTP, as safely as the account's rights allow."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Protocol
from urllib.parse import SplitResult, unquote

from webstudy.studies.feeds.delivery.parcels import Parcel, Receipt, Undeliverable


class Refused(Undeliverable):
    """The server has refused a request, and has changed nothing."""

    def __init__(self, why: str, *, is_forbidden: bool = False, is_missing: bool = False) -> None:
        """The flags are set if the server blames the account's rights, or a missing file."""
        super().__init__(why, may_pass=False)
        self.is_forbidden = is_forbidden
        self.is_missing = is_missing


class RemoteFolder(Protocol):
    """A folder on a server. Each method raises `Refused` if the server says no."""

    def store(self, name: str, data: BinaryIO) -> None: ...

    def rename(self, name: str, new_name: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def size(self, name: str) -> int | None: ...


def folder_of(url: SplitResult) -> PurePosixPath:
    """Returns a URL's folder, which is in the login's home unless its path starts with `//`."""
    path = PurePosixPath(unquote(url.path[1:]))
    return path.relative_to("~") if path.is_relative_to("~") else path


def upload(parcel: Parcel, folder: RemoteFolder) -> Receipt:
    """Uploads a draft and renames it, or else uploads under the final name."""
    return _Upload(parcel, folder).run()


class _Upload:
    def __init__(self, parcel: Parcel, folder: RemoteFolder) -> None:
        self._parcel = parcel
        self._folder = folder
        self._whole = parcel.archive.stat().st_size
        self._receipt = Receipt(parcel.archive.name)

    def run(self) -> Receipt:
        if self._parcel.traces.keeps_drafts or self._forbids_renaming():
            self._directly("the account may not rename")
        else:
            self._by_draft()
        self._clear_up()
        return self._receipt

    def _forbids_renaming(self) -> bool:
        """Asks about a file that is not there, as a real draft might have to stay for ever."""
        absent = _variant_of(self._parcel.draft_name)
        try:
            self._folder.rename(absent, self._parcel.draft_name)
        except Refused as refusal:
            return refusal.is_forbidden
        return False

    def _by_draft(self) -> None:
        try:
            draft = self._take_name(self._parcel.draft_name, self._store)
        except Refused:
            self._directly("the server takes no .part file")
            return
        if draft != self._parcel.draft_name:
            self._receipt.remarks.append(f"the old {self._parcel.draft_name} cannot be deleted")
        try:
            self._publish(lambda name: self._rename(draft, name))
        except Refused:
            if not self._remove(draft):
                self._parcel.remember(replace(self._parcel.traces, keeps_drafts=True))
                self._receipt.remarks.append(f"{draft} cannot be deleted, and is left this once")
            self._directly("the account may not rename")

    def _rename(self, draft: str, name: str) -> None:
        try:
            self._folder.rename(draft, name)
        except Refused:
            raise
        except Exception:
            self._parcel.is_unconfirmed = True
            raise

    def _directly(self, why: str) -> None:
        self._publish(self._store_in_view)
        self._receipt.remarks.insert(0, f"uploaded under its final name, as {why}")

    def _publish(self, create: Callable[[str], None]) -> None:
        """Gives the archive its name, or a like one if a file of that name cannot be replaced."""
        wanted = self._parcel.archive.name
        self._receipt.name = self._take_name(wanted, create)
        if self._receipt.name != wanted:
            self._receipt.remarks.append(f"{wanted} is there already and cannot be replaced")

    def _take_name(self, name: str, create: Callable[[str], None]) -> str:
        """Creates a file in spite of an older one of that name, and returns the name it has got.

        Deleting the older one loses nothing: it is a draft, or an archive of the same stories.
        """
        with suppress(Refused):
            create(name)
            return name
        with suppress(Refused):
            self._folder.delete(name)
            create(name)
            return name
        name = _variant_of(name)
        create(name)
        return name

    def _store(self, name: str) -> None:
        try:
            with self._parcel.archive.open("rb") as data:
                self._folder.store(name, data)
            arrived = self._size(name)
            if arrived is not None and arrived < self._whole:
                why = f"the server has kept only {arrived:,} of {self._whole:,} bytes"
                raise Undeliverable(why, may_pass=True)
        except Refused:
            raise
        except Undeliverable:  # the server has turned down the data, but it still listens
            if self._remove(name):
                self._strike_off(name)
            raise

    def _store_in_view(self, name: str) -> None:
        """Uploads under a name that the customer sees, and keeps note of it until that is done."""
        before = self._parcel.traces
        if name not in before.unfinished:
            self._parcel.remember(replace(before, unfinished=(*before.unfinished, name)))
        try:
            self._store(name)
        except Refused:
            self._parcel.remember(before)
            if self._size(name) != self._whole:  # or else an earlier try has delivered it
                raise

    def _clear_up(self) -> None:
        """Removes what earlier tries have left in part, now that its stories have arrived."""
        delivered = self._receipt.name
        for name in self._parcel.traces.unfinished:
            if name == delivered:
                continue
            if self._remove(name):
                self._receipt.remarks.append(f"it replaces {name}, whose upload was broken off")
            else:
                self._receipt.problems.append(
                    f"{name} may be incomplete, and the account may not delete it:"
                    f" tell the customer to use {delivered} instead"
                )
        self._parcel.remember(replace(self._parcel.traces, unfinished=()))

    def _strike_off(self, name: str) -> None:
        traces = self._parcel.traces
        others = tuple(each for each in traces.unfinished if each != name)
        self._parcel.remember(replace(traces, unfinished=others))

    def _remove(self, name: str) -> bool:
        """Deletes a file if it may, and says whether the file is gone."""
        try:
            self._folder.delete(name)
        except Refused as refusal:
            return refusal.is_missing
        return True

    def _size(self, name: str) -> int | None:
        try:
            return self._folder.size(name)
        except Refused:
            return None


def _variant_of(name: str) -> str:
    endings = "".join(Path(name).suffixes)
    return f"{name.removesuffix(endings)}-{secrets.token_hex(3)}{endings}"
