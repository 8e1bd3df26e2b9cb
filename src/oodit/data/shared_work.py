"""Work that several parts ask for, and that is done once."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Result = TypeVar("Result")


class SharedWork:
    def shared(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Such as a neighbour search for all the scorers of an encoding, or one pass through a
        network for all the representations of a batch."""
        done = vars(self).setdefault("_shared", {})
        if key not in done:
            done[key] = compute()
        result: Result = done[key]
        return result
