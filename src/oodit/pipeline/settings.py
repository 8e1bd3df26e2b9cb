"""`Detector`'s parameters, checked and in the form that a fit reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from oodit.data.options import ReadingOptions
from oodit.data.readers.frames import is_frame
from oodit.data.roles import Roles
from oodit.errors import InputError
from oodit.pipeline.calibration import check_rate

_SHARED_OPTIONS = ("backbone", "architecture", "latent_dim", "epochs")


@dataclass(frozen=True)
class Settings:
    views: Any = None
    #: Set on every part that has them.
    shared_options: dict[str, Any] = field(default_factory=dict)
    reading: ReadingOptions = field(default_factory=ReadingOptions)
    alpha: float = 0.05
    seed: int = 0
    calibration_method: str = "auto"
    examples: bool = True
    #: As the user gave them beside the data: None, a value for each input, or a file of those.
    labels: Any = None
    groups: Any = None
    calibration: Any = None
    #: Frozen networks, which are slow, encode a random sample of at most this many inputs.
    most_embedded: int | None = None

    @classmethod
    def of(
        cls, parameters: Mapping[str, Any], X: Any, y: Any, groups: Any, calibration: Any
    ) -> Self:
        """From a detector's parameters and the arguments of its `fit`."""
        label, labels = _column_or_values(X, parameters["label"], y)
        group, groups = _column_or_values(X, parameters["group"], groups)
        shared = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name in _SHARED_OPTIONS
            if (value := parameters[name]) is not None
        }
        reading = ReadingOptions(
            kind=parameters["kind"],
            roles=Roles(label, parameters["id"], group),
            text=parameters["text"],
            ignore=column_list(parameters["ignore"]),
            keep=column_list(parameters["keep"]),
        )
        return cls(
            views=parameters["views"],
            shared_options=shared,
            reading=reading,
            alpha=check_rate(parameters["alpha"], "alpha"),
            seed=_seed(parameters["random_state"]),
            calibration_method=parameters["calibration_method"],
            examples=parameters["examples"],
            labels=labels,
            groups=groups,
            calibration=calibration,
        )


def column_list(given: Sequence[str] | None) -> list[str]:
    if given is None:
        return []
    return [given] if isinstance(given, str) else [str(name) for name in given]


def _seed(given: Any) -> int:
    if given is None or isinstance(given, np.random.RandomState):
        return int((given or np.random.RandomState()).randint(2**31))
    if not isinstance(given, Integral) or not 0 <= int(given) < 2**63:
        raise InputError(f"The seed must be a whole number of at least 0, not {given!r}.")
    return int(given)


def _column_or_values(X: Any, column: str | None, given: Any) -> tuple[str | None, Any]:
    """`y` and `groups` may name a column, which then takes that role."""
    is_name = isinstance(given, str) and not os.path.isfile(given)
    if is_name and (is_frame(X) or not Path(given).suffix):
        return given, None
    # detector.fit(frame, frame["species"]) must not make the label a feature too.
    name = getattr(given, "name", None)
    if column is None and is_frame(X) and isinstance(name, str) and name in list(X.columns):
        return name, given
    return column, given
