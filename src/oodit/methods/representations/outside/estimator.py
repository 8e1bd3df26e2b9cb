"""Anything with `predict_proba`. A model file holds only what it answered to a few probes."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from oodit.core import Array, Batch, TableForm, fitted, pick
from oodit.core.cells import as_text, object_array
from oodit.errors import InputError, listed, warn
from oodit.methods.representations.outside.base import OutsideModel, are_probabilities
from oodit.methods.representations.outside.frames import ColumnType
from oodit.methods.representations.outside.onnx_file import OnnxClassifier
from oodit.numerics.backbones.base import is_onnx
from oodit.sources.memory import as_numpy
from oodit.sources.parsing.numbers import RowMarks
from oodit.sources.roles import match_column

_PROBES, _PROBE_VALUES, _TRIED = 32, 200_000, 16
#: A probe holds only words that this many training inputs share.
_COMMON = 5
#: Processors and library versions round otherwise, which can even send a probe down another branch.
_TOLERANCE, _SHARE_ALIKE = 1e-4, 0.9
_AS_TEXT = TableForm(delimiter=",")


@dataclass(eq=False)
class Estimator(OutsideModel):
    name = "estimator"

    #: Of each column in `reads`. With none, it gets the inputs themselves: arrays or texts.
    types: list[ColumnType] = fitted()
    #: What it calls its columns. None if it takes an array.
    features: list[str] | None = fitted()
    #: Its fingerprint: some made-up inputs, and its outputs for them. Hashing the object would not
    #: do, because its bytes change whenever it is saved and loaded.
    probes: Any = fitted()
    answers: Array = fitted()
    #: Of an ONNX file.
    location: str | None = fitted()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._estimator: Any = None

    @classmethod
    def of(
        cls, estimator: Any, batch: Batch, set_aside: Collection[str], dtypes: Mapping[str, Any]
    ) -> Self:
        """`batch` holds some training inputs, of whose columns `set_aside` are no features."""
        model = cls()
        model._estimator, model.title = estimator, f"your {type(estimator).__name__}"
        if isinstance(estimator, OnnxClassifier):
            model.location = model.title = estimator.location
        model._choose_columns(batch, set_aside)
        cells, form = model.cells(batch), batch.records.form
        model.types = [ColumnType.of(cells[name], dtypes.get(name), form) for name in model.reads]
        given = cells or batch.own_originals
        model._find_classes(pick(given, np.arange(min(len(batch), _TRIED))), form)
        model.probes = _probes(given)
        model.answers = model._probed()
        return model

    def _choose_columns(self, batch: Batch, set_aside: Collection[str]) -> None:
        table, estimator = batch.records.table or {}, self._estimator
        names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
        names = [] if names is None else [str(name) for name in names]
        # LightGBM and CatBoost number the columns of an array.
        numbered = all(re.fullmatch(rf"(Column_)?{at}", name) for at, name in enumerate(names))
        self.features, self.reads = None if numbered else names, []
        if table and self.features:
            # LightGBM and ONNX turn a name's spaces and signs into underscores.
            plain = {re.sub(r"\W", "_", name): name for name in table}
            self.reads = [
                match_column(table, n) or plain.get(re.sub(r"\W", "_", n), n) for n in names
            ]
        elif isinstance(batch.records.items, dict):
            unwanted = {match_column(table, name) for name in set_aside}
            self.reads = [name for name in table if name not in unwanted]
            if not names and not hasattr(estimator, "n_features_in_"):
                self.features = self.reads

    def _find_classes(self, given: Any, form: TableForm) -> None:
        errors: list[Exception] = []
        answered = [found for _, found in self._tried(given, form, errors)]
        if not answered:
            what = listed(self.reads) if self.reads else "the inputs"
            is_guess = self.reads and not self.features
            hint = " Leave out the columns that it does not take with --ignore." * bool(is_guess)
            if "categor" in str(errors[0]):
                hint += " If it needs pandas' categories, fit on a frame that has them."
            raise InputError(
                f"The method predict_proba of {self.title} fails on {what} ({errors[0]}).{hint}"
            ) from errors[0]
        if not are_probabilities(np.concatenate(answered)).any():
            raise InputError(f"The method predict_proba of {self.title} gives no probabilities.")
        count = max(answered[0].shape[1], 2)
        classes = np.asarray(getattr(self._estimator, "classes_", [])).tolist()
        self.classes = classes if len(classes) == count else list(range(count))

    def _as_taken(self, given: Any, form: TableForm) -> Any:
        if not isinstance(given, dict):
            is_named = self.features and np.shape(given[:1])[1:] == (len(self.features),)
            return pd.DataFrame(given, columns=self.features) if is_named else given
        names = self.features or self.reads
        form = replace(form, row_marks=RowMarks(list(given.values())))
        columns = zip(names, self.types, given.values(), strict=True)
        frame = pd.DataFrame({name: type_.read(cells, form) for name, type_, cells in columns})
        return frame if self.features else frame.to_numpy()

    def _tried(
        self, given: Any, form: TableForm, errors: list[Exception]
    ) -> list[tuple[Array, Array]]:
        """Rows and their outputs. One row that it refuses, such as a new category, must not cost
        the others their answers, so a call that fails is made again for each half."""
        found, waiting = [], [np.arange(_count(given))] * bool(_count(given))
        while waiting:
            rows = waiting.pop()
            inputs = self._as_taken(pick(given, rows), form)
            try:
                found.append((rows, self._predicted(inputs)))
            except Exception as error:  # each library has its own
                errors[:] = [error]
                waiting += np.array_split(rows, 2) if len(rows) > 1 else []
        return found

    def _predicted(self, inputs: Any) -> Array:
        outputs = np.asarray(as_numpy(self._estimator.predict_proba(inputs)), np.float64)
        if outputs.ndim > 2 or outputs.shape[:1] != (len(inputs),):
            raise ValueError(f"it gave the shape {outputs.shape}, not one row for each input")
        outputs = outputs.reshape(len(inputs), -1)
        return np.column_stack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    def _outputs(self, given: Any, form: TableForm, errors: list[Exception]) -> Array:
        outputs = np.full((_count(given), len(self.classes)), np.nan)
        for rows, found in self._tried(given, form, errors):
            outputs[rows] = found if found.shape[1] == len(self.classes) else np.nan
        return outputs

    def outputs(self, batch: Batch) -> Array:
        self.load()
        errors: list[Exception] = []
        found = self._outputs(self.cells(batch) or batch.own_originals, batch.records.form, errors)
        if errors:
            cause = str(errors[0]).partition("\n")[0][:200]
            warn(f"Some inputs get no prediction, because {self.title} fails on them: {cause}")
        return found

    def _probed(self) -> Array:
        probes = self.probes
        if isinstance(probes, dict):
            probes = {name: object_array(probes[name]) for name in self.reads}
        return np.nan_to_num(self._outputs(probes, _AS_TEXT, []), nan=-1)

    def _is_same(self, estimator: Any) -> bool:
        self._estimator = estimator
        gaps = np.abs(self._probed() - self.answers).max(axis=1, initial=0)
        if np.sum(gaps <= _TOLERANCE) < _SHARE_ALIKE * len(gaps):
            self._estimator = None
        return self._estimator is not None

    def load(self) -> None:
        if self._estimator is None and not self._is_same(OnnxClassifier(str(self.location))):
            raise InputError(
                f"{self.location} is not the model that this one was fitted with: its answers "
                "differ. Point --network at the original, or fit again."
            )

    def attach(self, own: Sequence[Any]) -> None:
        offered = [each for each in own if hasattr(each, "predict_proba")]
        if self.location is None and not offered:
            raise InputError(
                f"The model guards {self.title}, which its file does not hold. Pass it again: "
                "oodit.load(path, that_object). For the command line, fit on an .onnx file of it, "
                "or with --probabilities."
            )
        if self.location is None and not any(map(self._is_same, offered)):
            raise InputError(
                f"This is not {self.title} that the model was fitted with: its answers differ. "
                "Pass the original, or fit again."
            )

    def moves_to(self, path: str) -> bool:
        """Whether its ONNX file is taken to be there now."""
        if moves := self.location is not None and is_onnx(path):
            self.location = os.path.abspath(path)
        return moves

    def as_given(self) -> Any:
        return self.location or self._estimator

    def reveals(self) -> list[str]:
        return ["a few made-up inputs that mix training values, and your model's answers to them"]


def _count(given: Any) -> int:
    return len(next(iter(given.values())) if isinstance(given, dict) else given)


def _probes(inputs: Any) -> Any:
    """Each value comes from another training input, so that none of them is stored."""
    random = np.random.default_rng(0)

    def drawn(cells: Sequence[Any] | Array) -> list[str]:
        texts = [as_text(cell) for cell in cells]
        counts = Counter(word for text in texts for word in {text, *text.split()})
        chosen = [texts[place] for place in random.integers(len(texts), size=_PROBES)]
        return [
            text
            if counts[text] >= _COMMON or not re.search(r"[^\d\s.:+eT-]", text)
            else " ".join(word for word in text.split() if counts[word] >= _COMMON)
            for text in chosen
        ]

    if isinstance(inputs, dict):
        return {name: drawn(cells) for name, cells in inputs.items()}
    if not isinstance(inputs, np.ndarray):
        return drawn(inputs) if isinstance(inputs[0], str) else []
    count = int(np.clip(_PROBE_VALUES // inputs[0].size, 1, _PROBES))
    return np.take_along_axis(
        inputs, random.integers(len(inputs), size=(count, *inputs.shape[1:])), 0
    )
