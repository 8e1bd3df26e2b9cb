"""Fitting around a model that gives only probabilities: an estimator, its file, or its outputs."""

import os
from pathlib import Path
from typing import Any

from oodit.core import Batch
from oodit.errors import InputError
from oodit.fitting.settings import Settings
from oodit.methods.representations.outside.base import OutsideModel
from oodit.methods.representations.outside.estimator import Estimator
from oodit.methods.representations.outside.onnx_file import OnnxClassifier, is_classical
from oodit.methods.representations.outside.recorded import RecordedOutputs
from oodit.numerics.backbones.base import is_onnx

_PICKLES = (".pkl", ".pickle", ".joblib")


def is_estimator(network: Any) -> bool:
    """Whether the option `network` is one, rather than a network whose layers can be read."""
    if not isinstance(network, str | os.PathLike):
        return hasattr(network, "predict_proba") and not hasattr(network, "named_modules")
    if Path(network).suffix.lower() in _PICKLES:
        raise InputError(
            f"{network} is a pickle, which can run any code, so oodit does not open it. Load it "
            "yourself and pass it in Python, export it as an .onnx file, or use --probabilities."
        )
    return is_onnx(os.fspath(network)) and is_classical(Path(network).expanduser())


def outside_model(first: Batch, settings: Settings) -> OutsideModel | None:
    """`first` holds the first training inputs."""
    network, columns = settings.network, settings.probabilities
    if columns and network is not None:
        raise InputError("Give either --network or --probabilities, not both.")
    if not columns and not is_estimator(network):
        return None
    if not len(first):
        raise InputError(f"The first inputs are unreadable: {first.records.problems[0]}.")
    if columns:
        return RecordedOutputs.of(list(columns), first)
    if not hasattr(network, "predict_proba"):
        network = OnnxClassifier(os.fspath(network))
    roles = (settings.label, settings.id, settings.group, *(settings.ignore or ()))
    return Estimator.of(network, first, [*filter(None, roles)], settings.dtypes)
