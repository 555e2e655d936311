"""Small web archives."""

import gzip
import io
import zipfile

from tests.madeup.replies import head


def record(url, body, status=200, headers=None, kind="response", fields=None):
    http = head(status, headers) + (body.encode() if isinstance(body, str) else body)
    return raw_record(url, http, kind, fields)


def raw_record(url, block, kind="response", fields=None):
    """Makes a record around any block. `fields` may replace its Content-Length with a wrong one."""
    own = {"WARC-Type": kind, "WARC-Target-URI": url, "Content-Length": len(block)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in (own | (fields or {})).items())
    return f"WARC/1.0\r\n{lines}\r\n".encode() + block + b"\r\n\r\n"


def compressed(records):
    return b"".join(gzip.compress(data, mtime=0) for data in records)


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as package:
        for name, data in members.items():
            package.writestr(name, data)
    return file.getvalue()
