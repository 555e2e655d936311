"""Stand-ins for the catalogues of papers, which refuse what the real ones refuse."""

import json
import os
import re
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from tests.madeup.replies import Reply

_TERM = r'(?:all|ti|au|abs|cat):(?:"[^"]*"|[^\s":()]+)'
_ARXIV_QUERY = re.compile(rf"\(*{_TERM}\)*(?: (?:AND|OR|ANDNOT) \(*{_TERM}\)*)*")


def asked(hit):
    return dict(parse_qsl(hit.path.partition("?")[2]))


def api(answer):
    async def reply(hit, writer):
        body = json.dumps(answer(asked(hit)))
        await Reply(body, headers={"Content-Type": "application/json"})(hit, writer)

    return reply


def preprint(number, title="A paper", authors=("Ada Quill",), **others):
    names = "".join(f"<author><name>{escape(name)}</name></author>" for name in authors)
    rest = "".join(f"<x:{tag}>{escape(text)}</x:{tag}>" for tag, text in others.items())
    return (
        f'<entry><link rel="alternate" href="https://arxiv.org/abs/{number}"/>'
        f"<title>{escape(title)}</title><published>2020-02-24T15:05:19Z</published>"
        f"{names}{rest}</entry>"
    )


def atom(entries, total):
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:x="http://arxiv.org/schemas/atom">'
        f"<x:totalResults>{total}</x:totalResults>{''.join(entries)}</feed>"
    )


def arxiv(entries):
    async def reply(hit, writer):
        given = asked(hit)
        start, count = int(given["start"]), int(given["max_results"])
        is_good = _ARXIV_QUERY.fullmatch(given["search_query"]) and count <= 2000
        page = Reply(atom(entries[start : start + count], len(entries)))
        await (page if is_good else Reply("", 400))(hit, writer)

    return reply


def crossref(works, headers=None):
    async def reply(hit, writer):
        given = asked(hit)
        start, count, wanted = int(given["offset"]), int(given["rows"]), given["select"].split(",")
        items = [{key: x[key] for key in wanted if key in x} for x in works[start : start + count]]
        body = json.dumps({"message": {"total-results": len(works), "items": items}})
        is_good = count <= 1000 and start <= 10_000
        await Reply(body, 200 if is_good else 400, headers or {})(hit, writer)

    return reply


def output_so_far(fork):
    """What a running `Fork` has written to stdout and stderr."""
    return b"".join(os.pread(file.fileno(), 1 << 20, 0) for file in fork._outputs).decode()
