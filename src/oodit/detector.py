"""The public estimator. It wires the steps together and computes nothing itself."""

import copy
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError

from oodit import stores
from oodit.core import Array, Source, is_flagged, runtime
from oodit.core.engine import current_engine
from oodit.errors import InputError, noting_warnings
from oodit.files import check_output
from oodit.fitting.fit import fit_model
from oodit.fitting.recalibration import recalibrate
from oodit.fitting.settings import Settings
from oodit.jobs.check.check import SIGNIFICANCE, Check
from oodit.jobs.evaluate.evaluate import Evaluation
from oodit.jobs.score.arrays import class_probabilities, outlier_scores, pixel_maps
from oodit.jobs.score.feed import Feed
from oodit.jobs.score.results import warm_up
from oodit.jobs.score.stream import ResultStream
from oodit.jobs.update.update import updated
from oodit.jobs.watch.feed import PATIENCE, DurableFeed, Tolerance
from oodit.kinds.abilities import Columns
from oodit.kinds.sets import open_sets
from oodit.methods.view import View
from oodit.model.model import Model
from oodit.model.summary import summarise
from oodit.options import OPTIONS, Options, checked, declared, in_scope
from oodit.persistence.model_file import ModelFile, read_model, write_model
from oodit.report.batch import BatchReport
from oodit.report.check import CheckReport
from oodit.report.outputs import check_results_output, write_stream
from oodit.report.scoring import Collector


class Detector(OutlierMixin, BaseEstimator, Options):  # type: ignore[misc]
    """Flags inputs unlike the training data, at the false-alarm rate `alpha`.

    It is a scikit-learn estimator: fit it on known data, then call `inspect` on new data. Its
    arguments are the options of `oodit fit`.
    """

    #: As in scikit-learn's LocalOutlierFactor: `predict` is meant for new inputs.
    novelty = True

    def fit(
        self,
        X: Any,
        y: Any = None,
        calibration: Any = None,
        groups: Any = None,
        calibration_y: Any = None,
    ) -> Self:
        """Learn what is known.

        Args:
            X: A path or URL, `oodit.sql`, an array, tensor or data frame, a list of strings or PIL
                images, an iterator, or a Dataset or DataLoader.
            y: Optional labels: one for each input, a file of them, or a table's column.
            calibration: Known inputs that nothing was trained on. Without them, `X` is shared.
            groups: Given as `y` is. Related inputs (a patient, a video) are held out together.
            calibration_y: The labels of `calibration`, if it does not bring its own. They show how
                accurate the prediction is.
        """
        with self._running():
            settings = Settings.of(self, X, y, groups, calibration)
            settings.calibration_labels = calibration_y
            self._file = ModelFile(fit_model(X, settings), self._stored_parameters(settings.seed))
        self._warn_if_alpha_is_out_of_reach()
        return self

    def recalibrate(self, X: Any, y: Any = None) -> Self:
        """Take the p-values from these known inputs instead. Nothing is retrained.

        They must be a random sample. For false alarms that you picked out, use `update`. If
        they have labels, their own or `y`, the prediction's accuracy is measured on them too.
        """
        with self._running():
            model = recalibrate(self._fitted, self._open(X, y), checked(self, "alpha"), y)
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
            sources = [None if data is None else self._open(data, y) for data in (known, unknown)]
            model = updated(self._fitted, sources[0], y, sources[1], checked(self, "alpha"))
        self._file = self._file._replace(model=model)
        return self

    @noting_warnings
    def check(
        self,
        X: Any,
        *more: Any,
        significance: float = SIGNIFICANCE,
        max_unknown: float | None = None,
        max_drop: float | None = None,
        by: str | None = None,
        label: Any = None,
        alpha: float | None = None,
    ) -> CheckReport:
        """One verdict on a whole batch: the result has `passed`, `to_dict` and `to_html`.

        Args:
            X: The batch, in any form that `fit` takes.
            *more: Further parts of the same batch.
            significance: The most chance that a batch which is drawn like the known data fails.
            max_unknown: A plain limit on the share that is unknown or unreadable, in place of a
                test of that share.
            max_drop: The points of accuracy that the batch may lose, such as 5. A change that costs
                less then passes.
            by: A column. Each of its days or values gets a verdict too, and all must pass.
            label: The true classes, for the real accuracy: a column, or one for each input.
            alpha: The false-alarm rate, for this call only.
        """
        model, by = self._fitted, None if by is None else str(by)
        check = Check(model, self._alpha(alpha), significance, max_unknown, by, max_drop)
        with self._running():
            sources = [self._open(data, by, label) for data in (X, *more)]
            found, groups = check.run(sources, current_engine(), label)
        return CheckReport.of(found, groups)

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
        rate = self._alpha(alpha) if fdr is None else model.calibrator.reachable(fdr, "fdr")
        with self._running():
            sources, engine = [self._open(data) for data in (X, *more)], current_engine()
        settings = rate, fdr is not None, self._ratio()
        return ResultStream(model, sources, *settings, self._running, engine=engine)

    def inspect_to(
        self,
        output: str | os.PathLike[str],
        X: Any,
        *more: Any,
        alpha: float | None = None,
        fdr: float | None = None,
    ) -> dict[str, int]:
        """Write the table of `inspect`, as `oodit score -o` does. It gives each verdict's count.

        Args:
            output: A .csv, .parquet or .jsonl file, a new folder of parts whose name ends in a
                slash, or a database's URL.
            X: As for `inspect_batches`, and so are the others.
        """
        with self._running():
            check_results_output(output, [X, *more])
            return dict(write_stream(self.inspect_batches(X, *more, alpha=alpha, fdr=fdr), output))

    def feed(
        self,
        alpha: float | None = None,
        state: str | os.PathLike[str] | None = None,
        budget: int | str | None = None,
        patience: int = PATIENCE,
    ) -> Feed:
        """For inputs that arrive a few at a time. Each call of its `inspect` follows the last.

        The detector itself remembers nothing between calls, and is not changed.

        Args:
            alpha: The false-alarm rate, for this feed only.
            state: A folder. The feed then works as `oodit watch` does: it goes on after a restart,
                adapts to a drift, and has `events`.
            budget: With a state: how much data may bring one false alert, as a number of inputs or
                a span such as "7d". By default that is a week of a series, or else 10,000 inputs.
            patience: With a state: after how many inputs a lasting change becomes the new normal.
        """
        template, sheet = self.inspect_batches([], alpha=alpha), checked(self, "sheet")
        if state is not None:
            return DurableFeed.open(template, sheet, state, Tolerance(budget, patience))
        if Tolerance(budget, patience) != Tolerance():
            raise InputError("budget and patience are for a feed with a state. Pass state= too.")
        return Feed(template, sheet)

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
            sheet = checked(self, "sheet")
            sets = open_sets(unknown, self._fitted.kind, self._fitted.read_plan(sheet))
            evaluation = Evaluation(self._fitted, self._alpha(alpha), self._ratio())
            return evaluation.run(self._open(known, y), y, sets, masks)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the whole detector as one ONNX graph, which needs neither oodit nor torch.

        It needs the extra `onnx`. The graph is checked against the detector before it is written.
        """
        model = self._fitted
        check_output(Path(path))
        with self._running():
            from oodit.export.model_graph import write_onnx

            write_onnx(model, checked(self, "alpha"), Path(path))

    def log_mlflow(self, name: str, **arguments: Any) -> Any:
        """Log it as a pyfunc model, whose `predict` gives the table of `inspect`.

        It needs the extra `mlflow`, and returns MLflow's `ModelInfo`.

        Args:
            name: The model's name in the active run.
            **arguments: For `mlflow.pyfunc.log_model`, such as `registered_model_name`.
        """
        model = self._fitted
        with self._running():
            from oodit.persistence.mlflow_model import log_model

            return log_model(model, self.save, name, arguments)

    def outlier_score(self, X: Any) -> Array:
        """Higher is stranger. NaN for an unreadable input."""
        with self._running():
            return outlier_scores(self._fitted, self._open(X))

    def p_value(self, X: Any) -> Array:
        """The share of known inputs that look at least this strange. NaN if unreadable."""
        return self._fitted.calibrator.p_values(self.outlier_score(X))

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
            probabilities = class_probabilities(self._fitted, self._open(X))
        return pd.DataFrame(probabilities, columns=self._fitted.classes.names)

    def maps(self, images: Any) -> list[Array]:
        """Where each image is strange: a float array of its own height and width.

        0 is usual, and nine known images in ten stay under 1 everywhere. An unreadable image gets
        an empty array.
        """
        with self._running():
            return pixel_maps(self._fitted, self._open(images))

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
        return summarise(self._fitted, checked(self, "alpha"), self._file.format_version)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An earlier one at `path` is replaced only once this one is whole."""
        model = self._fitted
        check_output(Path(path))
        # Not the sheet, which would bind every later workbook to the last one that was read.
        changed = {name: checked(self, name) for name in ("alpha", "ambiguous_ratio")}
        write_model(model, self._file.parameters | changed, Path(path))

    @property
    def offset_(self) -> float:
        """The value of `score_samples` below which an input is flagged."""
        return -self._fitted.calibrator.threshold(checked(self, "alpha"))

    @property
    def n_features_in_(self) -> int:
        """The width of the vectors, or the number of a table's columns in use."""
        kind = self._fitted.kind
        count = Columns.of(kind).n_features()
        if count is None:
            raise AttributeError(f"{kind.name} have no n_features_in_")
        return count

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_file")

    def __sklearn_clone__(self) -> Self:
        """scikit-learn would clone an estimator that it guards, which unfits that."""
        is_guarded, bare = hasattr(self.network, "predict_proba"), copy.copy(self)
        bare.network = None if is_guarded else self.network
        cloned: Self = BaseEstimator.__sklearn_clone__(bare)
        return cloned.set_params(network=self.network) if is_guarded else cloned

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # such an input is reported as unreadable
        tags.input_tags.sparse = True
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Detector is not fitted yet. Call fit, or use oodit.load.")
        return self._file.model

    def _alpha(self, given: float | None = None) -> float:
        return self._fitted.calibrator.reachable(self.alpha if given is None else given, "alpha")

    def _warn_if_alpha_is_out_of_reach(self) -> None:
        self._alpha()

    def _ratio(self) -> float:
        return float(checked(self, "ambiguous_ratio"))

    def _open(self, data: Any, *also: Any) -> Source:
        return self._fitted.open(data, checked(self, "sheet"), also)

    def _running(self) -> AbstractContextManager[None]:
        return runtime.using(**in_scope(self, "process"))

    def _stored_parameters(self, seed: int) -> dict[str, Any]:
        """`load` takes the network, and any views that are objects, from the model."""
        options = Options(**self.get_params(deep=False) | {"random_state": seed})
        parameters = in_scope(options, "fit", "part", "scoring")
        views = [self.views] if isinstance(self.views, str | View) else self.views or []
        if not all(isinstance(view, str) for view in views):
            parameters["views"] = None
        del parameters["network"]
        return parameters


Detector.__doc__ = f"{Detector.__doc__}\n    Args:\n" + "".join(
    f"        {name}: {declared(name).meaning}\n" for name in OPTIONS
)


def load(
    path: str | os.PathLike[str],
    *own: Any,
    backbone: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    verbose: bool = False,
    warm: bool = False,
    engine: Any = "local",
    ray_address: str | None = None,
) -> Detector:
    """Open a saved detector.

    It has the parameters that it was fitted with, so its `clone` fits the same model.

    Args:
        path: A file that `Detector.save` or `oodit fit` wrote.
        *own: The estimator that it guards, and the torch modules and other objects of yours that
            its views use. Objects of one class, other than torch modules, go in the order of the
            views.
        backbone: Where its backbone is now, if that has moved. Of several backbones, only the
            one that is found there moves.
        device: As for `Detector`. A model file holds neither this nor the next two.
        threads: As for `Detector`.
        verbose: As for `Detector`.
        warm: Load its backbone and compile its kernels now, so that the first input need not wait.
        engine: As for `Detector`.
        ray_address: As for `Detector`.
    """
    with runtime.plain_torch():
        file = read_model(Path(path))
    detector = Detector(device=device, threads=threads, verbose=verbose)
    detector.set_params(engine=engine, ray_address=ray_address)
    if unknown := sorted(file.parameters.keys() - detector.get_params().keys()):
        raise InputError(
            f"{path} has the parameter {unknown[0]}, from a newer oodit: upgrade oodit."
        )
    moved = os.fspath(backbone) if backbone else None
    file.model.attach(own, moved)
    if moved and file.parameters.get("backbone"):
        file.parameters["backbone"] = moved
    detector.set_params(**file.parameters)
    if detector.views is None and file.model.record.choice is None:
        detector.views = file.model.ensemble.as_given()
    if file.model.network is not None:
        detector.network = file.model.network.source.as_network()
    elif file.model.outside is not None and not detector.probabilities:
        detector.network = file.model.outside.as_given()
    detector._file, file.model.file_name = file, stores.shown(Path(path))
    if warm:
        with detector._running():
            warm_up(file.model)
    return detector


@noting_warnings
def score_report(
    detector: Detector, X: Any, alpha: float | None = None, fdr: float | None = None
) -> BatchReport:
    """Score `X` and describe it: how many were flagged, whether it has shifted, what is strangest.

    Args:
        detector: A fitted detector.
        X: New inputs, in any form that `Detector.inspect` takes.
        alpha: As for `Detector.inspect`.
        fdr: As for `Detector.inspect`.
    """
    stream = detector.inspect_batches(X, alpha=alpha, fdr=fdr)
    collector = Collector(stream)
    for _ in stream:
        pass
    return collector.report()
