"""Calibrators turn a score into a p-value. A new one is a module beside these, and a line here."""

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.few import FewCalibrator
from oodit.calibration.forward import ForwardCalibrator
from oodit.core import Calibrator

#: By the names that a model file stores.
CALIBRATORS: dict[str, type[Calibrator]] = {
    "calibration": FixedCalibrator,
    "calibration/few": FewCalibrator,
    "calibration/forward": ForwardCalibrator,
}
