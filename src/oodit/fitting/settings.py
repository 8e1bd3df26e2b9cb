"""A detector's options, checked, with what the user gave beside the data."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import pandas as pd

from oodit.options import OPTIONS, Options, checked, in_scope
from oodit.sources.frames import is_frame
from oodit.sources.labels import names_column


@dataclass(eq=False, kw_only=True)
class Settings(Options):
    #: None, a value for each input, or a file of those.
    labels: Any = None
    groups: Any = None
    calibration: Any = None
    calibration_labels: Any = None
    #: Those of the columns, if the data is a pandas frame. An estimator is given them again.
    dtypes: dict[str, Any] = field(default_factory=dict)
    #: Whether to ask a model that gives only probabilities for them.
    predicts: bool = False
    #: Frozen networks, which are slow, encode a random sample of at most this many inputs.
    most_embedded: int | None = None
    #: Whether to keep every readable input, however many there are and whatever they copy.
    keeps_all: bool = False
    #: The inputs are one of this many blocks, each of which holds all the repeats of its rows.
    blocks: int = 1
    #: How many of the network's earlier layers to read, beside those of the default views.
    network_layers: int = 0

    @classmethod
    def of(cls, options: Options, X: Any, y: Any, groups: Any, calibration: Any = None) -> Self:
        """The other arguments are those of `Detector.fit`."""
        settings = cls(**{name: checked(options, name) for name in OPTIONS})
        label, settings.labels = _column_or_values(X, settings.label, y)
        group, settings.groups = _column_or_values(X, settings.group, groups)
        settings.label, settings.group = (None if n is None else str(n) for n in (label, group))
        settings.calibration = calibration
        if isinstance(X, pd.DataFrame):
            settings.dtypes = {str(name).strip(): dtype for name, dtype in X.dtypes.items()}
        return settings

    @property
    def expects_later(self) -> bool:
        return not self.keeps_all

    @property
    def seed(self) -> int:
        return self.random_state or 0

    @property
    def forgoes_backbone(self) -> bool:
        return self.network is not None and self.backbone == "none"

    @property
    def shared_options(self) -> dict[str, Any]:
        """They are set on every part that has them."""
        given = in_scope(self, "part") | ({"backbone": None} if self.forgoes_backbone else {})
        return {name: value for name, value in given.items() if value is not None}


def _column_or_values(X: Any, column: str | None, given: Any) -> tuple[str | None, Any]:
    """`y` and `groups` may name a column, which then takes that role."""
    if names_column(given, is_frame(X)):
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
