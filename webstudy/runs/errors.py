"""The errors that a run reports with a one-line message."""


class BadInput(ValueError):
    """An argument or input cannot be used. The command ends with exit status 2."""


class CannotContinue(Exception):
    """There is a fault on our side, such as a full disk or a lost network. The status is 3."""


class Unreachable(Exception):
    """A remote file could not be read to its end this time. A resume tries again."""
