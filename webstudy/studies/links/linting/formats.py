"""Writes the linter's failures for people, for GitHub Actions, as SARIF or as JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from webstudy import __version__
from webstudy.runs.formatting import printable
from webstudy.studies.links.checking.verdicts import BROKEN, SEVERITIES, UNVERIFIED, WARNING
from webstudy.studies.links.linting.baseline import VERSION
from webstudy.studies.links.linting.failures import Failure, shown
from webstudy.studies.links.linting.result import Result

_GITHUB_LEVELS = {BROKEN: "error", UNVERIFIED: "warning", WARNING: "notice"}
_SARIF_LEVELS = {BROKEN: "error", UNVERIFIED: "warning", WARNING: "note"}
_IN_A_MESSAGE = str.maketrans({"%": "%25"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def written(result: Result, name: str, project: Path) -> str:
    """Gives what is printed in the named format. Only `text` has paths from the current folder."""
    writers: dict[str, Callable[[Result, Path], str]] = {
        "github": _github,
        "sarif": _sarif,
        "json": _json,
    }
    return writers[name](result, project) if name in writers else _text(result, Path.cwd())


def _text(result: Result, start: Path) -> str:
    lines = (f"{shown(x.source, start)}:{x.line}: {_labelled(x)}" for x in result.failures)
    return "".join(f"{printable(line)}\n" for line in lines)


def _labelled(failure: Failure) -> str:
    return (
        failure.message if failure.severity == BROKEN else f"{failure.severity}: {failure.message}"
    )


def _github(result: Result, start: Path) -> str:
    lines = []
    for failure in result.failures:
        source = shown(failure.source, start)
        properties = {}
        if isinstance(failure.source, Path):
            properties = {"file": source, "line": str(failure.line or 1)}
        properties["title"] = f"{failure.severity} link ({failure.kind})"
        listed = ",".join(f"{key}={x.translate(_IN_A_PROPERTY)}" for key, x in properties.items())
        # The log shows only the message, so that must say where the link is too.
        message = f"{source}:{failure.line}: {failure.message}".translate(_IN_A_MESSAGE)
        lines.append(f"::{_GITHUB_LEVELS[failure.severity]} {listed}::{message}")
    lines += (f"::error::{fault.translate(_IN_A_MESSAGE)}" for fault in result.faults)
    return "".join(f"{printable(line)}\n" for line in lines)


def _sarif(result: Result, start: Path) -> str:
    kinds = sorted({failure.kind for failure in result.failures})
    rules = [
        {"id": kind, "shortDescription": {"text": f"A link has the problem {kind}."}}
        for kind in kinds
    ]
    said = [*(("error", x) for x in result.faults), *(("note", x) for x in result.in_words())]
    run = {
        "tool": {"driver": {"name": "webstudy links", "version": __version__, "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": not result.faults,
                "toolExecutionNotifications": [
                    {"level": level, "message": {"text": text}} for level, text in said
                ],
            }
        ],
        "results": [_sarif_result(failure, start) for failure in result.failures],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_result(failure: Failure, start: Path) -> dict[str, object]:
    source = shown(failure.source, start)
    uri = quote(source, errors="surrogateescape") if isinstance(failure.source, Path) else source
    region = {"region": {"startLine": failure.line}} if failure.line else {}
    return {
        "ruleId": failure.kind,
        "level": _SARIF_LEVELS[failure.severity],
        "message": {"text": printable(failure.message)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}],
    }


def _json(result: Result, start: Path) -> str:
    document = {
        "version": VERSION,
        "status": "incomplete" if result.faults else "complete",
        **{severity: result.count(severity) for severity in SEVERITIES},
        "in_baseline": result.known,
        "ignored": result.ignored,
        "files": len(result.read),
        "references": result.links,
        "why_not_checked": result.unchecked,
        "notices": list(dict.fromkeys(result.notes)),
        "faults": result.faults,
        "problems": [_problem(failure, start) for failure in result.failures],
    }
    return json.dumps(document, indent=2) + "\n"


def _problem(failure: Failure, start: Path) -> dict[str, object]:
    source, target = failure.key(start)
    return {
        "severity": failure.severity,
        "kind": failure.kind,
        "target": target,
        "source": source,
        "line": failure.line,
        "link_text": failure.text,
        "status": failure.status,
        "detail": failure.detail,
        "written": failure.written,
        "suggestion": failure.suggestion or None,
    }
