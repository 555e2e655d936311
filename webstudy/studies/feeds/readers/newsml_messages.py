"""The items of a NewsML-G2 file, and which of them belong together."""

import re

from webstudy.studies.feeds.readers import elements
from webstudy.studies.feeds.readers.attached import MEDIA_KINDS
from webstudy.studies.feeds.readers.elements import Node, select, value
from webstudy.studies.feeds.readers.findings import Findings
from webstudy.studies.feeds.readers.newsml_items import KINDS_BY_TAG, Item
from webstudy.studies.feeds.story import Unreadable

_ITEMS = " | ".join(f"descendant-or-self::{tag}" for tag in KINDS_BY_TAG)
_ITEMS += " | self::contentset | descendant::itemref[.//inlinexml or .//inlinedata]"


class Message:
    """Knows what goes with each text of a file, by its links and by the packages."""

    def __init__(self, xml: str, found: Findings) -> None:
        self.items = list(map(Item, _elements_of_items(xml, found)))
        self._by_guid = {item.guid: item for item in self.items if item.guid}
        texts = [item for item in self.items if item.kind == "text"]
        self.packages: dict[Item, list[Item]] = {text: [] for text in texts}
        self.media: dict[Item, list[Item]] = {}
        for text in texts:
            linked = map(self._target, select(text.element, "itemmeta/link"))
            self.media[text] = [item for item in linked if item.kind in MEDIA_KINDS]
        for item in self.items:
            if item.kind == "package":
                self._unpack(item)
        self.attached = {each for media in self.media.values() for each in media}

    def absent_from(self, package: Item) -> int:
        """Counts a package's items that the file lacks. A picture needs only its address."""
        references = select(package.element, ".//itemref")
        absent = (Item(x) for x in references if _guid_at(x) not in self._by_guid)
        return sum(item.kind not in MEDIA_KINDS for item in absent)

    def _target(self, reference: Node) -> Item:
        """Returns the item that a reference names, or else what the reference says of it."""
        return self._by_guid.get(_guid_at(reference)) or Item(reference)

    def _unpack(self, package: Item) -> None:
        """Gives each picture to the first text of the smallest group around it that has one."""
        groups = sorted(_groups_of(package), key=len)
        targets = {x: self._target(x) for x in select(package.element, ".//itemref")}
        for reference, item in targets.items():
            if item in self.packages:
                self.packages[item].append(package)
            elif item.kind in MEDIA_KINDS:
                around = (targets[x] for group in groups if reference in group for x in group)
                text = next((each for each in around if each in self.media), None)
                if text:
                    self.media[text].append(item)


def _guid_at(reference: Node) -> str:
    return value(reference, "@residref", "@guidref", "@href")


def _groups_of(package: Item) -> list[dict[Node, None]]:
    """Returns the references in each group, with those of its subgroups, and then all of them."""
    groups = select(package.element, ".//group")
    by_id = {group.get("id"): group for group in groups}

    def references(group: Node, seen: set[Node]) -> dict[Node, None]:
        seen.add(group)
        own = dict.fromkeys(select(group, ".//itemref"))
        for inner in (by_id.get(x.get("idref")) for x in select(group, "groupref")):
            if inner is not None and inner not in seen:
                own |= references(inner, seen)
        return own

    return [references(group, set()) for group in (*groups, package.element)]


def _elements_of_items(xml: str, found: Findings) -> list[Node]:
    try:
        items = select(elements.parsed(xml), _ITEMS)
    except Unreadable as error:
        return _salvaged_items(xml, error, found)
    if not items:
        raise Unreadable("it is a NewsML-G2 message without items")
    return items


def _salvaged_items(xml: str, error: Unreadable, found: Findings) -> list[Node]:
    """Parses each item of a damaged message alone."""
    spans = list(elements.item_spans(xml, "|".join(KINDS_BY_TAG)))
    if not re.search(r"<(?:[\w.-]+:)?newsMessage\b", xml[: spans[0][0] if spans else 0]):
        raise error
    items = []
    context = elements.context_of(xml)
    known = len(found.problems)
    for number, (start, end) in enumerate(spans, 1):
        with found.item(f"item {number}"):
            items += select(elements.parsed(f"{context}{xml[start:end]}</context>"), _ITEMS)
    if len(found.problems) == known:
        found.problem(f"items may be missing, as {error}")
    return items
