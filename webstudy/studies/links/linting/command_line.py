"""The linter's own options on the command line. Reading and acting on them needs no Scrapy."""

import argparse
import logging
import signal
from pathlib import Path

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import report_fatal
from webstudy.studies.links.linting.linter import WebChecker, lint
from webstudy.studies.links.linting.options import OPTIONS, read_options
from webstudy.studies.links.results.summary import STOPPED

logger = logging.getLogger(__name__)

_FLAGS = ("format", "baseline", "root", "base_url", "extensions", "exclude", "out")


def add_linter_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(typed=[])
    parser.add_argument(
        "--offline", action=argparse.BooleanOptionalAction, help=OPTIONS["offline"].meaning
    )
    for key in _FLAGS:
        parser.add_argument(
            f"--{key.replace('_', '-')}",
            dest="typed",
            action="append",
            type=f"{key}={{}}".format,
            metavar=key.upper(),
            help=OPTIONS[key].meaning,
        )
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="Writes the broken links to the baseline.",
    )
    parser.add_argument(
        "--config", metavar="FILE", help="A TOML file of settings and ignore rules."
    )
    others = ", ".join(key for key in OPTIONS if key not in (*_FLAGS, "offline"))
    parser.add_argument(
        "-a",
        dest="typed",
        action="append",
        metavar="NAME=VALUE",
        help=f"Gives any option, and these of charliespider: {others}.",
    )


def parse_without_scrapy(words: list[str]) -> tuple[argparse.Namespace, list[str]] | None:
    """Returns the options and targets, or None for `-h`, Scrapy's options and mistakes."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_linter_options(parser)
    try:
        opts, args = parser.parse_known_args(words)
    except argparse.ArgumentError:
        return None
    return None if _options_among(args) else (opts, args)


def run_linter(
    opts: argparse.Namespace, args: list[str], max_bytes: int, check_web: WebChecker
) -> ExitStatus:
    """Does what the command line says, and returns the exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        targets = _targets(args)
        config = Path(opts.config) if opts.config else None
        options = read_options(config, _typed_options(opts), targets)
        return lint(targets, options, max_bytes, check_web, updates_baseline=opts.update_baseline)
    except (BadInput, CannotContinue) as error:
        return report_fatal(error)
    except KeyboardInterrupt:
        return report_fatal(CannotContinue(STOPPED))
    except Exception:  # Python's own status would be 1, which stands for broken links
        logger.exception("The check could not be completed")
        return ExitStatus.INCOMPLETE


def _options_among(args: list[str]) -> list[str]:
    """argparse leaves unknown options and `--` among the other words."""
    before_dashes = args[: args.index("--")] if "--" in args else args
    return [word for word in before_dashes if word.startswith("-")]


def _targets(args: list[str]) -> list[str]:
    """Returns the paths and URLs to check."""
    unknown = _options_among(args)
    targets = list(args)
    if "--" in targets:
        targets.remove("--")
    if targets and not unknown:
        return targets
    from webstudy.runs.launching.program import command

    if unknown:
        raise BadInput(f"there is no option {unknown[0]}: `{command('links', '-h')}` lists them")
    example = command("links", "README.md", "docs")
    raise BadInput(f"name the files, folders or URLs to check, as in: {example}")


def _typed_options(opts: argparse.Namespace) -> list[tuple[str, str]]:
    """Returns the name and value of each option on the command line, in order."""
    pairs = []
    for option in opts.typed:
        name, _, value = option.partition("=")
        pairs.append((name, value))
    if opts.offline is not None:
        pairs.append(("offline", str(opts.offline)))
    return pairs
