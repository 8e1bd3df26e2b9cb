"""What must be remembered between two calls. A model never changes, so all of that is here."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from oodit.core.past import Endings


@dataclass
class Episode:
    number: int
    series: str
    start: float
    end: float
    flagged: int = 0
    #: Of its strangest row.
    score: float = -np.inf
    column: str = ""
    reason: str = ""


@dataclass
class StreamState:
    """Its size is bounded, however many inputs have gone by."""

    #: How many have.
    count: int = 0
    #: Of each series that the stream has met, the stalest first.
    endings: Endings = field(default_factory=dict)
    n_episodes: int = 0
    #: The last episode of each series, which a flag may still join.
    episodes: dict[str, Episode] = field(default_factory=dict)

    def copy(self) -> "StreamState":
        """To work on, so that a refusal changes nothing."""
        return replace(self, endings=dict(self.endings), episodes=dict(self.episodes))

    def untracked(self, columns: int) -> "StreamState":
        """For another model, which must work out for itself what it tracks."""
        return replace(
            self, endings={n: rows[:, : columns + 2] for n, rows in self.endings.items()}
        )

    def follow(self, endings: Endings) -> None:
        for name, rows in endings.items():
            self.endings.pop(name, None)
            self.endings[name] = rows

    def forget(self, series: Iterable[str]) -> None:
        for name in series:
            del self.endings[name]
            self.episodes.pop(name, None)
