"""`oodit.Forest`."""

from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oodit.core import Array, Stateful, fitted, runtime
from oodit.errors import InputError
from oodit.numerics.forest.binning import bin_features
from oodit.numerics.forest.growing import grow_tree
from oodit.numerics.forest.trees import Trees
from oodit.numerics.uncertainty.measures import Uncertainty


@dataclass(eq=False)
class Forest(Stateful):
    """A random forest classifier that also says how much its trees disagree.

    Each tree grows on a bootstrap sample, trying sqrt(d) features a split by the Gini criterion,
    over 256 quantile bins. Results depend on `random_state` and never on `threads`.

    With `min_samples_leaf=1` trees are fully grown. Their leaves are then pure and the aleatoric
    uncertainty is 0; raise it (it counts bootstrap draws) to see where classes overlap.
    """

    n_trees: int = 200
    threads: int | None = None
    random_state: int | None = 0
    min_samples_leaf: int = 1

    classes_: Array = fitted()
    trees_: Trees = fitted()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        threads = 1 if self.threads is None else self.threads
        counts = {"n_trees": self.n_trees, "min_samples_leaf": self.min_samples_leaf}
        for name, count in (counts | {"threads": threads}).items():
            if not isinstance(count, Integral) or count < 1:
                raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
            if int(count) >= 2**53:
                raise InputError(f"{name} is too large. It must be under 2**53.")
        values, labels = _as_matrix(X), np.asarray(y)
        rows, width = values.shape
        if not values.size:
            raise InputError(f"A forest needs at least one row and one column, not {values.shape}.")
        if labels.shape != (rows,):
            raise InputError(f"X has {rows} rows, but y has the shape {labels.shape}.")
        classes, codes = np.unique(labels, return_inverse=True)
        binned = bin_features(values, self.threads)
        words = np.arange(rows, dtype=np.int64) << 32 | codes.astype(np.int64) << 8
        settings = (len(classes), int(self.min_samples_leaf))

        with runtime.progress("Growing a forest", self.n_trees) as advance:

            def grow(seed: np.random.SeedSequence) -> tuple[Array, ...]:
                random = np.random.default_rng(seed)
                draws = np.bincount(random.integers(rows, size=rows), minlength=rows)
                samples = (words | draws)[draws > 0]
                tree = grow_tree(samples, values, binned, *settings, int(random.integers(2**63)))
                advance(1)
                return tree

            seeds = np.random.SeedSequence(self.random_state).spawn(self.n_trees)
            grown = runtime.in_threads(grow, seeds, self.threads)
        self.classes_, self.trees_ = classes, Trees.join(grown, width, len(classes))
        return self

    def uncertainty(self, X: ArrayLike) -> Uncertainty:
        """The probabilities (in the order of `classes_`) and every measure, in one pass."""
        if self.trees_ is None:
            raise InputError("This forest is not fitted yet. Call fit first.")
        values = _as_matrix(X)
        if values.shape[1] != self.trees_.width:
            raise InputError(
                f"The forest was fitted on {self.trees_.width} features, not {values.shape[1]}."
            )
        return Uncertainty.from_means(*self.trees_.means(values, self.threads))

    def predict_proba(self, X: ArrayLike) -> Array:
        return self.uncertainty(X).probabilities

    def predict(self, X: ArrayLike) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        predicted: Array = self.classes_[winners]
        return predicted


def _as_matrix(X: ArrayLike) -> Array:
    with np.errstate(over="ignore"):
        values = np.require(np.asarray(X), np.float32, ["C", "W"])
    if values.ndim != 2:
        raise InputError(f"X must have the shape (rows, features), not {values.shape}.")
    if not np.isfinite(values).all():
        row = np.flatnonzero(~np.isfinite(values).all(axis=1))[0]
        raise InputError(f"Row {row} of X holds NaN, infinity or a value too large for float32.")
    return values
