"""`oodit.audit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oodit.core import runtime
from oodit.fitting.settings import Settings
from oodit.jobs.audit.audit import run_audit
from oodit.methods.view import View
from oodit.options import Options, in_scope
from oodit.report.page import Report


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
        return Report("audit.html", *run_audit(X, settings, unknown, model, sweep))


def for_shell(report: Report) -> Report:
    """With the command as its remedy, in place of the call in Python."""
    return replace(report, _data=report._data | {"remedy": report._data["command"]})
