"""The accuracy of a batch, estimated without its labels. docs/accuracy.md gives the reasoning."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from oodit.core import Array
from oodit.jobs.check.comparisons import Comparison
from oodit.jobs.check.two_sample import Change
from oodit.model.accuracy import FAMILIAR_LEVELS, STRANGE, Answers, KnownAccuracy
from oodit.model.profile.data_profile import Observed
from oodit.sources.labels import FOREIGN, UNLABELLED

#: A 90% interval reaches this many standard errors to either side.
_REACH = 1.645
#: A share of unfamiliar inputs within this many standard errors of 0 is taken for chance.
_NOISE = 2.5
#: The interval allows for this much of the unfamiliar inputs being wrong beyond the estimate.
_UNSURE = 0.4


class Estimate(NamedTuple):
    reference: float
    estimate: float
    low: float
    high: float


@dataclass
class AccuracyTally:
    """Sums over the readable inputs. A chance is that of `KnownAccuracy.chance`."""

    known: KnownAccuracy | None
    #: Of the chances, by the predicted class.
    by_class: Array
    #: How many p-values lie above each of `FAMILIAR_LEVELS`.
    familiar: Array
    count: int = 0
    variance: float = 0.0
    #: Of the chances of the `STRANGE` inputs, and of what their distance takes from the chances.
    strange: float = 0.0
    far: float = 0.0
    #: Of the inputs that came with a label: their number, the right ones, and their chances.
    labelled: int = 0
    right: int = 0
    labelled_chance: float = 0.0
    #: How many of those labels are none of the model's classes.
    foreign: int = 0

    @classmethod
    def empty(cls, known: KnownAccuracy | None, classes: int) -> Self:
        return cls(known, np.zeros(classes), np.zeros(len(FAMILIAR_LEVELS)))

    def add(self, observed: Observed) -> None:
        if not observed.probabilities.size:
            return
        answers, is_labelled = observed.answers(), observed.labels != UNLABELLED
        self.labelled += int(is_labelled.sum())
        self.right += int(answers.are(observed.labels).sum())
        self.foreign += int(np.sum(observed.labels == FOREIGN))
        if self.known is not None:
            self._add_chances(self.known, answers, observed.readable_p_values, is_labelled)

    def _add_chances(
        self, known: KnownAccuracy, answers: Answers, p_values: Array, is_labelled: Array
    ) -> None:
        chances = known.chance(answers)
        self.count += len(chances)
        self.by_class += np.bincount(answers.predicted, chances, len(self.by_class))
        self.familiar += np.sum(p_values[:, None] > FAMILIAR_LEVELS, axis=0)
        self.variance += float(chances @ (1 - chances))
        self.strange += float(chances[p_values <= STRANGE].sum())
        self.far += float(chances @ (1 - known.reach.worth(answers)))
        self.labelled_chance += float(chances[is_labelled].sum())

    def absorb(self, other: "AccuracyTally") -> None:
        for name in vars(self).keys() - {"known"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def estimate(self) -> Estimate | None:
        if (known := self.known) is None or not self.count:
            return None
        confident = self._mean_chance + known.accuracy - known.mean_chance
        unfamiliar = self._unfamiliar_share(known)
        estimate = confident - self._misplaced(known, unfamiliar)
        margin = _REACH * self._error(known, self.variance / self.count)
        low = estimate * (1 - _UNSURE * unfamiliar) - margin
        # At best they keep the known accuracy, or lose only half of what their confidence has.
        lost = unfamiliar * (known.accuracy - confident)
        high = confident + min(lost, lost / 2) + margin
        return Estimate(known.accuracy, *np.clip([estimate, low, high], 0, 1).tolist())

    @property
    def _mean_chance(self) -> float:
        return float(self.by_class.sum() / self.count)

    def _error(self, known: KnownAccuracy, variance: float) -> float:
        """By chance, in this batch and in the held-out inputs. Those may have shown no error at
        all, so one more is allowed for. Each step of the curve was fitted to them, which hides
        twice its variance, as in Mallows' Cp."""
        steps = np.unique(known.right)
        variance += (1 + 2 * steps @ (1 - steps)) / known.count
        return math.sqrt(variance * (1 / self.count + 1 / known.count))

    def _surprise(self, known: KnownAccuracy) -> float:
        """By how many standard errors too few inputs are familiar."""
        before, now = known.familiar_shares.clip(1e-9, 1 - 1e-9), self.familiar / self.count
        sizes = 1 / self.count + 1 / known.independent_count
        return float(np.max((before - now) / np.sqrt(before * (1 - before) * sizes)))

    def _unfamiliar_share(self, known: KnownAccuracy) -> float:
        """What is left once as much as can be is drawn like the known inputs (Garg et al. 2021)."""
        if (surprise := self._surprise(known)) <= _NOISE:
            return 0.0
        before, now = known.familiar_shares.clip(1e-9), self.familiar / self.count
        errors = np.sqrt(now * (1 - now) / self.count + now**2 * (1 / before - 1) / known.count)
        share = max(1 - np.min((now + errors) / before), 0)
        return float(share * (1 - (_NOISE / surprise) ** 4))

    def _misplaced(self, known: KnownAccuracy, unfamiliar: float) -> float:
        """The confidence that unfamiliar inputs do not deserve. Several signs may show the same
        inputs, so the largest counts."""
        # No class has more right predictions than inputs, and unfamiliar ones pile up in a few.
        claimed = self.by_class / self.count
        shares = np.ones(len(claimed))  # a class that was added since has no known share
        shares[: len(known.class_shares)] = known.class_shares
        errors = np.sqrt(claimed * (1 - claimed) / self.count + shares * (1 - shares) / known.count)
        piled = np.maximum(claimed - shares - errors, 0).sum()
        # New conditions would move every input. Strange ones beside familiar ones are new things.
        foreign = (self.strange / self.count - known.strange_chance) * (1 - unfamiliar)
        far = self.far / self.count - known.far_chance
        # Nothing shows that the model does better on unfamiliar inputs than on known ones.
        gained = (self._mean_chance - known.mean_chance) * unfamiliar
        return float(min(max(piled, foreign, far, gained, 0), unfamiliar))

    def to_dict(self) -> dict[str, float | None] | None:
        estimate = self.estimate()
        if estimate is None and not self.labelled:
            return None
        found = dict.fromkeys(Estimate._fields) if estimate is None else estimate._asdict()
        labelled = {"actual": self.right / (self.labelled or 1), "n_labelled": self.labelled}
        return found | labelled if self.labelled else found

    def drop(self, limit: float) -> Comparison | None:
        """If it is over that many points. A label, where there is one, replaces the estimate."""
        if (known := self.known) is None or (estimate := self.estimate()) is None:
            return None
        accuracy = self.right / self.count
        if self.labelled < self.count and estimate.estimate:
            accuracy += estimate.estimate * (1 - self.labelled_chance / (self.by_class.sum() or 1))
        if 100 * (drop := known.accuracy - accuracy) <= limit + 1e-9:
            return None
        variance = known.accuracy * (1 - known.accuracy)
        if not self.labelled:  # an estimate varies only as its chances do
            variance = max(variance - known.variance, 0)
        error = self._error(known, variance)
        p_value = ndtr(-drop / error)
        if not self.labelled:  # what was taken off for unfamiliar inputs may itself be chance
            by_chance = len(FAMILIAR_LEVELS) * ndtr(-self._surprise(known))
            by_confidence = ndtr((self._mean_chance - known.mean_chance) / error)
            p_value = 2 * min(by_confidence, max(p_value, by_chance))
        how = "" if self.labelled == self.count else "an estimated "
        words = (
            f"{how}{accuracy:.1%}, down {100 * drop:.1f} points (known: {known.accuracy:.1%}; "
            f"the limit: {limit:g})"
        )
        # The tests of faults keep the other half of the significance.
        return Comparison("accuracy", "accuracy", Change(math.pi, 2 * float(p_value)), words)
