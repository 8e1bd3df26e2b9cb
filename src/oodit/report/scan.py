"""`oodit.scan`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from oodit import runtime
from oodit.detector import Detector
from oodit.errors import InputError
from oodit.pipeline.settings import Settings
from oodit.report.page import Report
from oodit.scanning.findings import Scan
from oodit.scanning.summary import summarise


@dataclass(frozen=True, repr=False, eq=False)
class ScanReport(Report):
    """A report that also has the result for each input.

    Attributes:
        rows: The table of `Detector.inspect`, with the further columns `label`, `label_score`,
            `suggested_label` and `duplicate_of`.
    """

    rows: pd.DataFrame


def scan(
    X: Any,
    y: Any = None,
    *,
    others: Mapping[str, Any] | None = None,
    groups: Any = None,
    **options: Any,
) -> ScanReport:
    """Find the outliers, wrong labels and duplicates in one data set. Nothing is changed.

    Args:
        X: The inputs, in any form that `Detector.fit` takes.
        y: Their labels, as for `Detector.fit`. With `others`, it covers those inputs too.
        others: Further sets by name, such as `{"test": test}`. They are scanned together with `X`,
            and the report says what they share.
        groups: As for `Detector.fit`.
        **options: Any argument of `Detector`, such as `label`. Here `alpha` is about the share of
            the flags that may be false. `contamination` is the share of the inputs that may be
            outliers without lying far off, and is 0.05 unless it is given.
    """
    if others is not None and not isinstance(others, Mapping):
        raise InputError('others must be a dict of named sets, such as {"test": test}.')
    if "X" in (others or ()):
        raise InputError('The name "X" is that of the first set. Give the other set another.')
    sets = {"X": X} | {str(name): data for name, data in (others or {}).items()}
    return scan_report(Detector(**options), sets, y, groups)


def scan_report(detector: Detector, sets: Mapping[str, Any], y: Any, groups: Any) -> ScanReport:
    """The detector lends only its parameters."""
    with runtime.using(
        device=str(detector.device), threads=detector.threads, verbose=detector.verbose
    ):
        first = next(iter(sets.values()))
        found = Scan.run(sets, Settings.of(detector.get_params(deep=False), first, y, groups, None))
        rows = found.table(detector.ambiguous_ratio)
        charts = {"preview_style": found.inputs.training.schema.preview_style}
        return ScanReport("scan.html", summarise(found, rows), charts, rows)
