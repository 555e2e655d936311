"""When an engine may next be asked, by its description and by what it has answered."""

from webstudy.studies.search.replies import Reading

TRIES = 6
"""How often in a row an engine may throttle us before we stop waiting for it."""

_REST = 60
_SLOWER = 1.5
_SLOWEST = 10


class Pace:
    """Keeps one engine's rate limit from query to query. Times are on the event loop's clock."""

    def __init__(self, usual: float, shortest: float) -> None:
        """The engine's headers may shorten the `usual` interval, but not below `shortest`."""
        self._usual = usual
        self._shortest = min(usual, shortest)
        self._announced = 0.0
        self._has_answered = False
        self.next_turn = 0.0
        """When the interval allows the next request."""
        self.held_until = 0.0
        """Until when the engine wants no request."""
        self.refusals = 0
        """How often in a row it has throttled us."""

    def note(self, reading: Reading, now: float) -> None:
        """Takes in how a request has ended."""
        self._announced = reading.interval or self._announced
        self.refusals = self.refusals + 1 if reading.is_throttled else 0
        hold = reading.hold
        if reading.is_throttled:
            self._slow_down(is_blind=not hold)
            guess = 2.0 ** (self.refusals - 1) if self.refusals < TRIES else _REST
            if not hold:
                hold = min(2 * guess, _REST)
            elif self.refusals > 1:  # the time that it named before was too short
                hold = max(hold, guess)
        else:
            self._has_answered = True
        interval = max(self._announced, self._shortest) if self._announced else self._usual
        self.next_turn = now + interval
        self.held_until = now + hold

    def _slow_down(self, is_blind: bool) -> None:
        """Lengthens the interval for good, so that not every query of a list is refused once."""
        was_hurried = 0 < self._announced < self._usual and self._shortest < self._usual
        if is_blind and not was_hurried and self._has_answered and self.refusals == 1:
            self._usual = max(self._usual, min(_SLOWEST, max(_SLOWER * self._usual, 0.5)))
        self._shortest = self._usual
