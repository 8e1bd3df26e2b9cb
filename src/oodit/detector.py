"""The public estimator. It wires the steps together and computes nothing itself."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError

from oodit import runtime
from oodit.arrays import Array
from oodit.components.view import View
from oodit.data.readers.frames import is_frame
from oodit.data.roles import Roles
from oodit.data.table.schema import TableSchema
from oodit.data.training import Reading
from oodit.data.vector.schema import VectorSchema
from oodit.errors import InputError
from oodit.files import check_output
from oodit.persistence import model_file
from oodit.persistence.migrations import FORMAT_VERSION
from oodit.pipeline import results
from oodit.pipeline.calibration import check_rate
from oodit.pipeline.fit import learn
from oodit.pipeline.model import Model
from oodit.pipeline.summary import summarise
from oodit.pipeline.training_set import Settings

_SHARED_OPTIONS = ("backbone", "architecture", "latent_dim", "epochs")
_RUNTIME_OPTIONS = ("device", "threads", "verbose")


class Detector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Flags inputs unlike the training data, at the false-alarm rate `alpha`.

    Args:
        views: Specs such as `"autoencoder:forest-entropy"`, or `View`s. None chooses by the data.
        alpha: The share of known inputs that may be flagged.
        random_state: The seed. The same seed and data give the same model.
        kind: `vectors`, `images`, `table` or `text`, where the data could be read in two ways.
        label, text, id, group: A table's columns with those roles.
        ignore, keep: Columns to leave out, and columns to use though they look like ids.
        backbone, architecture, latent_dim, epochs: Set that option on every part that has it.
        calibration_method: `split` is exact, `cross` learns from every input, and `auto` takes
            `cross` for up to 25,000 inputs unless a view is slow to train.
        examples: Keep a few small training examples in the model, for reports to show.
        device: `auto`, `cpu`, `cuda` or `mps`.
        threads: None uses every core.
        verbose: Show progress on standard error.
    """

    def __init__(
        self,
        views: Sequence[str | View] | str | View | None = None,
        alpha: float = 0.05,
        random_state: int | None = 0,
        *,
        kind: str | None = None,
        label: str | None = None,
        text: str | None = None,
        id: str | None = None,
        group: str | None = None,
        ignore: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        backbone: str | os.PathLike[str] | None = None,
        architecture: str | None = None,
        latent_dim: int | None = None,
        epochs: int | None = None,
        calibration_method: str = "auto",
        examples: bool = True,
        device: str = "auto",
        threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.views = views
        self.alpha = alpha
        self.random_state = random_state
        self.kind = kind
        self.label = label
        self.text = text
        self.id = id
        self.group = group
        self.ignore = ignore
        self.keep = keep
        self.backbone = backbone
        self.architecture = architecture
        self.latent_dim = latent_dim
        self.epochs = epochs
        self.calibration_method = calibration_method
        self.examples = examples
        self.device = device
        self.threads = threads
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, calibration: Any = None, groups: Any = None) -> Self:
        """Learn what is known.

        Args:
            X: A path, array, tensor, data frame, list of strings or PIL images, Dataset or
                DataLoader.
            y: Optional labels: one for each input, a file of them, or a table's column.
            calibration: Known inputs that nothing was trained on. Without them, `X` is shared.
            groups: Given as `y` is. Related inputs (a patient, a video) are held out together.
        """
        with self._running():
            settings, y, groups = self._settings(X, y, groups)
            self._model = learn(X, y, groups, calibration, settings)
            self._parameters = self._stored_parameters(settings.seed)
            self._format_version = FORMAT_VERSION
            results.chosen_rate(self._model, self.alpha, None)
        return self

    def recalibrate(self, X: Any) -> Self:
        """Take the p-values from these known inputs instead. Nothing is retrained."""
        with self._running():
            self._model = replace(self._fitted, calibration=self._fitted.calibrated_on(X))
            results.chosen_rate(self._model, self.alpha, None)
        return self

    def inspect(self, X: Any, alpha: float | None = None, fdr: float | None = None) -> pd.DataFrame:
        """One row for each input: its verdict, p-value, score, class and reason.

        With `fdr`, flags so that on average at most that share of the flags are false.
        """
        with self._running():
            return results.inspect(self._fitted, X, alpha, fdr)

    def outlier_score(self, X: Any) -> Array:
        """Higher is stranger. NaN for an unreadable input."""
        with self._running():
            return self._fitted.scores(X)

    def p_value(self, X: Any) -> Array:
        """The share of known inputs that look at least this strange. NaN if unreadable."""
        return self._fitted.calibration.p_values(self.outlier_score(X))

    def is_outlier(self, X: Any) -> Array:
        """True where the p-value is at most `alpha`, or the input is unreadable."""
        rate = results.chosen_rate(self._fitted, None, None)
        return ~(self.p_value(X) > rate)

    def score_samples(self, X: Any) -> Array:
        """Minus `outlier_score`: in scikit-learn, lower is stranger."""
        return -self.outlier_score(X)

    def decision_function(self, X: Any) -> Array:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an outlier, 1 otherwise."""
        return np.where(self.is_outlier(X), -1, 1)

    def fit_predict(self, X: Any, y: Any = None, **fit_arguments: Any) -> Array:
        """`fit`, then `predict` on the same inputs, which the model has then seen."""
        return self.fit(X, y, **fit_arguments).predict(X)

    def info(self) -> dict[str, Any]:
        """What `oodit info --json` prints: the views, the columns, the guarantee."""
        return summarise(self._fitted, self._format_version)

    def save(self, path: str | os.PathLike[str]) -> None:
        """An earlier file at `path` is replaced only once the new one is whole."""
        check_output(Path(path))
        model_file.write_model(
            self._fitted, self._parameters | {"alpha": self._fitted.alpha}, Path(path)
        )

    @property
    def offset_(self) -> float:
        return -self._fitted.calibration.threshold(self._fitted.alpha)

    @property
    def n_features_in_(self) -> int:
        schema = self._fitted.schema
        if not isinstance(schema, VectorSchema | TableSchema):
            raise AttributeError(f"{schema.kind} have no n_features_in_")
        return int(schema.blank().shape[1])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # such an input is reported as unreadable
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Detector is not fitted yet. Call fit, or use oodit.load.")
        self._model.alpha = check_rate(self.alpha, "alpha")  # it may be changed after the fit
        return self._model

    def _running(self) -> AbstractContextManager[None]:
        return runtime.using(device=str(self.device), threads=self.threads, verbose=self.verbose)

    def _stored_parameters(self, seed: int) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        for name in _RUNTIME_OPTIONS:
            del parameters[name]
        parameters["random_state"] = seed
        parameters["backbone"] = self.backbone and os.fspath(self.backbone)
        for name in ("ignore", "keep"):
            parameters[name] = parameters[name] and _names(parameters[name])
        views = [self.views] if isinstance(self.views, str | View) else self.views or []
        if not all(isinstance(view, str) for view in views):
            parameters["views"] = None  # `load` takes them from the model
        return parameters

    def _settings(self, X: Any, y: Any, groups: Any) -> tuple[Settings, Any, Any]:
        """Also `y` and `groups`, unless they name columns, which then become settings."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int((seed or np.random.RandomState()).randint(2**31))
        if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
            raise InputError(f"The seed must be a whole number of at least 0, not {seed!r}.")
        label, y = _column_or_values(X, self.label, y)
        group, groups = _column_or_values(X, self.group, groups)
        roles = Roles(label, self.id, group)
        reading = Reading(self.kind, roles, self.text, _names(self.ignore), _names(self.keep))
        shared = {name: getattr(self, name) for name in _SHARED_OPTIONS}
        shared["backbone"] = self.backbone and os.fspath(self.backbone)
        shared = {name: value for name, value in shared.items() if value is not None}
        alpha = check_rate(self.alpha, "alpha")
        settings = Settings(
            self.views, shared, reading, alpha, int(seed), self.calibration_method, self.examples
        )
        return settings, y, groups


def _column_or_values(X: Any, column: str | None, given: Any) -> tuple[str | None, Any]:
    if (
        isinstance(given, str)
        and (is_frame(X) or not Path(given).suffix)
        and not os.path.isfile(given)
    ):
        return given, None
    # detector.fit(frame, frame["species"]) must not make the label a feature too.
    name = getattr(given, "name", None)
    if column is None and is_frame(X) and isinstance(name, str) and name in list(X.columns):
        return name, given
    return column, given


def _names(given: Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given or ()]


def load(
    path: str | os.PathLike[str],
    *own: Any,
    backbone: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    verbose: bool = False,
) -> Detector:
    """Open a saved detector.

    Args:
        own: The torch modules and other objects of yours that its views use, in any order.
        backbone: Where its backbone is now, if that has moved.
    """
    model, parameters, format_version = model_file.read_model(Path(path))
    model.attach(own, os.fspath(backbone) if backbone else None)
    detector = Detector(**parameters, device=device, threads=threads, verbose=verbose)
    if detector.views is None and model.choice is None:
        detector.views = model.ensemble.as_given()
    detector._model, detector._parameters, detector._format_version = (
        model,
        parameters,
        format_version,
    )
    return detector
