"""How this program is called, for every command that it prints, so that each can be pasted."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

Word = str | int | Path
"""One word of a command. A path is printed as an absolute one."""

_PROGRAMS = ("scrapy", "webstudy")
_PACKAGE = Path(__file__).parents[2]


def command(*words: Word) -> str:
    """Gives a command of ours that works from any folder, as in `command("report", folder)`."""
    program = started_as()
    if Path(program[-1]).stem == "scrapy":  # it knows our commands only inside a project
        program = _webstudy()
    return shell_line([*program, *words])


def install_command(package: str) -> str:
    """Gives the command that installs a package for this Python, which need not be on PATH."""
    return shell_line([sys.executable, "-m", "pip", "install", package])


def started_as() -> list[str]:
    """Gives the words that start `scrapy` or `webstudy` in the way in which this process was.

    Only with these does a crawl get the spiders and settings of a user's own project.
    """
    script = Path(sys.argv[0])
    if script.name == "__main__.py" and script.parent.name == "scrapy":
        return [sys.executable, "-m", "scrapy"]
    return [_shortest_name(script)] if script.stem in _PROGRAMS else _webstudy()


def correct_usage(parser: ArgumentParser) -> None:
    """Scrapy begins every usage line with `scrapy`, however it was started."""
    program = shell_line(started_as()).replace("%", "%%")
    parser.usage = program + (parser.usage or "").removeprefix("scrapy")


def shell_line(words: Iterable[Word]) -> str:
    """Joins words for this system's shell."""
    texts = [str(word.absolute() if isinstance(word, Path) else word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else " ".join(map(_quoted, texts))


def _webstudy() -> list[str]:
    script = shutil.which("webstudy", path=sysconfig.get_path("scripts"))
    if script:
        return [_shortest_name(Path(script))]
    # A Scrapyd egg, or a checkout that is not installed, is found only through PYTHONPATH.
    environment = [] if os.name == "nt" else ["env", f"PYTHONPATH={_PACKAGE.parent}"]
    return [*environment, sys.executable, "-m", "webstudy"]


def _shortest_name(script: Path) -> str:
    on_the_path = shutil.which(script.stem)
    is_on_the_path = on_the_path and Path(on_the_path).resolve() == script.resolve()
    return script.stem if is_on_the_path else str(script.absolute())


def _quoted(word: str) -> str:
    """Quotes a word. One with a line break or a control character is written with escapes."""
    if word.isprintable():
        quoted = shlex.quote(word)
        between_spaces = "''"
    else:
        characters = (
            chr(byte) if 0x20 <= byte < 0x7F and byte not in b"'\\" else f"\\{byte:03o}"
            for byte in os.fsencode(word)
        )
        quoted = f"$'{''.join(characters)}'"
        between_spaces = "'$'"
    # A web page, and `Terminal.say`, would show two spaces as one.
    return re.sub("(?<= )(?= )", between_spaces, quoted)
