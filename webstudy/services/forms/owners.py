"""Finds the controls of a form, which need not lie inside it."""

from typing import TypeAlias

from turbohtml import Document, DocumentFragment, Element, Namespace, TokenType, tokenize

_CONTROLS = ("button", "input", "select", "textarea")

_Position: TypeAlias = tuple[int, int] | None


def controls_of(form: Element, document: Document, source: str) -> list[Element]:
    """Returns the controls that the form owns, in the page's order. `source` is the page's HTML."""
    written_in = _forms_in_source(document, source)
    form_id = form.attr("id")
    is_named = bool(form_id) and _first_with_id(document, form_id or "") == form

    def is_owned(control: Element) -> bool:
        if "form" in control.attrs:
            return is_named and control.attr("form") == form_id
        return written_in.get(control.position, control.closest("form")) == form

    return [control for control in live_elements(document, *_CONTROLS) if is_owned(control)]


def live_elements(document: Document, *selectors: str) -> list[Element]:
    """Selects HTML elements, without those that a `<template>` only holds in store."""
    return [
        element
        for element in document.select(",".join(selectors))
        if element.namespace is Namespace.HTML
        and not any(isinstance(ancestor, DocumentFragment) for ancestor in element.ancestors)
    ]


def _first_with_id(document: Document, identifier: str) -> Element | None:
    named = (x for x in live_elements(document, "[id]") if x.attr("id") == identifier)
    return next(named, None)


def _forms_in_source(document: Document, source: str) -> dict[_Position, Element]:
    """Returns the form between whose tags a control is written, by the control's position.

    A browser gives the control to that form even where the tree has it outside, as it has after
    `<table><form><tr>`. The tree keeps no trace of that.
    """
    forms = {form.position: form for form in live_elements(document, "form")}
    found: dict[_Position, Element] = {}
    open_form = None
    templates = 0
    for token in tokenize(source, capture_attributes=False):
        is_start = token.type is TokenType.START_TAG
        if token.tag == "template":
            templates = max(0, templates + (1 if is_start else -1))
        elif token.tag == "form" and not templates:
            # A start tag within another form has made no element.
            open_form = forms.get((token.line, token.col), open_form) if is_start else None
        elif token.tag in _CONTROLS and is_start and open_form is not None:
            found[token.line, token.col] = open_form
    return found
