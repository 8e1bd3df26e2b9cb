"""All that a check keeps of some inputs. Its size does not grow with them, and pieces merge."""

from typing import NamedTuple, Self

from oodit.jobs.check.accuracy import AccuracyTally
from oodit.jobs.check.comparisons import levels_for
from oodit.model.model import Model
from oodit.model.profile.data_profile import Observed, Tally


class Counts(NamedTuple):
    """Each field is an accumulator, with the methods `add` and `absorb`."""

    tally: Tally
    accuracy: AccuracyTally

    @classmethod
    def empty(cls, model: Model, alpha: float) -> Self:
        accuracy = AccuracyTally.empty(model.accuracy, len(model.classes.names))
        return cls(model.new_tally(levels_for(alpha)), accuracy)

    def add(self, observed: Observed) -> None:
        for each in self:
            each.add(observed)

    def absorb(self, other: "Counts") -> None:
        """As if it had seen those inputs too."""
        for name in self._fields:
            getattr(self, name).absorb(getattr(other, name))
