"""Small web archives."""

import gzip

from tests.madeup.replies import head


def record(url, body, status=200, headers=None, kind="response"):
    http = head(status, headers) + (body.encode() if isinstance(body, str) else body)
    fields = f"WARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nContent-Length: {len(http)}"
    return f"WARC/1.0\r\n{fields}\r\n\r\n".encode() + http + b"\r\n\r\n"


def compressed(records):
    return b"".join(gzip.compress(data, mtime=0) for data in records)
