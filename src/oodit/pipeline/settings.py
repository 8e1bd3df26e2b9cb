"""`Detector`'s parameters, checked and in the form that a fit reads."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from oodit.data.options import ReadingOptions
from oodit.data.readers.frames import is_frame
from oodit.data.roles import Roles
from oodit.errors import InputError
from oodit.pipeline.calibration import check_rate

_METHODS = ("auto", "split", "cross")
_LABEL_FILE = re.compile(r"\.(txt|csv|tsv|dat|np[yz]|gz|idx\d?|parquet|xlsx?|jsonl?)$|ubyte$", re.I)
_SHARED_OPTIONS = ("backbone", "image_size", "precision", "architecture", "latent_dim", "epochs")


@dataclass(frozen=True)
class Settings:
    views: Any = None
    network: Any = None
    #: Set on every part that has them.
    shared_options: dict[str, Any] = field(default_factory=dict)
    reading: ReadingOptions = field(default_factory=ReadingOptions)
    alpha: float = 0.05
    seed: int = 0
    calibration_method: str = "auto"
    contamination: float = 0.0
    examples: bool = True
    #: As the user gave them beside the data: None, a value for each input, or a file of those.
    labels: Any = None
    groups: Any = None
    calibration: Any = None
    #: Frozen networks, which are slow, encode a random sample of at most this many inputs.
    most_embedded: int | None = None
    #: Whether to keep every readable input, however many there are and whatever they copy.
    keeps_all: bool = False
    #: How many of the network's earlier layers to read, beside those of the default views.
    network_layers: int = 0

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
            roles=Roles(*map(column_name, (label, parameters["id"], group))),
            text=column_name(parameters["text"]),
            ignore=column_list(parameters["ignore"]),
            keep=column_list(parameters["keep"]),
            types=column_types(parameters["types"]),
            sheet=column_name(parameters["sheet"]),
            time=column_name(parameters["time"]),
            series=column_name(parameters["series"]),
        )
        if (method := parameters["calibration_method"]) not in _METHODS:
            raise InputError(f"The calibration method must be one of {_METHODS}, not {method!r}.")
        check_ambiguous_ratio(parameters["ambiguous_ratio"])
        return cls(
            views=parameters["views"],
            network=parameters["network"],
            shared_options=shared,
            reading=reading,
            alpha=check_rate(parameters["alpha"], "alpha"),
            seed=_seed(parameters["random_state"]),
            calibration_method=method,
            contamination=_contamination(parameters["contamination"]),
            examples=parameters["examples"],
            labels=labels,
            groups=groups,
            calibration=calibration,
        )


def check_ambiguous_ratio(given: Any) -> float:
    if not isinstance(given, Real) or not 0 < float(given) <= 1:
        raise InputError(f"ambiguous_ratio must be above 0 and at most 1, not {given!r}.")
    return float(given)


def _contamination(given: Any) -> float:
    if given is None:
        return 0.0
    if not isinstance(given, Real) or not 0 <= float(given) < 0.5:
        raise InputError(
            f"contamination must be at least 0 and under 0.5, as 0.05 is for 5%; got {given!r}."
        )
    return float(given)


def column_name(given: Any) -> str | None:
    """A frame's columns may be named by numbers."""
    return None if given is None else str(given)


def column_list(given: Sequence[str] | None) -> list[str]:
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | Integral) else [str(name) for name in given]


def column_types(given: Any) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f'types must be a dict such as {{"ward": "category"}}, not {given!r}.')
    return {str(name): str(type_) for name, type_ in given.items()}


def _seed(given: Any) -> int:
    if given is None or isinstance(given, np.random.RandomState):
        return int((given or np.random.RandomState()).randint(2**31))
    if not isinstance(given, Integral) or not 0 <= int(given) < 2**63:
        raise InputError(f"The seed must be a whole number of at least 0, not {given!r}.")
    return int(given)


def _column_or_values(X: Any, column: str | None, given: Any) -> tuple[str | None, Any]:
    """`y` and `groups` may name a column, which then takes that role."""
    is_name = isinstance(given, str) and not os.path.isfile(given)
    if is_name and (is_frame(X) or not _LABEL_FILE.search(given)):
        return given, None
    # detector.fit(frame, frame["species"]) must not make the label a feature too.
    name = getattr(given, "name", None)
    if column is None and is_frame(X) and _is_column_of(X, name, given):
        return name, given
    return column, given


def _is_column_of(frame: Any, name: Any, values: Any) -> bool:
    if not isinstance(name, str | Integral) or name not in list(frame.columns):
        return False
    # Any series that came from an array may be named 0.
    return isinstance(name, str) or bool(values.equals(frame[name]))
