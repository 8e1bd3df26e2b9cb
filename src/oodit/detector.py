"""The public estimator. It wires the steps together and computes nothing itself."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError

from oodit import runtime
from oodit.arrays import Array
from oodit.components.view import View
from oodit.data.readers.dispatch import open_source
from oodit.data.sets import open_sets
from oodit.data.source import Source
from oodit.errors import InputError, needing_extra
from oodit.evaluation.evaluate import Evaluation
from oodit.files import check_output
from oodit.monitoring.check import SIGNIFICANCE, Check
from oodit.persistence.model_file import ModelFile, read_model, write_model
from oodit.pipeline.calibration import check_rate, is_flagged
from oodit.pipeline.feed import Feed
from oodit.pipeline.fit import fit_model
from oodit.pipeline.model import Model
from oodit.pipeline.recalibration import recalibrated, warn_of_poor_sample
from oodit.pipeline.results import AMBIGUOUS_RATIO
from oodit.pipeline.settings import (
    Settings,
    check_ambiguous_ratio,
    column_list,
    column_name,
    column_types,
)
from oodit.pipeline.stream import ResultStream
from oodit.pipeline.summary import summarise
from oodit.pipeline.updating import updated
from oodit.pipeline.warming import warm_up

if TYPE_CHECKING:
    from oodit.report.check import CheckReport

_RUNTIME_OPTIONS = ("device", "threads", "verbose")


class Detector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Flags inputs unlike the training data, at the false-alarm rate `alpha`.

    It is a scikit-learn estimator: fit it on known data, then call `inspect` on new data.

    Args:
        views: Specs such as `"autoencoder:forest-entropy"`, or `View`s. None chooses by the data.
        alpha: The share of known inputs that may be flagged. It can be changed after the fit.
        random_state: The seed. The same seed and data give the same model.
        kind: `vectors`, `images`, `table` or `text`, where the data could be read in two ways.
        label: The column of a table that holds each row's class.
        text: The column of a table to fit on as text. The other columns are then not used.
        id: The column that names each row in results.
        group: A column whose rows of one value (a patient, a video) are held out together.
        time: The column of a table that tells each row's time. A row is then judged by its past.
        series: With `time`, the column that tells machines apart. Each has a past of its own.
        ignore: Columns to leave out.
        keep: Columns to use, though they look like ids or timestamps.
        types: From a column's name to what it holds, to overrule the guess: `number`, `category`,
            `date`, `time`, `duration`, `text`, `vector` or `image`.
        sheet: The sheet of a workbook to read. It can be changed after the fit.
        network: Your classifier, to guard: a torch module (in a `TorchModule` if it needs a
            transform), a Hugging Face classifier's name or folder, or an `.onnx` file. oodit
            chooses its layers and scorers, and `prediction` is its own answer.
        backbone: A Hugging Face model's name or folder, or an `.onnx` file, for `pretrained`.
        image_size: The side that a backbone resizes photos to. A larger one finds smaller defects.
        precision: `float32` or `int8`, for a backbone. None takes `int8` where that is faster.
        architecture: `mlp` or `cnn`, for every network that oodit trains.
        latent_dim: The width of every latent that has that option.
        epochs: How long to train every network that oodit trains.
        calibration_method: `split` is exact, `cross` learns from every input, and `auto` takes
            `cross` for up to 25,000 inputs unless a view is slow to train.
        contamination: Up to this share of the training data may be anomalies. The fit sets the
            likeliest aside, and the false-alarm rate may then exceed `alpha`: see `info`.
        examples: Keep a few small training examples in the model, for reports to show.
        ambiguous_ratio: An input is `ambiguous` if its second class is at least this many times as
            likely as its first. It can be changed after the fit.
        device: `auto`, `cpu`, `cuda` or `mps`.
        threads: How many threads to compute on. None uses every core.
        verbose: Show progress on standard error.
    """

    #: As in scikit-learn's LocalOutlierFactor: `predict` is meant for new inputs.
    novelty = True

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
        time: str | None = None,
        series: str | None = None,
        ignore: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        types: Mapping[str, str] | None = None,
        sheet: str | None = None,
        network: Any = None,
        backbone: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        precision: str | None = None,
        architecture: str | None = None,
        latent_dim: int | None = None,
        epochs: int | None = None,
        calibration_method: str = "auto",
        contamination: float | None = None,
        examples: bool = True,
        ambiguous_ratio: float = AMBIGUOUS_RATIO,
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
        self.time = time
        self.series = series
        self.ignore = ignore
        self.keep = keep
        self.types = types
        self.sheet = sheet
        self.network = network
        self.backbone = backbone
        self.image_size = image_size
        self.precision = precision
        self.architecture = architecture
        self.latent_dim = latent_dim
        self.epochs = epochs
        self.calibration_method = calibration_method
        self.contamination = contamination
        self.examples = examples
        self.ambiguous_ratio = ambiguous_ratio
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
            settings = Settings.of(self.get_params(deep=False), X, y, groups, calibration)
            self._file = ModelFile(fit_model(X, settings), self._stored_parameters(settings.seed))
        self._warn_if_alpha_is_out_of_reach()
        return self

    def recalibrate(self, X: Any) -> Self:
        """Take the p-values from these known inputs instead. Nothing is retrained.

        They must be a random sample. For false alarms that you picked out, use `update`.
        """
        with self._running():
            source = self._open(X)
            model = recalibrated(self._fitted, source)
        alpha = check_rate(self.alpha, "alpha")
        warn_of_poor_sample(self._fitted.calibration, model.calibration, alpha, source.title)
        self._file = self._file._replace(model=model)
        self._warn_if_alpha_is_out_of_reach()
        return self

    def update(self, known: Any = None, y: Any = None, unknown: Any = None) -> Self:
        """Learn from feedback. It needs neither the training data nor any retraining.

        Args:
            known: Inputs that should not be flagged: false alarms that you picked out, or a fair
                sample of each of some new classes.
            y: The labels of `known`, if it does not bring its own.
            unknown: Inputs that should be flagged. A new view then recognises their kind.
        """
        if known is None and (unknown is None or y is not None):
            raise InputError(
                "An update needs known inputs, unknown ones or both. Labels need known."
            )
        with self._running():
            sources = [None if data is None else self._open(data) for data in (known, unknown)]
            model = updated(
                self._fitted, sources[0], y, sources[1], check_rate(self.alpha, "alpha")
            )
        self._file = self._file._replace(model=model)
        return self

    def check(
        self,
        X: Any,
        *more: Any,
        significance: float = SIGNIFICANCE,
        max_unknown: float | None = None,
        by: str | None = None,
        alpha: float | None = None,
    ) -> "CheckReport":
        """One verdict on a whole batch: the result has `passed`, `to_dict` and `to_html`.

        Args:
            X: The batch, in any form that `fit` takes.
            *more: Further parts of the same batch.
            significance: The most chance that a batch which is drawn like the known data fails.
            max_unknown: A plain limit on the share that is unknown or unreadable, in place of a
                test of that share.
            by: A column. Each of its days or values gets a verdict too, and all must pass.
            alpha: The false-alarm rate, for this call only.
        """
        from oodit.report.check import CheckReport

        model, by = self._fitted, column_name(by)
        check = Check(model, self._alpha(alpha), significance, max_unknown, by)
        hints = model.hints(column_name(self.sheet))
        hints = hints if by is None else replace(hints, roles=[*hints.roles, by])
        with self._running():
            return CheckReport.of(check.run([open_source(data, hints) for data in (X, *more)]))

    def inspect(self, X: Any, alpha: float | None = None, fdr: float | None = None) -> pd.DataFrame:
        """One row for each input: its verdict, p-value, score, class and reason.

        Args:
            X: New inputs, in any form that `fit` takes.
            alpha: The false-alarm rate, for this call only.
            fdr: Instead of `alpha`: flag so that on average at most this share of the flags
                are false.
        """
        return self.inspect_batches(X, alpha=alpha, fdr=fdr).whole()

    def inspect_batches(
        self, X: Any, *more: Any, alpha: float | None = None, fdr: float | None = None
    ) -> ResultStream:
        """An iterator over the table of `inspect`, a few thousand rows at a time.

        A file or folder is read as the tables are asked for, so memory does not grow with it.

        Args:
            X: New inputs, in any form that `fit` takes.
            *more: Further sets of inputs, whose rows follow.
            alpha: As for `inspect`.
            fdr: As for `inspect`, over all the inputs. The first table then comes only once every
                input has been scored.
        """
        model = self._fitted
        if alpha is not None and fdr is not None:
            raise InputError("Give either alpha or fdr, not both.")
        rate = self._alpha(alpha) if fdr is None else model.calibration.reachable(fdr, "fdr")
        sources = [self._open(data) for data in (X, *more)]
        return ResultStream(model, sources, rate, fdr is not None, self._ratio(), self._running)

    def feed(self, alpha: float | None = None) -> Feed:
        """For rows that arrive a few at a time. Each call of its `inspect` follows the last.

        The detector itself remembers nothing between calls, and is not changed.

        Args:
            alpha: The false-alarm rate, for this feed only.
        """
        stream = ResultStream(
            self._fitted, [], self._alpha(alpha), False, self._ratio(), self._running
        )
        return Feed(stream, column_name(self.sheet))

    def evaluate(
        self,
        known: Any,
        unknown: Any = None,
        y: Any = None,
        alpha: float | None = None,
        masks: Any = None,
    ) -> dict[str, Any]:
        """Measure false alarms and detection. This is what `oodit evaluate --json` prints.

        Args:
            known: Held-out inputs like the training data.
            unknown: Inputs that should be flagged: one set, a list of sets, or a dict of named
                sets.
            y: The labels of `known`, if it does not bring its own.
            alpha: The false-alarm rate, for this call only.
            masks: Where the defects of the unknown images are: a folder of images that have their
                names, or one array for each. With several sets, a list or a dict of those.
        """
        with self._running():
            sheet = column_name(self.sheet)
            sets = open_sets(unknown, self._fitted.schema, self._fitted.hints(sheet))
            evaluation = Evaluation(self._fitted, self._alpha(alpha), self._ratio())
            return evaluation.run(self._open(known), y, sets, masks)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the whole detector as one ONNX graph, which needs neither oodit nor torch.

        It needs the extra `onnx`. The graph is checked against the detector before it is written.
        """
        model = self._fitted
        check_output(Path(path))
        with needing_extra("onnx"):
            from oodit.export.model_graph import write_onnx
        with self._running():
            write_onnx(model, check_rate(self.alpha, "alpha"), Path(path))

    def outlier_score(self, X: Any) -> Array:
        """Higher is stranger. NaN for an unreadable input."""
        with self._running():
            return self._fitted.scores(self._open(X))

    def p_value(self, X: Any) -> Array:
        """The share of known inputs that look at least this strange. NaN if unreadable."""
        return self._fitted.calibration.p_values(self.outlier_score(X))

    def is_outlier(self, X: Any) -> Array:
        """True where the p-value is at most `alpha`, or the input is unreadable."""
        p_values = self.p_value(X)
        outliers: Array = is_flagged(p_values, self._alpha()) | np.isnan(p_values)
        return outliers

    def class_probabilities(self, X: Any) -> pd.DataFrame:
        """One row for each input and one column for each class. NaN for an unreadable input.

        They say which class an input would be if it is known, and not whether it is.
        """
        with self._running():
            probabilities = self._fitted.class_probabilities(self._open(X))
        return pd.DataFrame(probabilities, columns=self._fitted.class_names)

    def maps(self, images: Any) -> list[Array]:
        """Where each image is strange: a float array of its own height and width.

        0 is usual, and nine known images in ten stay under 1 everywhere. An unreadable image gets
        an empty array.
        """
        with self._running():
            return self._fitted.maps(self._open(images))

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
        """`fit`, then `predict` on the same inputs, which the model has then seen.

        With `contamination`, that share of them gets -1, as in scikit-learn.
        """
        self.fit(X, y, **fit_arguments)
        if not self.contamination:
            return self.predict(X)
        scores = self.outlier_score(X)
        return np.where(scores <= np.nanquantile(scores, 1 - self.contamination), 1, -1)

    def info(self) -> dict[str, Any]:
        """What `oodit info --json` prints: the views, the columns, the guarantee."""
        return summarise(self._fitted, check_rate(self.alpha, "alpha"), self._file.format_version)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An earlier one at `path` is replaced only once this one is whole."""
        model = self._fitted
        check_output(Path(path))
        changeable = {"alpha": check_rate(self.alpha, "alpha"), "ambiguous_ratio": self._ratio()}
        write_model(model, self._file.parameters | changeable, Path(path))

    @property
    def offset_(self) -> float:
        """The value of `score_samples` below which an input is flagged."""
        return -self._fitted.calibration.threshold(check_rate(self.alpha, "alpha"))

    @property
    def n_features_in_(self) -> int:
        """The width of the vectors, or the number of a table's columns in use."""
        schema = self._fitted.schema
        count = schema.n_features()
        if count is None:
            raise AttributeError(f"{schema.kind} have no n_features_in_")
        return count

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_file")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # such an input is reported as unreadable
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Detector is not fitted yet. Call fit, or use oodit.load.")
        return self._file.model

    def _alpha(self, given: float | None = None) -> float:
        return self._fitted.calibration.reachable(self.alpha if given is None else given, "alpha")

    def _warn_if_alpha_is_out_of_reach(self) -> None:
        self._alpha()

    def _ratio(self) -> float:
        return check_ambiguous_ratio(self.ambiguous_ratio)

    def _open(self, data: Any) -> Source:
        return self._fitted.open(data, column_name(self.sheet))

    def _running(self) -> AbstractContextManager[None]:
        return runtime.using(device=str(self.device), threads=self.threads, verbose=self.verbose)

    def _stored_parameters(self, seed: int) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        for name in _RUNTIME_OPTIONS:
            del parameters[name]
        del parameters["network"]  # `load` takes it from the model
        parameters["random_state"] = seed
        parameters["backbone"] = self.backbone and os.fspath(self.backbone)
        for name in ("ignore", "keep"):
            if parameters[name] is not None:
                parameters[name] = column_list(parameters[name])
        if self.types is not None:
            parameters["types"] = column_types(self.types)
        views = [self.views] if isinstance(self.views, str | View) else self.views or []
        if not all(isinstance(view, str) for view in views):
            parameters["views"] = None  # `load` takes them from the model
        return parameters


def load(
    path: str | os.PathLike[str],
    *own: Any,
    backbone: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    verbose: bool = False,
    warm: bool = False,
) -> Detector:
    """Open a saved detector.

    It has the parameters that it was fitted with, so its `clone` fits the same model.

    Args:
        path: A file that `Detector.save` or `oodit fit` wrote.
        *own: The torch modules and other objects of yours that its views use. Objects of one
            class, other than torch modules, go in the order of the views.
        backbone: Where its backbone is now, if that has moved. Of several backbones, only the
            one that is found there moves.
        device: As for `Detector`. A model file holds neither this nor the next two.
        threads: As for `Detector`.
        verbose: As for `Detector`.
        warm: Load its backbone and compile its kernels now, so that the first input need not wait.
    """
    file = read_model(Path(path))
    detector = Detector(device=device, threads=threads, verbose=verbose)
    if unknown := sorted(file.parameters.keys() - detector.get_params().keys()):
        raise InputError(
            f"{path} has the parameter {unknown[0]}, from a newer oodit: upgrade oodit."
        )
    moved = os.fspath(backbone) if backbone else None
    file.model.attach(own, moved)
    if moved and file.parameters.get("backbone"):
        file.parameters["backbone"] = moved
    detector.set_params(**file.parameters)
    if detector.views is None and file.model.choice is None:
        detector.views = file.model.ensemble.as_given()
    if file.model.network is not None:
        detector.network = file.model.network.as_given()
    detector._file = file
    if warm:
        with detector._running():
            warm_up(file.model)
    return detector
