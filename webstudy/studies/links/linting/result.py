"""The combined result of the linter's checks, and its formats: text, GitHub, SARIF and JSON."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from webstudy import __version__
from webstudy.runs.formatting import counted, printable
from webstudy.runs.status import RunStatus
from webstudy.studies.links.checking.verdicts import (
    BROKEN,
    NEEDS_BUILD,
    SEVERITIES,
    SEVERITY,
    UNVERIFIED,
    WARNING,
)
from webstudy.studies.links.linting.failures import (
    FailureReader,
    LinkFailure,
    PathOrUrl,
    display_path,
)
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.results.summary import count_unchecked, describe_unchecked, notices

JSON_VERSION = 1
"""The format version of `--format json` and of a baseline, which has a subset of its keys."""

_GITHUB_LEVELS = {BROKEN: "error", UNVERIFIED: "warning", WARNING: "notice"}
_GITHUB_MESSAGE_ESCAPES = str.maketrans({"%": "%25"})
_GITHUB_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
_SARIF_LEVELS = {BROKEN: "error", UNVERIFIED: "warning", WARNING: "note"}
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


@dataclass
class LintResult:
    """The failures of all checks, and a record of what was and was not checked."""

    notes: list[str]
    faults: list[str] = field(default_factory=list)
    """The reasons why the result is incomplete."""
    failures: list[LinkFailure] = field(default_factory=list)
    checked_sources: set[PathOrUrl] = field(default_factory=set)
    """The files and pages whose links were checked."""
    unverified_targets: set[PathOrUrl] = field(default_factory=set)
    """The targets that were left out, or that gave no certain answer."""
    links: int = 0
    ignored: int = 0
    in_baseline: int = 0
    why_not_checked: Counter[str] = field(default_factory=Counter)

    def add(self, findings: LinkFindings, reader: FailureReader) -> None:
        """Adds one check, except for the pages that an earlier one has covered."""
        for failure in reader.failures(findings):
            if failure.source not in self.checked_sources:
                self.failures.append(failure)
        self.ignored += reader.ignored
        self._add_sources(findings, reader)
        for url, resolution in zip(findings.urls, findings.resolutions, strict=True):
            was_visited = resolution.final in findings.results
            if not was_visited or SEVERITY.get(resolution.kind) == UNVERIFIED:
                self.unverified_targets.add(reader.path_or_url(url))
        self.why_not_checked += count_unchecked(findings)
        self.notes += notices(findings)

    @property
    def status(self) -> RunStatus:
        return RunStatus(self.faults, has_findings=self.count(BROKEN) > 0)

    @property
    def listed_failures(self) -> list[LinkFailure]:
        """The failures that get a line each. Those that need a build are only summed up."""
        return [failure for failure in self.failures if failure.kind != NEEDS_BUILD]

    def count(self, severity: str) -> int:
        return sum(failure.severity == severity for failure in self.failures)

    def summary_lines(self) -> list[str]:
        """Returns the notes and the totals, which are printed to standard error."""
        counts = [
            f"{self.count(BROKEN):,} broken",
            f"{self.count(UNVERIFIED):,} unverified",
            counted(self.count(WARNING), "warning"),
        ]
        if self.in_baseline:
            counts.append(f"{self.in_baseline:,} in the baseline")
        if self.ignored:
            counts.append(f"{self.ignored:,} ignored")
        lines = [f"Note: {note}" for note in dict.fromkeys(self.notes)]
        unbuilt = sum(failure.kind == NEEDS_BUILD for failure in self.failures)
        if unbuilt:
            what = counted(unbuilt, "unverified link")
            lines.append(f"Note: only a build can check {what}, which --format json lists")
        links = counted(self.links, "link")
        files = counted(len(self.checked_sources), "file")
        lines.append(f"{links} in {files}: {', '.join(counts)}.")
        if self.why_not_checked:
            lines.append(f"Not checked: {describe_unchecked(self.why_not_checked)}.")
        if self.faults:
            lines.append("The check is incomplete.")
        return lines

    def _add_sources(self, findings: LinkFindings, reader: FailureReader) -> None:
        query = "SELECT source, count() FROM links GROUP BY source"
        link_counts = dict(findings.store.db.execute(query))
        for url_id in findings.sources():
            source = reader.path_or_url(findings.urls[url_id])
            was_parsed = url_id in link_counts or findings.anchors(url_id) is not None
            if source not in self.checked_sources and (was_parsed or isinstance(source, Path)):
                self.checked_sources.add(source)
                self.links += link_counts.get(url_id, 0)


def format_result(result: LintResult, format_name: str, project: Path) -> str:
    """Returns what to print. Paths start from `project`, but in `text` from the current folder."""
    if format_name == "text":
        return _as_text(result, Path.cwd())
    formatters = {"github": _as_github, "sarif": _as_sarif, "json": _as_json}
    return formatters[format_name](result, project)


def _as_text(result: LintResult, start: Path) -> str:
    lines = []
    for failure in result.listed_failures:
        source = display_path(failure.source, start)
        label = "" if failure.is_broken else f"{failure.severity}: "
        lines.append(f"{source}:{failure.line}: {label}{failure.message}")
    return "".join(f"{printable(line)}\n" for line in lines)


def _as_github(result: LintResult, start: Path) -> str:
    lines = [_github_annotation(failure, start) for failure in result.listed_failures]
    lines += (f"::error::{fault.translate(_GITHUB_MESSAGE_ESCAPES)}" for fault in result.faults)
    return "".join(f"{printable(line)}\n" for line in lines)


def _github_annotation(failure: LinkFailure, start: Path) -> str:
    source = display_path(failure.source, start)
    properties = {}
    if isinstance(failure.source, Path):
        properties = {"file": source, "line": str(failure.line or 1)}
    properties["title"] = f"{failure.severity} link ({failure.kind})"
    pairs = (f"{key}={x.translate(_GITHUB_PROPERTY_ESCAPES)}" for key, x in properties.items())
    # The log shows only the message, so that must say where the link is too.
    message = f"{source}:{failure.line}: {failure.message}".translate(_GITHUB_MESSAGE_ESCAPES)
    return f"::{_GITHUB_LEVELS[failure.severity]} {','.join(pairs)}::{message}"


def _as_sarif(result: LintResult, start: Path) -> str:
    kinds = sorted({failure.kind for failure in result.failures})
    rules = [
        {"id": kind, "shortDescription": {"text": f"A link has the problem {kind}."}}
        for kind in kinds
    ]
    errors = [{"level": "error", "message": {"text": fault}} for fault in result.faults]
    notes = [{"level": "note", "message": {"text": line}} for line in result.summary_lines()]
    run = {
        "tool": {"driver": {"name": "webstudy links", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not result.faults, "toolExecutionNotifications": errors + notes}
        ],
        "results": [_sarif_result(failure, start) for failure in result.listed_failures],
    }
    document = {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(document, indent=2) + "\n"


def _sarif_result(failure: LinkFailure, start: Path) -> dict[str, object]:
    source = display_path(failure.source, start)
    message = failure.message
    if not isinstance(failure.source, Path):
        # Code scanning rejects the whole file if one location is an http URL.
        message = f"{source}: {message}"
        source = source.partition("://")[2]
    uri = quote(source, errors="surrogateescape")
    region = {"region": {"startLine": failure.line}} if failure.line else {}
    return {
        "ruleId": failure.kind,
        "level": _SARIF_LEVELS[failure.severity],
        "message": {"text": printable(message)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}],
    }


def _as_json(result: LintResult, start: Path) -> str:
    document = {
        "version": JSON_VERSION,
        "status": result.status.name,
        **{severity: result.count(severity) for severity in SEVERITIES},
        "in_baseline": result.in_baseline,
        "ignored": result.ignored,
        "files": len(result.checked_sources),
        "references": result.links,
        "why_not_checked": result.why_not_checked,
        "notices": list(dict.fromkeys(result.notes)),
        "faults": result.faults,
        "problems": [_json_problem(failure, start) for failure in result.failures],
    }
    return json.dumps(document, indent=2) + "\n"


def _json_problem(failure: LinkFailure, start: Path) -> dict[str, object]:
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
