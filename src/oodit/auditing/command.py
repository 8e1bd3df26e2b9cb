"""What an audit recommends, as a command and as Python."""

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


def _reading_flags(settings: Settings) -> list[str]:
    """What `oodit fit` must be told to read the data as this audit did."""
    reading = settings.reading
    given = [
        *reading.roles.state().items(),
        *[("time", reading.time), ("series", reading.series)],
        *[("text", reading.text), ("kind", reading.kind), ("seed", settings.seed or None)],
        *[("ignore", name) for name in reading.ignore],
        *[("keep", name) for name in reading.keep],
        *[("type", f"{name}={type_}") for name, type_ in reading.types.items()],
        *[("sheet", reading.sheet), ("contamination", settings.contamination or None)],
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


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _uses_own_objects(compared: Sequence[ViewParts], chosen: Recommendation) -> bool:
    used = (part for view in compared if view.name in chosen.views for part in view)
    return any(isinstance(part, OwnPart) or part.name == "module" for part in used)


def _chosen_options(training: TrainingSet, chosen: Recommendation) -> dict[str, Any]:
    """The names of views other than the default ones spell out every option."""
    if not chosen.is_default:
        return {}
    return training.builder.options_taken_by(training.build_views(chosen.views))


def fit_command(
    training: TrainingSet, settings: Settings, compared: Sequence[ViewParts], chosen: Recommendation
) -> str | None:
    """None if it needs an object of the user's, which the command line cannot take."""
    network = settings.network
    if _uses_own_objects(compared, chosen) or not (network is None or _is_path(network)):
        return None
    given = [("network", network), *_chosen_options(training, chosen).items()]
    given += [("view", view) for view in chosen.views if not chosen.is_default]
    words = [training.source.name or "DATA", *_reading_flags(settings), *_as_flags(given)]
    return shlex.join(["oodit", "fit", *words, "-o", "model.oodit"])


def python_call(
    training: TrainingSet, settings: Settings, compared: Sequence[ViewParts], chosen: Recommendation
) -> str:
    """What was passed as an object goes by the name of that argument of `oodit.audit`."""
    reading = settings.reading
    options: dict[str, Any] = {"kind": reading.kind, **reading.roles.state(), "text": reading.text}
    options |= {"ignore": list(reading.ignore), "keep": list(reading.keep), "sheet": reading.sheet}
    options |= {"time": reading.time, "series": reading.series}
    options |= {"types": dict(reading.types), "random_state": settings.seed}
    options |= {"contamination": settings.contamination} | _chosen_options(training, chosen)
    keywords = [f"{name}={value!r}" for name, value in options.items() if value]
    if settings.network is not None:
        keywords.insert(0, f"network={_written(settings.network, 'network')}")
    if not chosen.is_default:
        is_own = _uses_own_objects(compared, chosen)
        views = map(_own_view if is_own else repr, chosen.views)
        keywords.insert(0, f"views=[{', '.join(views)}]")
    arguments = [repr(training.source.name) if training.source.name else "X"]
    if settings.labels is not None:
        arguments.append(_written(settings.labels, "y"))
    for name, data in (("calibration", settings.calibration), ("groups", settings.groups)):
        if data is not None:
            arguments.append(f"{name}={_written(data, name)}")
    return f"oodit.Detector({', '.join(keywords)}).fit({', '.join(arguments)})"


def _written(given: Any, name: str) -> str:
    return repr(os.fspath(given)) if _is_path(given) else name


def _own_view(view: str) -> str:
    left, right = split_view(view.replace("#", "-"))
    representation = repr(left) if parse_part(left)[0] in REPRESENTATIONS.names() else "your_model"
    scorer = repr(right) if parse_part(right)[0] in SCORERS.names() else "your_scorer"
    return f"oodit.View({representation}, {scorer})"
