"""`webstudy links` beside lychee on folders of Markdown, and on inputs of growing size.

python -m benchmarks.linter [REPOSITORY]...
Needs `lychee` on PATH, and Debian's nodejs-doc, or $NODE_DOCS with the .md files of Node's doc/api.
This manual stands for a repository of some 50 pages, unless others are named. All runs are offline.
"""

import gzip
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure, verdict
from tests.madeup import processes

ROUNDS = 7
NODE_DOCS = Path(os.environ.get("NODE_DOCS", "/usr/share/doc/nodejs/api"))
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def broken_anchors(size):
    return {"a.md": "".join(f"## Section {n} title\n[x](#secton-{n}-title)\n" for n in range(size))}


def missing_files(size):
    links = "".join(f"[x](pgae-{n}.md)\n" for n in range(size))
    return {"a.md": links} | {f"page-{n}.md": "" for n in range(size)}


def wide_tables(size):
    return {"a.md": ("|a" * 500 + "\n" + "|-" * 500 + "\n" + "x\n" * 500 + "\n") * (size // 200)}


def equal_headings(size):
    return {"a.md": "# a\n" * size * 10}


def deep_nesting(size):
    return {"a.md": ">" * size * 10 + "![" * size + "a" + "](a.md)" * size}


def references(size):
    return {"a.md": "".join(f"[r{n}]\n\n[r{n}]: a.md\n" for n in range(size * 5))}


def unclosed_jsx(size):
    return {"a.mdx": '{ /* <a b={" \\"' * size * 5}


def ours(folder, scratch):
    # An installed package has its bytecode, which a checkout may lack.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    cost = measure("webstudy", "links", "--offline", ".", cwd=folder, env=bytecode, **QUIET)
    assert cost.status in (0, 1)
    return cost


def beside_lychee(folder, most, scratch):
    lychee = ("lychee", "--offline", "--include-fragments", "--root-dir", folder, ".")
    ours(folder, scratch)
    pairs = [
        (ours(folder, scratch).cpu, measure(*lychee, cwd=folder, **QUIET).cpu)
        for _ in range(ROUNDS)
    ]
    ratio = statistics.median(a / b for a, b in pairs)
    seconds = " and ".join(f"{statistics.median(each):.3f} s" for each in zip(*pairs, strict=True))
    return (
        f"{folder.name}: at most {most} times lychee: {ratio:.1f}, {seconds}",
        ratio <= most,
    )


def growth(make_files, scratch):
    costs = []
    for size in (1000, 4000):
        folder = scratch / f"{make_files.__name__}-{size}"
        folder.mkdir()
        for name, text in make_files(size).items():
            (folder / name).write_text(text)
        costs.append(ours(folder, scratch))
    ratio = costs[1].cpu / costs[0].cpu
    first = f"from {costs[0].cpu:.2f} s and {costs[0].megabytes:.0f} MB"
    return f"4 times the {make_files.__name__} in 5 times the CPU: {ratio:.1f}, {first}", ratio <= 5


def copy_node_docs(folder):
    folder.mkdir()
    for path in NODE_DOCS.glob("*.md*"):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        (folder / path.name.removesuffix(".gz")).write_bytes(text)
    return folder


def main():
    if not shutil.which("lychee") or not any(NODE_DOCS.glob("*.md*")):
        sys.exit(f"needs lychee on PATH, and Node's docs in {NODE_DOCS}")
    small = [Path(name).resolve() for name in sys.argv[1:]] or [processes.ROOT / "docs"]
    inputs = (broken_anchors, missing_files, wide_tables, equal_headings, deep_nesting, references)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        checks = [beside_lychee(folder, 6, scratch) for folder in small]
        checks.append(beside_lychee(copy_node_docs(scratch / "node"), 3, scratch))
        checks += (growth(each, scratch) for each in (*inputs, unclosed_jsx))
    verdict(dict(checks))


if __name__ == "__main__":
    main()
