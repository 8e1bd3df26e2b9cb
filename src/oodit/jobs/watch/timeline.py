"""A whole stream in a bounded number of stretches, for the page."""

from dataclasses import dataclass, field
from typing import Any

from oodit.calibration.adaptive import BLOCK

_MOST_STRETCHES = 160


@dataclass
class Timeline:
    #: The inputs in a stretch. It doubles whenever the stretches become too many.
    size: int = BLOCK
    #: For each: its inputs, its flags, the fit's own flags, its opened alerts and its rebasings.
    counts: list[list[int]] = field(default_factory=list)
    #: A time or an id.
    first: Any = None
    last: Any = None

    def add(self, position: int, counts: list[int]) -> None:
        if position >= self.size * _MOST_STRETCHES:
            pairs = zip(self.counts[::2], self.counts[1::2], strict=True)
            self.size, self.counts = 2 * self.size, [_sum(*pair) for pair in pairs]
        if position // self.size == len(self.counts):
            self.counts.append([0] * len(counts))
        self.counts[-1] = _sum(self.counts[-1], counts)


def _sum(first: list[int], second: list[int]) -> list[int]:
    return [a + b for a, b in zip(first, second, strict=True)]
