"""Checks of a stream, one window after another."""

from typing import Any

from oodit.monitoring.check import Check
from oodit.pipeline.profile.data_profile import Observed


class WindowedCheck:
    """Window k is checked at significance / (k (k + 1)). Those add up to the significance, so that
    bounds the chance that a clean stream ever fails, however long it runs."""

    def __init__(self, check: Check, size: int) -> None:
        self.check, self.size = check, size
        self.windows = 0
        self.waiting = 0
        #: Of the last whole window.
        self.verdict: dict[str, Any] | None = None
        self._pieces: list[Observed] = []

    def add(self, observed: Observed) -> bool:
        """Whether that ended a window."""
        self._pieces.append(observed)
        self.waiting += len(observed.p_values)
        if self.waiting < self.size:
            return False
        tally = self.check.new_tally()
        tally.add(Observed.join(self._pieces))
        self._pieces, self.waiting = [], 0
        self.windows += 1
        significance = self.check.significance / (self.windows * (self.windows + 1))
        self.verdict = self.check.verdict(tally, significance)
        return True
