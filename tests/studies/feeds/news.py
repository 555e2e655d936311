"""Made-up stories, configurations, and a look into the archives that come of them."""

import csv
import io
import json
import tarfile
import zipfile
from html import escape

AWKWARD = "AT&T &amp; &nbsp; &#160; &#xA0; <<X>> jalapeño"
AS_READ = "AT&T & \xa0 \xa0 \xa0 <<X>> jalapeño"
FORMATS = ("html", "nitf", "sgml", "wml", "atom", "ninjs")


def wire(headline, *lines, **metadata):
    top = [f".{key} {value}" for key, value in metadata.items()]
    every = [*top, ".begin (header)", headline, ".begin (text)", *lines, ".end (text)", ""]
    return "\r\n".join(every).encode("latin-1")


def nitf(headline, body="<p>Text.</p>", docdata="", root="<nitf>"):
    return (
        f"{root}<head><docdata>{docdata}</docdata></head><body><body.head><hedline><hl1>{headline}"
        f"</hl1></hedline></body.head><body.content>{body}</body.content></body></nitf>"
    ).encode()


def item(title, description=None, **fields):
    fields = {"title": title, "description": description or f"More on {title}."} | fields
    return "<item>" + "".join(f"<{k}>{escape(v)}</{k}>" for k, v in fields.items()) + "</item>"


def rss(*items, link="http://paper.test/"):
    channel = f"<channel><title>Paper</title><link>{link}</link>{''.join(items)}</channel>"
    return f'<?xml version="1.0" encoding="utf-8"?><rss version="2.0">{channel}</rss>'.encode()


def toml(feeds, sources=("stories/",), topics=None):
    """Unless they say otherwise, feeds take all stories and go to outbox/NAME."""
    topics = topics or {"all": {"any": ["*"]}}
    usual = {"topics": list(topics)}
    feeds = {name: usual | {"deliver": f"outbox/{name}"} | feed for name, feed in feeds.items()}
    lines = [f"sources = {json.dumps(list(sources))}"]
    for kind, tables in (("topics", topics), ("feeds", feeds)):
        for name, table in tables.items():
            lines += [f"[{kind}.{json.dumps(name)}]"]
            lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    return "\n".join(lines)


def put(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)


def unpacked(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def manifest(path):
    return list(csv.DictReader(io.StringIO(unpacked(path)["manifest.csv"].decode())))


def editions(folder):
    """The headlines of each archive in the folder."""
    archives = sorted(x for x in folder.glob("*") if x.suffix in (".zip", ".gz"))
    return [sorted(row["headline"] for row in manifest(path)) for path in archives]
