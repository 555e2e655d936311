"""What the commands say about the spiders: their list, and the arguments of one."""

import inspect
import textwrap

from scrapy import Spider
from scrapy.settings import BaseSettings
from scrapy.spiderloader import SpiderLoaderProtocol, get_spider_loader

from webstudy.runs.errors import BadInput
from webstudy.runs.launching.program import shell_line, started_as
from webstudy.spiders import Study

_WIDTH = 80
_COMMON_OPTIONS = """\
Options:
  -O FILE         Also export the records, to a .csv, .json or .jsonl file.
                  metasearch also writes references, as .bib or .ris.
  -s NAME=VALUE   Change a setting, as in -s WEBSTUDY_CONTACT=you@example.org.
  -L INFO         Show Scrapy's log. `{program} crawl -h` lists the other options.

Exit status: 0 done, 1 done with findings, 2 bad arguments, 3 not completed.
"""


def load_spider(loader: SpiderLoaderProtocol, name: str) -> type[Spider]:
    """Gives the class of the named spider, or raises `BadInput` if there is none."""
    try:
        return loader.load(name)
    except KeyError:
        names = " or ".join(sorted(loader.list()))
        raise BadInput(f"there is no spider {name}; try {names}") from None


def list_spiders(settings: BaseSettings) -> str:
    """Names each spider, with what it is for."""
    loader = get_spider_loader(settings)
    lines = [_entry(name, _purpose(loader.load(name)), 16) for name in sorted(loader.list())]
    return "\n".join(["Spiders (`crawl NAME -h` explains the arguments of one):", *lines, ""])


def explain_spider(settings: BaseSettings, name: str) -> str:
    """Says what one spider is for, and what each of its arguments means."""
    spider = load_spider(get_spider_loader(settings), name)
    program = shell_line(started_as())
    lines = [f"Usage: {program} crawl {name} [-a NAME=VALUE]... [options]", ""]
    lines += [textwrap.fill(_purpose(spider), _WIDTH), ""]
    if issubclass(spider, Study):
        lines.append("Arguments, each with an example of a value:")
        for key, (example, meaning, *_) in spider.all_arguments().items():
            lines += [f"  -a {key}={example}", _entry("", meaning, 4)]
    return "\n".join([*lines, "", _COMMON_OPTIONS.format(program=program)])


def _purpose(spider: type[Spider]) -> str:
    return inspect.cleandoc(spider.__doc__ or "").partition("\n")[0]


def _entry(name: str, text: str, width: int) -> str:
    start = f"  {name:<{width - 1}} "
    indented = textwrap.fill(text, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
    return indented or start.rstrip()
