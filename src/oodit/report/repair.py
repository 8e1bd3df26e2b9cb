"""`oodit.repair`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oodit.core import runtime
from oodit.errors import InputError, noting_warnings
from oodit.files import new_folder
from oodit.fitting.outside import is_estimator
from oodit.fitting.settings import Settings
from oodit.jobs.repair.findings import charts_of, figures_of
from oodit.jobs.repair.repair import run_repair
from oodit.jobs.verdict import verdict_of
from oodit.methods.representations.base import ClassifierSource
from oodit.options import REPAIR_OPTIONS, Options, in_scope
from oodit.report.page import Report


@dataclass(frozen=True, repr=False)
class RepairReport(Report):
    #: The repaired copy, or the original if none was better.
    network: Any
    _source: ClassifierSource

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Hugging Face classifier to a new folder, with its tokenizer or processor."""
        with new_folder(Path(path)) as temporary:
            self._source.save(self.network, temporary)


@noting_warnings
def repair(
    network: Any,
    X: Any,
    y: Any = None,
    *,
    calibration: Any = None,
    calibration_y: Any = None,
    groups: Any = None,
    **options: Any,
) -> RepairReport:
    """Fine-tune a copy of your classifier, so that it is unsure of inputs far from your data.

    The result has that copy as `network`, and its report as `to_dict` and `to_html`. The copy is
    at most half a point less accurate on held-out inputs. Your own network is not changed.

    Args:
        network: A torch module, a `TorchModule`, or a Hugging Face classifier's name or folder.
        X: Known inputs, as for `Detector.fit`.
        y: Their labels, unless they bring their own.
        calibration: Labelled inputs that the network was not trained on, by which the strength is
            chosen. Without them, a fifth of `X` is held out.
        calibration_y: The labels of those, unless they bring their own.
        groups: As for `Detector.fit`.
        **options: `label`, `text`, `group`, `sheet`, `epochs`, `random_state`, `device`, `threads`
            or `verbose`, as for `Detector`.
    """
    if other := sorted(options.keys() - {*REPAIR_OPTIONS, "verbose"}):
        raise InputError(
            f"repair takes no {other[0]}. Its options are {', '.join(REPAIR_OPTIONS)}."
        )
    if network is None:
        raise InputError("A repair needs a network: pass --network.")
    if is_estimator(network):
        raise InputError("A repair trains a torch network. This model gives only probabilities.")
    given = Options(network=network, **options)
    settings = Settings.of(given, X, y, groups, calibration)
    of_calibration = Settings.of(
        replace(given, label=settings.label, group=None), calibration, calibration_y, None
    )
    with runtime.using(**in_scope(settings, "process")):
        done = run_repair(X, settings, of_calibration)
    figures = figures_of(done, calibration is not None)
    figures |= verdict_of(not figures["repaired"], is_sure=calibration is not None)
    figures |= {
        "network": done.source.network_name,
        "data": os.fspath(X) if isinstance(X, str | os.PathLike) else None,
    }
    return RepairReport("repair.html", figures, charts_of(done), done.network, done.source)
