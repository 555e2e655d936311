"""What one item of NewsML-G2 says about itself."""

import re

from webstudy.studies.feeds.readers.attached import Media, Rendition
from webstudy.studies.feeds.readers.contents import Text
from webstudy.studies.feeds.readers.elements import Node, select, text_of, value, values, width_of
from webstudy.studies.feeds.readers.findings import Findings, distinct, joined, serial_of
from webstudy.studies.feeds.story import language_of

KINDS_BY_TAG = {
    "newsitem": "",
    "packageitem": "package",
    "planningitem": "planning",
    "conceptitem": "concept",
    "knowledgeitem": "knowledge",
    "catalogitem": "catalog",
}

_PICTURES = "contentset/remotecontent[starts-with(@contenttype, 'image')]"


class Item:
    """An item, or a link to one, which may repeat the item's properties as its children."""

    def __init__(self, element: Node) -> None:
        self.element = element
        self.guid = value(element, "@guid", "@residref")
        self.language = language_of(value(element, _meta("language/@tag"), "@xml:lang"))
        self.status = _code(element, _meta("pubstatus")) or self.first("pubstatus")
        self.kind = self._kind()
        """This is `text`, `picture`, `package` or the like. It may be empty for a link."""

    def _kind(self) -> str:
        element = self.element
        kind = KINDS_BY_TAG.get(element.tag) or _code(element, _meta("itemclass")).lower()
        if kind in ("composite", "") and self.inline_contents():
            return "text"
        is_a_picture = element.get("contenttype", "").startswith("image/")
        if not kind and (is_a_picture or select(element, _PICTURES)):
            return "picture"
        return kind or ("" if element.tag in ("link", "itemref") else "text")

    def first(self, *names: str) -> str:
        """Returns the text of the first of these properties that has any."""
        return value(self.element, *map(_meta, names))

    def inline_contents(self) -> list[Node]:
        inline = "self::inlinexml or self::inlinedata"
        return select(self.element, f"(. | contentset)/*[{inline}][* or normalize-space()]")

    def texts(self, name: str) -> list[Text]:
        """Returns the headlines or the descriptions, those of the highest rank first."""
        elements = self._in_its_language(self.element, _meta(name))
        elements.sort(key=lambda element: serial_of(element.get("rank", "")))
        return [Text(role_of(element), "", text_of(element)) for element in elements]

    def _in_its_language(self, parent: Node, path: str) -> list[Node]:
        """Finds elements with text, and leaves out translations if there is an original."""
        elements = [element for element in select(parent, path) if text_of(element)]
        own = (self.language.partition("-")[0].lower(), "")
        native = [x for x in elements if value(x, "@xml:lang").partition("-")[0].lower() in own]
        return native or elements

    def byline(self) -> str:
        return joined(values(self.element, _meta("by")), ", ")

    def creators(self) -> str:
        """Returns the names of the authors, leaving out a name that is only a login."""
        parties = select(self.element, _meta("*[self::creator or self::contributor]"))
        logins = {_code(party, "self::*[@qcode]") for party in parties}
        logins.update(values(self.element, _meta("creator/@literal[not(contains(., ' '))]")))
        names = (value(party, "name") for party in parties if party.tag == "creator")
        return joined((name for name in names if name not in logins), ", ")

    def supplier(self) -> str:
        name = self.first("provider/name", "provider/@literal")
        return name or _code(self.element, _meta("provider[@qcode]")) or self.holder()

    def holder(self) -> str:
        holder = "rightsinfo/copyrightholder"
        return value(self.element, f"{holder}/name", f"{holder}/@literal")

    def copyright(self) -> str:
        notices = self._in_its_language(self.element, "rightsinfo/copyrightnotice")
        return joined(map(text_of, notices))

    def usage_terms(self) -> str:
        terms = self._in_its_language(self.element, "rightsinfo/usageterms")
        links = values(self.element, "rightsinfo/*[self::usageterms or self::link]/@href")
        return joined(map(text_of, terms)) or joined(links)

    def notes(self) -> str:
        """Returns the editor's notes, but none that the agency forbids to pass on."""
        public = _meta("ednote[not(@pubconstraint or @pubconstrainturi)]")
        notes = self._in_its_language(self.element, public)
        # A notepad repeats the other notes as a page.
        return joined(text_of(note) for note in notes if role_of(note) != "notepad")

    def categories(self) -> tuple[str, ...]:
        concepts = select(self.element, _meta("*[self::subject or self::memberof]"))
        return distinct([*map(self._name, concepts), *values(self.element, _meta("keyword"))])

    def _name(self, concept: Node) -> str:
        names = self._in_its_language(concept, "name")
        if names:
            return text_of(names[0])
        return "" if concept.get("qcode") else value(concept, "@literal")

    def embargo(self, found: Findings) -> str:
        release = self.first("embargoed")
        # The standard lets the element be empty, and only its absence means that there is none.
        if not release and select(self.element, _meta("embargoed")):
            return found.hold("it is embargoed with no time of release")
        return found.release(self.status, "embargo", release)

    def own_picture(self) -> list[Media]:
        """Returns the picture that a text item has among its own contents, if it has one."""
        renditions = list(map(_rendition, select(self.element, _PICTURES)))
        return [Media("picture", "", renditions)] if renditions else []

    def as_media(self) -> Media:
        captions = sorted(self.texts("description"), key=lambda text: text.role != "caption")
        author = self.byline() or self.creators()
        agency = self.first("creditline") or self.holder()
        remote = select(self.element, "(. | contentset)/remotecontent") or [self.element]
        return Media(
            kind=self.kind,
            name=self.guid or self.element.get("href", ""),
            renditions=list(map(_rendition, remote)),
            caption=captions[0].line if captions else self.first("headline", "title"),
            credit=agency if author in agency else joined([author, agency], "/"),
            usage_terms=self.usage_terms(),
            status=self.status,
            embargo=self.embargo(Findings()),
            expires=self.first("expires"),
        )


def role_of(element: Node) -> str:
    return _last_part(value(element, "@role", "@roleuri", "@rendition")).lower()


def _rendition(remote: Node) -> Rendition:
    name = value(remote, "@rendition", "@renditionuri")
    return Rendition(remote.get("href", ""), remote.get("contenttype", ""), name, width_of(remote))


def _meta(name: str) -> str:
    return f"(. | itemmeta | contentmeta)/{name}"


def _code(element: Node, path: str) -> str:
    """Returns the code by which an element names a concept, such as `text` for `ninat:text`."""
    return _last_part(value(element, f"{path}/@qcode", f"{path}/@uri", f"{path}/@literal"))


def _last_part(name: str) -> str:
    return re.split("[:/#]", name.rstrip("/"))[-1]
