"""A stand-in for Common Crawl's files. warcio writes the records, and cdxj-indexer the index."""

import gzip
import io
import json
from typing import NamedTuple

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from tests.madeup import replies


class Saved(NamedTuple):
    url: str
    body: str = replies.DATA_TABLE + replies.LAYOUT_TABLE
    status: str = "200 OK"
    content_type: str = "text/html"
    date: str = "2024-02-21T10:00:00Z"


class Crawl:
    """One crawl's files under `root`. `edit` may change the fields of each line of the index."""

    def __init__(self, root, name, captures, lines_a_block=5, edit=None):
        from cdxj_indexer.main import write_cdx_index

        self.filename = f"crawl-data/{name}/segments/1.5/warc/{name}-00000.warc.gz"
        self.warc, self.indexes = (
            root / self.filename,
            root / f"cc-index/collections/{name}/indexes",
        )
        self.warc.parent.mkdir(parents=True)
        self.indexes.mkdir(parents=True)
        _write_warc(self.warc, captures)
        index = io.StringIO()
        write_cdx_index(index, [str(self.warc)], {"sort": True, "dir_root": str(root)})
        self.records, lines = {}, []
        for line in index.getvalue().splitlines():
            key, time, fields = line.split(" ", 2)
            fields = json.loads(fields)
            self.records[fields["url"]] = int(fields["offset"]), int(fields["length"])
            if edit:
                edit(fields)
            lines.append(f"{key} {time} {json.dumps(fields)}\n")
        write_blocks(self.indexes, lines, lines_a_block)


def write_blocks(folder, lines, lines_a_block):
    """Cuts sorted lines into gzip members, in two files, and writes cluster.idx."""
    starts = range(0, len(lines), lines_a_block)
    files, cluster = {}, []
    for number, start in enumerate(starts):
        name = f"cdx-{2 * number // len(starts):05}.gz"
        file = files.setdefault(name, bytearray())
        block = gzip.compress("".join(lines[start : start + lines_a_block]).encode(), 1)
        key = " ".join(lines[start].split(" ", 2)[:2])
        cluster.append(f"{key}\t{name}\t{len(file)}\t{len(block)}\t{number + 1}\n")
        file += block
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / "cluster.idx").write_text("".join(cluster), encoding="utf-8")


def _write_warc(path, captures):
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=True)
        for url, body, status, content_type, date in captures:
            http = StatusAndHeaders(status, [("Content-Type", content_type)], "HTTP/1.1")
            record = writer.create_warc_record(
                url,
                "response",
                payload=io.BytesIO(body.encode()),
                length=len(body.encode()),
                http_headers=http,
                warc_headers_dict={"WARC-Date": date},
            )
            writer.write_record(record)
