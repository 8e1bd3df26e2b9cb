"""An ONNX file of a classifier from scikit-learn, XGBoost, LightGBM or CatBoost."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, runtime
from oodit.core.cells import as_text, map_distinct
from oodit.errors import InputError, naming_extras, refusing

_TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "int32": np.int32}


def is_classical(path: Path) -> bool:
    """Whether it has ONNX's operators for classical models, and gives labels and probabilities."""
    with naming_extras():
        import onnx

    try:
        graph = onnx.load(path, load_external_data=False).graph
    except Exception:  # whoever opens it as a network says what is wrong
        return False
    return len(graph.output) == 2 and any(node.domain == "ai.onnx.ml" for node in graph.node)


class OnnxClassifier:
    """With scikit-learn's names. It takes one matrix, or one input for each column."""

    def __init__(self, location: str) -> None:
        self.location = str(Path(location).expanduser().resolve())
        if not os.path.isfile(self.location):
            raise InputError(f"There is no ONNX file {location}. Say where it is with --network.")
        self._sessions: dict[int, Any] = {}
        inputs = self._session().get_inputs()
        if len(inputs) > 1:
            self.feature_names_in_ = [entry.name for entry in inputs]
        else:
            self.n_features_in_ = inputs[0].shape[-1]
        self.classes_ = _stored_classes(self.location)

    def _session(self) -> Any:
        """One for each process, because a forked child has none of its parent's threads."""
        with naming_extras():
            import onnxruntime

        if os.getpid() not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = runtime.thread_count(), 4
            with refusing((Exception,), f"{self.location} cannot be loaded", "Export it again."):
                self._sessions[os.getpid()] = onnxruntime.InferenceSession(self.location, options)
        return self._sessions[os.getpid()]

    def predict_proba(self, inputs: Any) -> Array:
        session, feed = self._session(), {}
        for entry in session.get_inputs():
            values = np.asarray(inputs[entry.name] if isinstance(inputs, pd.DataFrame) else inputs)
            type_ = entry.type.removeprefix("tensor(").removesuffix(")")
            if type_ == "string":
                values = map_distinct(values.ravel(), as_text, object)
            elif type_.startswith("int") and pd.isna(values).any():
                raise ValueError(f"{entry.name} takes whole numbers, and no gaps")
            shape = (len(inputs), -1) if len(entry.shape) > 1 else (-1,)
            feed[entry.name] = values.astype(_TYPES.get(type_, values.dtype)).reshape(shape)
        found = session.run([session.get_outputs()[1].name], feed)[0]
        if isinstance(found, list):  # a dict for each row
            return np.array([[row[name] for name in self.classes_] for row in found])
        return np.asarray(found)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sessions": {}}


def _stored_classes(location: str) -> list[Any]:
    """The last operator that lists them has the names that the file answers with."""
    import onnx

    graph, found = onnx.load(location, load_external_data=False).graph, list[Any]()
    for entry in (entry for node in graph.node for entry in node.attribute):
        if entry.name.startswith("classlabels_"):
            found = [name.decode() for name in entry.strings] or list(entry.ints) or found
    tables = (onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name == "classes")
    return found or [*next(tables, np.zeros(0)).tolist()]
