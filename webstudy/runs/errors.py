"""The two ways in which a run ends early with a one-line message."""


class BadInput(ValueError):
    """An argument or input that cannot be used. Exit status 2."""


class CannotContinue(Exception):
    """A fault on our side, such as a full disk or a lost network. Exit status 3."""
