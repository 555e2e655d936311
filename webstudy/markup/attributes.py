"""The mapping behind `piece.attrib`."""

from collections.abc import Iterator, MutableMapping

from turbohtml import Element

from webstudy.markup.editing import check_attribute_name
from webstudy.markup.tree import Tree


class Attributes(MutableMapping[str, str]):
    """An element's attributes as strings. Reads and writes go straight to the page."""

    def __init__(self, tree: Tree, element: Element | None) -> None:
        self._tree = tree
        self._element = element

    def __getitem__(self, name: str) -> str:
        # Through `attrs` a class would come as a list.
        value = self._element.attr(name) if self._element else None
        if value is None:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: str) -> None:
        if self._element is None:
            raise TypeError("an unnamed piece has no attributes: wrap() it in an element")
        check_attribute_name(name, self._tree.is_xml)
        if not isinstance(value, str):
            raise TypeError(f"an attribute's value is a string, not {value!r}")
        self._element.attrs[name] = str(value)
        self._tree.attributes_changed()

    def __delitem__(self, name: str) -> None:
        if self._element is None:
            raise KeyError(name)
        del self._element.attrs[name]
        self._tree.attributes_changed()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._element.attrs) if self._element else ())

    def __len__(self) -> int:
        return len(self._element.attrs) if self._element else 0

    def __repr__(self) -> str:
        return repr(dict(self))
