"""IPTC's schemas for NITF and ninjs, from the shared data."""

import json
import sys
from functools import cache

from lxml import etree


@cache
def nitf_schema(shared):
    return etree.XMLSchema(etree.parse(shared / "data/feeds/nitf/nitf-3-6.xsd"))


@cache
def ninjs_validator(shared):
    text = (shared / "data/feeds/ninjs/ninjs-schema_3.1.json").read_text()
    # jsonschema would spend seconds on building a parser for the format "iri", which is not used.
    assert '"iri' not in text
    sys.modules.setdefault("rfc3987_syntax", None)
    import jsonschema

    checker = jsonschema.FormatChecker()
    assert {"uri", "date-time"} <= set(checker.checkers)
    return jsonschema.Draft202012Validator(json.loads(text), format_checker=checker)
