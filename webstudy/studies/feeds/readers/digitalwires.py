"""Translates the JSON of the agency dpa, which is ninjs under other names."""

from webstudy.studies.feeds.readers.records import Record, raw, records

_IN_NINJS = {
    "urn": "uri",
    "version_created": "versioncreated",
    "content_created": "contentcreated",
    "subhead": "headline_sub",
    "teaser": "description_summary",
    "dpasubject_names": "subjects",
    "keyword_names": "keywords",
    "creditline": "provider",
}


def is_one(item: Record) -> bool:
    return raw(item, "format").startswith("digitalwires")


def as_ninjs(item: Record) -> Record:
    """Returns an item with the names of ninjs, and with the notes that may be passed on."""
    notes = [x for x in records(item, "ednotes") if x.get("is_publishable") is not False]
    return {_IN_NINJS.get(key, key): each for key, each in item.items()} | {
        "format": "ninjs",
        "body_html": raw(item, "article_html") + raw(item, "infobox_html"),
        "ednote": [raw(note, "ednote") for note in notes],
    }
