"""oodit: flag inputs unlike the training data, at a false-alarm rate that you choose."""

import importlib
from typing import TYPE_CHECKING, Any

from oodit.errors import InputError, OoditWarning, naming_extras

if TYPE_CHECKING:
    from oodit.detector import Detector, load, score_report
    from oodit.methods.representations.torch_module import TorchModule
    from oodit.methods.view import View
    from oodit.numerics.forest.model import Forest
    from oodit.numerics.networks.remembering import Remembering
    from oodit.numerics.uncertainty.measures import Uncertainty, decompose
    from oodit.report.audit import audit
    from oodit.report.repair import repair
    from oodit.report.scan import scan
    from oodit.sources.databases.address import sql
    from oodit.watching.prometheus import prometheus

__version__ = "0.1.0"
__all__ = [
    "Detector",
    "Forest",
    "InputError",
    "OoditWarning",
    "Remembering",
    "TorchModule",
    "Uncertainty",
    "View",
    "audit",
    "decompose",
    "load",
    "prometheus",
    "repair",
    "scan",
    "score_report",
    "sql",
]

# Imported on first use, so that `import oodit` and `oodit --help` stay instant.
_MODULES = {
    "Detector": "detector",
    "Forest": "numerics.forest.model",
    "Remembering": "numerics.networks.remembering",
    "TorchModule": "methods.representations.torch_module",
    "Uncertainty": "numerics.uncertainty.measures",
    "View": "methods.view",
    "audit": "report.audit",
    "prometheus": "watching.prometheus",
    "repair": "report.repair",
    "scan": "report.scan",
    "score_report": "detector",
    "decompose": "numerics.uncertainty.measures",
    "load": "detector",
    "sql": "sources.databases.address",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'oodit' has no attribute {name!r}")
    with naming_extras():
        return getattr(importlib.import_module(f"oodit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
