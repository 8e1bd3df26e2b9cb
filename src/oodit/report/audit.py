"""`oodit.audit`."""

from collections.abc import Sequence
from typing import Any

from oodit import runtime
from oodit.auditing.audit import run_audit
from oodit.components.view import View
from oodit.detector import Detector
from oodit.pipeline.settings import Settings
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
    detector = Detector(views, **options)
    return audit_report(
        detector, (X, y, groups, calibration), unknown, model, sweep, in_shell=False
    )


def audit_report(
    detector: Detector,
    given: tuple[Any, Any, Any, Any],
    unknown: Any,
    model: Any,
    sweep: bool,
    in_shell: bool,
) -> Report:
    """`given` holds the data, its labels, its groups and the calibration data."""
    with runtime.using(
        device=str(detector.device), threads=detector.threads, verbose=detector.verbose
    ):
        settings = Settings.of(detector.get_params(deep=False), *given)
        figures, charts = run_audit(given[0], settings, unknown, model, sweep, in_shell)
    return Report("audit.html", figures, charts)
