"""The command that an audit recommends."""

import os
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from oodit.auditing.recommendation import Recommendation
from oodit.components.own_parts import OwnPart
from oodit.components.representations import REPRESENTATIONS
from oodit.components.scorers import SCORERS
from oodit.components.spec import parse_part, split_view
from oodit.components.view import ViewParts
from oodit.pipeline.settings import Settings
from oodit.pipeline.training_set import TrainingSet


def fit_flags(settings: Settings) -> list[str]:
    """What `oodit fit` must be told to read the data as this audit did."""
    reading = settings.reading
    given = [
        *reading.roles.state().items(),
        *[("text", reading.text), ("kind", reading.kind), ("seed", settings.seed or None)],
        *[("ignore", name) for name in reading.ignore],
        *[("keep", name) for name in reading.keep],
        *[("type", f"{name}={type_}") for name, type_ in reading.types.items()],
        ("sheet", reading.sheet),
    ]
    for flag, data in (("label-file", settings.labels), ("calibration", settings.calibration)):
        if data is not None and not (flag == "label-file" and reading.roles.label):
            given.append((flag, data if isinstance(data, str | os.PathLike) else "FILE"))
    return _as_flags(given)


def _as_flags(given: Iterable[tuple[str, Any]]) -> list[str]:
    flags = (
        (f"--{name.replace('_', '-')}", str(value)) for name, value in given if value is not None
    )
    return [word for flag in flags for word in flag]


def fit_command(
    training: TrainingSet,
    flags: Sequence[str],
    compared: Sequence[ViewParts],
    chosen: Recommendation,
) -> str:
    """The names of the views that were `compared` spell out every option."""
    if chosen.is_default:
        taken = training.builder.options_taken_by(training.build_views(chosen.views))
        words = _as_flags(taken.items())
    else:
        used = (part for view in compared if view.name in chosen.views for part in view)
        if any(isinstance(part, OwnPart) or part.name == "module" for part in used):
            return _python_call(chosen.views)
        words = _as_flags(("view", view) for view in chosen.views)
    data = training.source.name or "DATA"
    return shlex.join(["oodit", "fit", data, *flags, *words, "-o", "model.oodit"])


def _python_call(views: Sequence[str]) -> str:
    """The command line cannot take a user's own object."""
    sides = (split_view(view.replace("#", "-")) for view in views)
    written = []
    for left, right in sides:
        ours = parse_part(left)[0] in REPRESENTATIONS.names()
        scorer = repr(right) if parse_part(right)[0] in SCORERS.names() else "your_scorer"
        written.append(f"oodit.View({repr(left) if ours else 'your_model'}, {scorer})")
    return f"oodit.Detector(views=[{', '.join(written)}]).fit(X, y, calibration=X_held_out)"
