"""Judges `webstudy links` on the source of real sites, against their real builds.

    python -m benchmarks.generators REPOSITORY:CONTENT:BUILD[:BASE] ...

CONTENT is the folder of the pages within the repository, BUILD is what the site's generator has
made of them, and BASE is the path that the site is served at. Nothing is built or fetched here.

A link in the source is paired with links in the build by its text and its fragment. One that is
called broken is a false alarm unless its pair is broken in the build. Breaks are then planted in a
copy: for each style of link, some that work in the build get another name or another fragment.
"""

import json
import posixpath
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from lxml import html

PLANTS_PER_STYLE = 5

_LINKS = (
    re.compile(r"\[(?P<text>[^\[\]]*)\]\((?P<url>(?:\{[{%].*?[%}]\}|[^\s()])+)"),
    re.compile(r"^\[(?P<text>[^\[\]^]+)\]: +(?P<url>(?:\{[{%].*?[%}]\}|\S)+)"),
    re.compile(r'<(?:a|img)\s[^<>]*?(?:href|src)="(?P<url>[^"]+)"[^<>]*>(?P<text>[^<]*)'),
)
_CODE = re.compile(r"(?ms)^[ \t>]*(```+|~~~+).*?^[ \t>]*\1|`[^`\n]*[\[<][^`\n]*`|<!--.*?-->")
_LAST_NAME = re.compile(r"""[\w-]+(?=(?:\.\w+)*/?["']?\s*(?:\|[^}]*|[%>])?(?:\}\}?)?/?(?:#.*)?$)""")
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp)\b")
_PARSER = html.HTMLParser(encoding="utf-8")

Pair = tuple[str, str]


class Plant(NamedTuple):
    file: Path
    line: int
    old: str
    new: str


def pair(text: str, url: str) -> Pair:
    """Returns what a link in the source shares with the link that is built of it."""
    fragment = re.match(r"[^\s\"']*", unquote(url.partition("#")[2]))
    return re.sub(r"[\W_]", "", text)[:40], fragment[0] if fragment else ""


def links_of_build(build: Path, base: str) -> tuple[set[Pair], set[Pair]]:
    """Returns the links within a built site that work, and those that are broken."""
    paths = filter(Path.is_file, build.rglob("*.html"))
    pages = {path: html.fromstring(path.read_bytes() + b"<p>", parser=_PARSER) for path in paths}
    ids = {path: set(page.xpath("//@id | //a/@name")) for path, page in pages.items()}
    redirects = {
        path for path, page in pages.items() if page.xpath("//meta[@http-equiv='refresh']")
    }
    working = set()
    broken = set()
    for path, page in pages.items():
        address = f"http://site{base}{path.relative_to(build).as_posix()}"
        for element in page.xpath("//a[@href] | //img[@src]"):
            written = element.get("href") or element.get("src") or ""
            url = urlsplit(urljoin(address, written))
            if url.netloc != "site" or not f"{url.path}/".startswith(base):
                continue
            name = unquote(url.path[len(base) :]).lstrip("/")
            files = (build / name, build / name / "index.html", build / f"{name}.html")
            target = next(filter(Path.is_file, files), None)
            needs_anchor = url.fragment not in ("", "top") and target in ids.keys() - redirects
            works = target and (not needs_anchor or unquote(url.fragment) in ids[target])
            text = element.text_content() or element.get("alt") or ""
            (working if works else broken).add(pair(text, written))
    return working, broken


def lint(repository: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "webstudy", "links", "--offline", "--format", "json"]
    done = subprocess.run([*command, str(repository)], capture_output=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr.decode())
    result: dict[str, Any] = json.loads(done.stdout)
    for problem in result["problems"]:
        problem["source"] = Path(problem["source"]).resolve()
    return result


def possible_plants(content: Path, working: set[Pair]) -> Iterator[tuple[str, Plant]]:
    """Yields each way to break a working link, with the style of the link and of the break."""
    for file in sorted(x for x in content.rglob("*") if x.suffix in (".md", ".mdx", ".markdown")):
        if file.is_symlink():
            continue
        text = _CODE.sub(lambda match: "\n" * match[0].count("\n"), file.read_text())
        for number, line in enumerate(text.split("\n"), 1):
            for syntax, pattern in enumerate(_LINKS):
                match = pattern.search(line)
                if not match or re.search(r"^\w+:|//", match["url"]):
                    continue
                url = match["url"]
                if syntax == 1 and text.count(f"[{match['text']}]: ") > 1:
                    continue  # only one of a label's definitions counts
                if pair(match["text"], url) not in working:
                    continue
                path = url.partition("#")[0]
                shape = re.sub(r"[\w./-]+", "", path) + posixpath.splitext(path)[1][:4]
                style = f"{syntax} {path[:1] == '/'} {path[-1:] == '/'} {bool(path)} {shape}"
                if path and _LAST_NAME.search(url):
                    renamed = _LAST_NAME.sub(r"\g<0>-planted", url, count=1)
                    yield f"file {style}", Plant(file, number, url, renamed)
                is_a_page = not _IMAGE.search(url) and "." not in shape.replace(".md", "")
                if "#" in url or is_a_page or shape.endswith(".htm"):
                    new = url.replace("#", "#planted-") if "#" in url else f"{url}#planted"
                    yield f"anchor {style}", Plant(file, number, url, new)


def plant_breaks(content: Path, working: set[Pair]) -> list[Plant]:
    by_style = defaultdict(list)
    for style, plant in possible_plants(content, working):
        by_style[style].append(plant)
    chooser = random.Random(0)
    by_line = {
        plant[:2]: plant
        for plants in by_style.values()
        for plant in chooser.sample(plants, min(len(plants), PLANTS_PER_STYLE))
    }
    for file, number, old, new in by_line.values():
        lines = file.read_text().split("\n")
        place = re.compile(rf'(?:(?<=\]\()|(?<=: )|(?<=")|(?<=  )){re.escape(old)}')
        lines[number - 1] = place.sub(new.replace("\\", r"\\"), lines[number - 1], count=1)
        file.write_text("\n".join(lines))
    return list(by_line.values())


def judge(repository: str, content: str, build: str, base: str = "/") -> str:
    """Returns a row of the table, and prints each mistake to standard error."""
    working, broken = links_of_build(Path(build), base)
    if not working:
        sys.exit(f"{build} holds no page with a working link: build the site first")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(repository, f"{scratch}/copy", symlinks=True)).resolve()
        problems = [x for x in lint(copy)["problems"] if x["source"].is_relative_to(copy / content)]
        plants = plant_breaks(copy / content, working)
        planted = [x for x in lint(copy)["problems"] if "planted" in x["written"]]
    alarms = [x for x in problems if x["severity"] == "broken"]
    false_alarms = [x for x in alarms if pair(x["link_text"], x["written"]) not in broken]
    found = {(x["source"], x["written"]) for x in planted if x["severity"] == "broken"}
    missed = [plant for plant in plants if (plant.file, plant.new) not in found]
    for each in false_alarms:
        where = f"{each['source'].relative_to(copy)}:{each['line']}"
        print(f"false alarm: {where}: {each['written']}: {each['detail']}", file=sys.stderr)
    for plant in missed:
        print(f"missed: {plant.file.relative_to(copy)}:{plant.line}: {plant.new}", file=sys.stderr)
    unreported = broken - working - {pair(x["link_text"], x["written"]) for x in problems}
    for text, fragment in sorted(unreported):
        print(f"broken only in the build: {text} #{fragment}", file=sys.stderr)
    figures = (
        len(alarms),
        len(false_alarms),
        sum(each["severity"] == "unverified" for each in problems),
        f"{len(plants) - len(missed)} of {len(plants)}",
    )
    return f"| {Path(repository).name} | {' | '.join(map(str, figures))} |"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| repository | called broken | false alarms | unverified | planted breaks found |")
    print("| --- | --- | --- | --- | --- |")
    for argument in sys.argv[1:]:
        print(judge(*argument.split(":")), flush=True)


if __name__ == "__main__":
    main()
