"""How often the prediction is right, as held-out labelled inputs showed it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from oodit.core import Array, Calibrator, Stateful

#: The log-odds of an input that got no prediction.
NO_ANSWER = -np.inf
#: Inputs are counted above each of these p-values, to tell how many are still familiar.
FAMILIAR_LEVELS = np.array([0.75, 0.5, 0.25, 0.1, 0.03])
#: The strangest tenth of the known inputs lie under this p-value.
STRANGE = 0.1
#: The model's own confidence counts as this many inputs. That also keeps its order.
_PRIOR_INPUTS = 10
#: No held-out input is of an unknown class, so they cannot show what that does. An input's chance
#: of being one is taken to be this at each of these p-values.
_DOUBT = ([0.01, 0.05], [0.15, 0.0])
_MOST_STUDIED, _TELLING, _EDGE = 1000, 0.9, 0.99


class Answers(NamedTuple):
    """What was predicted for some readable inputs, and how strange they are."""

    predicted: Array
    #: Of the predicted class against all the others.
    log_odds: Array
    scores: Array
    #: (inputs, variables)
    cells: Array

    @classmethod
    def of(cls, probabilities: Array, scores: Array, cells: Array) -> Self:
        predicted, rest = probabilities.argmax(axis=1), probabilities.astype(np.float64)
        places = np.arange(len(rest)), predicted
        top, rest[places] = rest[places], 0
        # 1 - top would round to 0 long before the sum of the others does.
        odds = np.log(top.clip(1e-30)) - np.log(rest.sum(axis=1).clip(1e-30))
        return cls(predicted, np.where(top > 0, odds, NO_ANSWER), scores, cells)

    def are(self, classes: Array) -> Array:
        return np.asarray((self.predicted == classes) & (self.log_odds > NO_ANSWER))


@dataclass(eq=False)
class Reach(Stateful):
    """How far an input lies in the columns on which the prediction depends. A column that the
    model ignores may move without harm, though every input is then flagged."""

    centre: Array
    #: Each column's weight over its spread. Empty without columns: the score then serves.
    factors: Array
    #: The distance of a usual known input, and that of the farthest but a few.
    usual: float = 0.0
    edge: float = 0.0

    @classmethod
    def fit(cls, answers: Answers, is_quantity: Array, seed: int) -> Self:
        reach = cls(np.zeros(0), np.zeros(0))
        if answers.cells.shape[1]:
            cells = np.ma.masked_invalid(answers.cells.astype(np.float64))
            centre, spread = cells.mean(axis=0).filled(0), cells.std(axis=0).filled(0)
            scale = np.divide(1, spread, np.zeros_like(spread), where=spread > 0)
            standard = ((cells - centre) * scale).filled(0)
            weights = _importances(standard, answers.predicted, seed)
            reach = cls(centre, np.sqrt(weights) * scale * is_quantity)
        reach.usual, reach.edge = np.quantile(reach._distances(answers), [0.5, _EDGE]).tolist()
        return reach

    def _distances(self, answers: Answers) -> Array:
        if not len(self.factors):
            return answers.scores
        used = np.flatnonzero(self.factors)
        offsets = (answers.cells[:, used] - self.centre[used]) * self.factors[used]
        return np.asarray(np.linalg.norm(np.nan_to_num(offsets, posinf=0, neginf=0), axis=1))

    def worth(self, answers: Answers) -> Array:
        """Of each input's confidence: 1 up to the edge, and a half at twice as far."""
        room = max(self.edge - self.usual, 1e-12)
        return np.asarray(room / np.maximum(self._distances(answers) - self.usual, room))


def _importances(cells: Array, predicted: Array, seed: int) -> Array:
    """By a small forest that imitates the prediction. The least important columns get 0."""
    from sklearn.ensemble import ExtraTreesClassifier

    step = -(-len(cells) // _MOST_STUDIED)
    tried = min(cells.shape[1], 32)
    forest = ExtraTreesClassifier(16, min_samples_leaf=3, max_features=tried)
    forest.set_params(random_state=seed % 2**32)
    # Many rare classes would look to it like a measurement.
    classes = np.unique(predicted[::step], return_inverse=True)[1] % max(len(cells) // step // 4, 2)
    shares: Array = forest.fit(cells[::step], classes).feature_importances_
    order = np.argsort(-shares, kind="stable")
    shares[order[1 + np.searchsorted(np.cumsum(shares[order]), _TELLING) :]] = 0
    return shares


@dataclass(eq=False)
class KnownAccuracy(Stateful):
    #: How many held-out labelled inputs there were, and the share that was predicted rightly.
    count: int
    accuracy: float
    #: The share that was right at each of these log-odds. Both rise.
    knots: Array
    right: Array
    reach: Reach
    #: The share of those inputs with each label, and with a p-value above each `FAMILIAR_LEVELS`.
    class_shares: Array
    familiar_shares: Array
    #: As how many independent inputs their p-values count.
    independent_count: float
    #: Means over them: of `chance`, of its variance, of it for the `STRANGE` inputs alone, and of
    #: what `reach` takes from it.
    mean_chance: float = 0.0
    variance: float = 0.0
    strange_chance: float = 0.0
    far_chance: float = 0.0

    @classmethod
    def fit(
        cls, answers: Answers, labels: Array, calibrator: Calibrator, is_quantity: Array, seed: int
    ) -> Self:
        """A label of -1 is a class that the model lacks."""
        is_right, count = answers.are(labels), len(labels)
        p_values = calibrator.p_values(answers.scores)
        known = cls(
            count,
            float(is_right.mean()),
            *_calibration_curve(answers.log_odds, is_right),
            Reach.fit(answers, is_quantity, seed),
            np.bincount(labels[labels >= 0]) / count,
            np.mean(p_values[:, None] > FAMILIAR_LEVELS, axis=0),
            count * calibrator.effective_size / len(calibrator),
        )
        chances = known.chance(answers)
        known.mean_chance = float(chances.mean())
        known.variance = float(np.mean(chances * (1 - chances)))
        known.strange_chance = float(np.mean(chances * (p_values <= STRANGE)))
        known.far_chance = float(np.mean(chances * (1 - known.reach.worth(answers))))
        return known

    def after_load(self) -> None:
        if self.knots.shape != self.right.shape or not len(self.knots) or self.count < 1:
            raise ValueError("the curve of accuracy is broken")

    def chance(self, answers: Answers) -> Array:
        """That each prediction is right, if its input is like the known ones."""
        odds, own = answers.log_odds, _PRIOR_INPUTS / (_PRIOR_INPUTS + self.count)
        found = (1 - own) * np.interp(odds, self.knots, self.right) + own * expit(odds)
        return np.where(odds > NO_ANSWER, found, 0.0)

    def error_risk(self, answers: Answers, p_values: Array) -> Array:
        return np.asarray(1 - self.chance(answers) * (1 - np.interp(p_values, *_DOUBT)))


def _calibration_curve(log_odds: Array, is_right: Array) -> tuple[Array, Array]:
    from sklearn.isotonic import IsotonicRegression

    if not (is_answered := log_odds > NO_ANSWER).any():
        return np.zeros(1), np.zeros(1)
    curve = IsotonicRegression().fit(log_odds[is_answered], is_right[is_answered])
    return curve.X_thresholds_, curve.y_thresholds_
