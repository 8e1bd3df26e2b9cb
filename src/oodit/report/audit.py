"""`oodit.audit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oodit.core import runtime
from oodit.errors import noting_warnings
from oodit.fitting.settings import Settings
from oodit.jobs.audit.audit import run_audit
from oodit.methods.view import View
from oodit.options import Options, in_scope
from oodit.report.page import Report


@noting_warnings
def audit(
    X: Any,
    y: Any = None,
    views: Sequence[str | View] | None = None,
    unknown: Any = None,
    *,
    model: Any = None,
    sweep: bool = False,
    calibration: Any = None,
    groups: Any = None,
    **options: Any,
) -> Report:
    """Compare views on your data, and say whether a representation has forgotten the unknown.

    Args:
        X: Known inputs, as for `Detector.fit`.
        y: Their labels, as for `Detector.fit`.
        views: None takes a small grid that suits the data.
        unknown: Inputs that should be flagged: one set, a list of sets, or a dict of named sets.
        model: Your own `TorchModule`, to put first in the default grid.
        sweep: Also train `hybrid` at six weights, to plot accuracy against detection.
        calibration: Known inputs that your own network was not trained on.
        groups: As for `Detector.fit`.
        **options: Any other argument of `Detector`, such as `label`. With `network`, the audit
            follows that classifier layer by layer.
    """
    settings = Settings.of(Options(views, **options), X, y, groups, calibration)
    with runtime.using(**in_scope(settings, "process")):
        found, charts = run_audit(X, settings, unknown, model, sweep)
    forgotten, strangest = found["forgotten_inputs"], found["strangest_training"]
    charts["forgotten"] = [_row(each, each["set"], charts) for each in forgotten]
    charts["strangest"] = [_row(each, found["data"], charts) for each in strangest]
    return Report("audit.html", found, charts)


def _row(item: dict[str, Any], source: str, charts: dict[str, Any]) -> dict[str, Any]:
    """Of a table of inputs."""
    evidence = {"preview": item["preview"], "nearest": item.get("nearest", [])}
    evidence["isPicture"] = charts["preview_style"] == "picture"
    is_numbered = item["id"].isdecimal() and not charts["has_ids"]
    row = {"id": int(item["id"]) if is_numbered else item["id"], "label": item.get("class")}
    row |= {key: item.get(key) for key in ("line", "p_value", "reason")}
    return row | {"source": source, "evidence": evidence}


def for_shell(report: Report) -> Report:
    """With the command as its remedy, in place of the call in Python."""
    return replace(report, _data=report._data | {"remedy": report._data["command"]})
