"""Whether Tune has no trial at all, which it does not tell a searcher."""

import math
import time

SLOW_POLL_SECONDS = 0.9  # with no live trial Tune asks once a second, and otherwise ten times
SLOW_POLLS = 5  # in a row, since a busy driver also delays a few


class IdleWatch:
    """Tells from how often Tune asks for a trial in vain."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Note that something has happened."""
        self._asked_at = math.inf
        self._slow_polls = 0

    def asked_in_vain(self) -> bool:
        """Note that Tune got no trial, and say whether it has none that is pending, running or paused."""
        now = time.monotonic()
        is_slow = now - self._asked_at >= SLOW_POLL_SECONDS
        self._slow_polls = self._slow_polls + 1 if is_slow else 0
        self._asked_at = now
        return self._slow_polls >= SLOW_POLLS
