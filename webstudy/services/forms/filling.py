"""Fills a form in with the user's values, and presses one of its submit buttons."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from numbers import Number

from webstudy.services.forms.controls import BOXES, SUBMIT_BUTTONS, Control

_MAX_LISTED = 50


def fill_in(controls: list[Control], values: Mapping[str, object]) -> Control | None:
    """Sets the controls' values, and returns the button that it has pressed, if any.

    That is the one which the values name, or else the first, as with the Enter key.
    """
    by_name: defaultdict[str, list[Control]] = defaultdict(list)
    for control in controls:
        if control.name and control.is_sendable:
            by_name[control.name].append(control)
    named = []
    for name, value in values.items():
        if name not in by_name:
            is_disabled = any(each.name == name and each.is_disabled for each in controls)
            problem = f"field {name!r} is disabled" if is_disabled else f"has no field {name!r}"
            owner = "the form's" if is_disabled else "the form"
            raise ValueError(f"submit(): {owner} {problem}. Its fields: {_listed(by_name)}")
        if button := _named_button(by_name[name], value):
            named.append(button)
        else:
            _fill_field(name, by_name[name], value)
    if len(named) > 1:
        names = _listed(button.name for button in named)
        raise ValueError(f"submit(): only one button can be pressed, not {names}")
    buttons = [each for each in controls if each.kind in SUBMIT_BUTTONS]
    pressed = next(iter(named or buttons), None)
    if pressed is None or pressed.is_disabled or values.get(pressed.name) is False:
        return None
    pressed.values = pressed.choices
    return pressed


def _named_button(controls: list[Control], value: object) -> Control | None:
    """Returns the button among the controls of one name that the value stands for, if any."""
    buttons = [each for each in controls if each.kind in SUBMIT_BUTTONS]
    if not buttons or value is False:
        return None
    has_fields = len(buttons) < len(controls)
    if value is True:
        return None if has_fields else buttons[0]
    texts = _texts(buttons[0].name, value)
    button = next((each for each in buttons if each.choices == texts), None)
    if button is None and not has_fields:
        raise _no_such_choice(buttons, value)
    return button


def _fill_field(name: str, controls: list[Control], value: object) -> None:
    fields = [each for each in controls if each.kind not in SUBMIT_BUTTONS]
    # A hidden field with the name of a visible one holds the default, as for an unchecked box.
    fields = [each for each in fields if each.kind != "hidden"] or fields
    if any(each.kind == "file" for each in fields):
        raise ValueError(f"submit(): {name!r} is a file input, and files cannot be uploaded")
    if isinstance(value, bool):
        _tick(name, fields, value)
    else:
        _enter(name, fields, _texts(name, value))


def _tick(name: str, fields: list[Control], is_checked: bool) -> None:
    if any(each.kind not in BOXES for each in fields):
        raise TypeError(f"submit(): {name!r} is no checkbox, so it takes text, not {is_checked}")
    if is_checked and len(fields) > 1:
        raise _no_such_choice(fields, is_checked)
    for box in fields:
        box.values = box.choices if is_checked else []


def _enter(name: str, fields: list[Control], texts: list[str]) -> None:
    """Gives each text to a control that offers it as a choice, or else to the next text field."""
    choosers = [each for each in fields if each.kind in (*BOXES, "select")]
    left = list(texts)
    has_radio = False
    for control in choosers:
        choices = control.choices
        if control.kind == "select" and "multiple" not in control.element.attrs:
            chosen = [text for text in left if text in choices][:1]
            control.values = chosen or control.values
        else:
            is_taken = has_radio and control.kind == "radio"
            chosen = [] if is_taken else [x for x in dict.fromkeys(choices) if x in left]
            control.values = chosen
            has_radio |= control.kind == "radio" and bool(chosen)
        for text in chosen:
            left.remove(text)
    for control in fields:
        if left and control not in choosers:
            control.values = [left.pop(0)]
    offered = {choice for control in choosers for choice in control.choices}
    if left and choosers and left[0] not in offered:
        raise _no_such_choice(choosers, left[0])
    if left:
        raise ValueError(f"submit(): {name!r} cannot take {len(texts)} values at once")


def _texts(name: str, value: object) -> list[str]:
    items = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    for item in items:
        if isinstance(item, bool) or not isinstance(item, str | Number):
            raise TypeError(
                f"submit(): {name!r} takes text, a number or a list of those, not {item!r}"
            )
    return [str(item) for item in items]


def _no_such_choice(controls: list[Control], value: object) -> ValueError:
    choices = _listed(choice for control in controls for choice in control.choices)
    name = controls[0].name
    return ValueError(f"submit(): {name!r} has no choice {value!r}. Its choices: {choices}")


def _listed(texts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    more = len(distinct) - _MAX_LISTED
    shown = ", ".join(map(repr, distinct[:_MAX_LISTED])) or "none"
    return f"{shown} and {more} more" if more > 0 else shown
