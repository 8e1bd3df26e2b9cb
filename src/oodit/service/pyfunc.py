"""A detector as MLflow loads it. `Detector.log_mlflow` names this module in the model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import runtime
from oodit.core.cells import as_text
from oodit.detector import Detector, load
from oodit.persistence.mlflow_model import BACKBONE, MODEL, NAMELESS, OUTPUTS


class Predictor:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def get_raw_model(self) -> Detector:
        return self._detector

    def predict(self, inputs: Any) -> pd.DataFrame:
        """A row for each input, with the types of the signature."""
        index = inputs.index if isinstance(inputs, pd.DataFrame) else None
        # A served model takes its inputs from strangers.
        with runtime.using(follows_paths=False):
            table = self._detector.inspect(self._as_data(inputs))
        for name, type_ in OUTPUTS.items():
            table[name] = [*map(as_text, table[name])] if type_ == "string" else table[name]
        return table[list(OUTPUTS)].set_axis(table.index if index is None else index)

    def _as_data(self, inputs: Any) -> Any:
        """MLflow puts even arrays and texts in a frame, as Spark does."""
        if not isinstance(inputs, pd.DataFrame) or not len(inputs):
            return inputs
        if list(inputs.columns) == [NAMELESS] and isinstance(inputs.iat[0, 0], list | np.ndarray):
            return [np.asarray(_nested(cell)) for cell in inputs[NAMELESS]]
        return inputs


def _nested(cell: Any) -> Any:
    """Arrow gives an array of arrays as one of objects."""
    is_ragged = isinstance(cell, np.ndarray) and cell.dtype == object
    return [*map(_nested, cell)] if is_ragged else cell


def _load_pyfunc(folder: str) -> Predictor:
    backbone = next(Path(folder, BACKBONE).glob("*"), None)
    return Predictor(load(Path(folder, MODEL), backbone=backbone))
