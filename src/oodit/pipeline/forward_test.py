"""What the fit measured by scoring its later rows with what it had learnt from earlier ones."""

from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.pipeline.calibration import Calibration, is_flagged
from oodit.state import Stateful

_STRETCHES = 4


@dataclass(eq=False)
class ForwardTest(Stateful):
    """A model has one only where its rate cannot be promised: in a series, and where rows drift."""

    #: In the order of time.
    p_values: Array
    #: The least that one could be. A smaller alpha is measured there.
    smallest: float
    #: The columns that drift, in a table that was fitted as if its rows were independent.
    columns: list[str]

    @classmethod
    def of_blocks(cls, blocks: list[Array]) -> "ForwardTest":
        """Each block of scores is judged by the others, as new rows will be by all of them."""
        if len(blocks) < 2:
            blocks = [each for each in np.array_split(blocks[0], 2) if len(each)]
        p_values, smallest = [], 0.0
        for place, block in enumerate(blocks):
            others = np.concatenate(blocks[:place] + blocks[place + 1 :] or blocks)
            p_values.append(Calibration.fit(others, "forward").p_values(block))
            smallest = max(smallest, 1 / (len(others) + 1))
        return cls(np.concatenate(p_values), smallest, [])

    def _flags(self, alpha: float) -> Array:
        return is_flagged(self.p_values, max(alpha, self.smallest))

    def rate(self, alpha: float) -> float:
        return float(self._flags(alpha).mean())

    def range(self, alpha: float) -> tuple[float, float]:
        """The lowest and the highest rate in a quarter of the rows."""
        stretches = np.array_split(self._flags(alpha), _STRETCHES)
        rates = [float(flags.mean()) for flags in stretches if len(flags)]
        return min(rates), max(rates)
