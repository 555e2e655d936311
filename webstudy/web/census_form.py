"""What the census form was sent with. The run's folder keeps it, so that the census can resume."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors
from webstudy.runs.user_files import decode_text
from webstudy.runs.writers import write_json
from webstudy.studies.census.archives.sources import SAMPLE
from webstudy.studies.census.lists.rows import read_domain_list
from webstudy.studies.census.names import Target

MAX_NAMES = 5000
MAX_WORDS = 50_000
MAX_CHARACTERS = 1_000_000
PAGES_PER_SITE = 10

_FORM_FILE = ".form.json"
_NAMES_FILE = "names.txt"
_SHOWN = 3
_BETWEEN_WORDS = re.compile(r"[,;|\t] *|[^\S\t]+")


@dataclass(frozen=True)
class CensusForm:
    """A census of pasted names, or of the bundled sample."""

    title: str
    is_sample: bool = False
    column: str = ""

    @classmethod
    def of_names(cls, text: str, column: str) -> Self:
        """Reads the text as the census will, and raises `BadInput` if that would be of no use."""
        if not text.strip():
            raise BadInput("Paste some names, such as example.org, or choose the sample.")
        _check_size(text)
        try:
            listed = read_domain_list(decode_text(_as_file(text)), _NAMES_FILE, column)
            entries = list(listed.entries)
        except (BadInput, ValueError) as error:
            raise BadInput(f"The names cannot be read: {error}.") from None
        names = list(dict.fromkeys(each.name for each in entries if isinstance(each, Target)))
        if not names:
            where = "that column" if column else "this text"
            raise BadInput(f"There is no site in {where}. A site is written as example.org.")
        if len(names) > MAX_NAMES:
            raise _past_the_limit(f"{len(names):,} names", MAX_NAMES)
        more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
        return cls(f"Census of {', '.join(names[:_SHOWN])}{more}", column=column)

    @classmethod
    def saved_in(cls, folder: Path) -> Self | None:
        """Returns the form with which a run was begun, or None if it was begun otherwise."""
        try:
            return cls(**json.loads((folder / _FORM_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, folder: Path, text: str) -> None:
        """Creates the run's folder, with the form and its pasted text. Raises `CannotContinue`."""
        with disk_errors(folder):
            folder.mkdir(parents=True)
            if not self.is_sample:
                (folder / _NAMES_FILE).write_bytes(_as_file(text))
            write_json(folder / _FORM_FILE, asdict(self))

    def arguments(self, folder: Path) -> dict[str, str]:
        """Returns the arguments that begin the census in the folder, and also resume it."""
        if self.is_sample:
            return {"source": SAMPLE}
        return {
            # As the value itself, the text could name a file of the server's or the URL of a list.
            "domains": str(folder / _NAMES_FILE),
            **({"column": self.column} if self.column else {}),
            "max_pages": str(PAGES_PER_SITE),
            "record": "1",  # the labelling page shows the recorded pages
        }


SAMPLE_FORM = CensusForm("Census of the sample", is_sample=True)


def _as_file(text: str) -> bytes:
    """With a byte-order mark, no text is taken for another encoding, or for a zip file."""
    return text.encode("utf-8-sig", errors="replace")


def _check_size(text: str) -> None:
    """Refuses a text that is too large at once, as to find the names in it would take long."""
    if len(text) > MAX_CHARACTERS:
        raise _past_the_limit(f"{len(text):,} characters", MAX_CHARACTERS)
    words = [len(_BETWEEN_WORDS.split(line.strip())) for line in text.splitlines()]
    if sum(words) > MAX_WORDS:
        raise _past_the_limit(f"{sum(words):,} words or cells", MAX_WORDS)
    if max(words) > MAX_NAMES:
        raise _past_the_limit(f"{max(words):,} words or cells in one line", MAX_NAMES)


def _past_the_limit(amount: str, limit: int) -> BadInput:
    return BadInput(
        f"The list has {amount}, and the limit of this form is {limit:,}. "
        "A census from the terminal has no such limit."
    )
