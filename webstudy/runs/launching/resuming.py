"""The command that runs a spider again as it was launched, in a shell or on Scrapyd."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from scrapy.settings import BaseSettings

from webstudy.runs.arguments import HIDDEN, Arguments
from webstudy.runs.launching.program import shell_line, started_as
from webstudy.runs.launching.scrapyd import Daemon, launching_daemon
from webstudy.runs.secrets import is_secret_name, without_secrets

OPTIONS = "_WEBSTUDY_OPTIONS"
"""The internal setting in which `scrapy crawl` leaves its options, as pairs of flag and value."""

Option = tuple[str, str]

_CONNECT_TO = "WEBSTUDY_CONNECT_TO"
_JSON_KEY = re.compile(r'"([^"]+)"\s*:')


@dataclass(frozen=True)
class Launch:
    """How a run was launched. It holds no secret, so it can be stored, as `asdict` gives it."""

    program: list[str]
    working_folder: str
    spider: str
    arguments: dict[str, str]
    options: Sequence[Option] = ()
    left_out: Sequence[str] = ()
    """Names the secrets, which the user must add back."""
    daemon: Daemon | None = None

    @classmethod
    def of(cls, spider: str, arguments: Arguments, settings: BaseSettings) -> Self:
        """Describes the launch of this process."""
        daemon = launching_daemon()
        left_out = ["the login for Scrapyd"] if daemon and daemon.needs_login else []
        kept = {key: value for key, value in arguments.given.items() if value != HIDDEN}
        for key, value in arguments.typed.items():
            if key not in kept:
                left_out.append(f"{key}=")
            elif kept[key] != value:
                left_out.append(f"the login or key in {key}=")
        if "_version" in arguments.scrapyds:
            kept["_version"] = arguments.scrapyds["_version"]
        options = []
        job = arguments.scrapyds.get("_job", "") if daemon else ""
        for flag, value in _options(settings, job):
            name = value.partition("=")[0] if flag == "-s" else ""
            if any(map(is_secret_name, [name, *_JSON_KEY.findall(value)])):
                left_out.append(f"the setting {name}")
                continue
            options.append((flag, without_secrets(value)))
            if without_secrets(value) != value:
                left_out.append(f"the login or key in {name or flag}")
        return cls(started_as(), str(Path.cwd()), spider, kept, options, left_out, daemon)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "daemon": stored["daemon"] and Daemon(*stored["daemon"])})

    def advice(self, folder: Path) -> str:
        """Gives the lines that tell the user how to resume the run in `folder`."""
        lines = f"To resume: {self.command(folder)}\n"
        if self.left_out:
            lines += f"That command has no secrets. Add back {', '.join(self.left_out)}.\n"
        return lines

    def command(self, folder: Path) -> str:
        """Gives one line that is to be pasted into a shell."""
        if self.daemon:
            return self._request_to(self.daemon, folder.absolute())
        if not Path(self.working_folder).is_dir():
            return self._crawl(folder.absolute())
        # Its paths, and scrapy.cfg, are found from there.
        return f"{shell_line(['cd', self.working_folder])} && {self._crawl(folder.absolute())}"

    def _arguments_for(self, folder: Path) -> Iterator[str]:
        yield from (f"{key}={value}" for key, value in self.arguments.items() if key != "out")
        if "series" not in self.arguments:  # a series finds its unfinished run itself
            yield f"out={folder}"

    def _crawl(self, folder: Path) -> str:
        options = [*(("-a", each) for each in self._arguments_for(folder)), *self.options]
        words = (word for option in options for word in option if word)
        return shell_line([*self.program, "crawl", self.spider, *words])

    def _request_to(self, daemon: Daemon, folder: Path) -> str:
        fields = [f"project={daemon.project}", f"spider={self.spider}"]
        fields += self._arguments_for(folder)
        fields += (f"setting={value}" for flag, value in self.options if flag == "-s")
        encoded = (quote(field, safe="=/:,@") for field in fields)  # curl's -d encodes nothing
        words = (word for field in encoded for word in ("-d", field))
        return shell_line(["curl", f"{daemon.url}/schedule.json", *words])


def _options(settings: BaseSettings, job: str) -> list[Option]:
    """Gives the command's options, without the log file and the feed that Scrapyd gave a `job`."""
    options = [
        (flag, value)
        for flag, value in settings.getlist(OPTIONS)
        if not (job and value.startswith(("LOG_FILE=", "FEEDS=", "JOBDIR=")) and job in value)
    ]
    # From a script or a settings module too, as a staging run must not go on with the real hosts.
    rules = ",".join(settings.getlist(_CONNECT_TO))
    if rules and not any(value.startswith(f"{_CONNECT_TO}=") for _, value in options):
        options.append(("-s", f"{_CONNECT_TO}={rules}"))
    return options
