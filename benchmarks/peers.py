"""The peers, with their defaults, on one task's features. Runs in the peers' environment.

Each is asked for 5% false alarms in its own way. One that has no way gets the 95th percentile of
its training scores.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
from sklearn.metrics import roc_auc_score

#: Gives the scoring function and the threshold.
Fitted = tuple[Callable[[Any], Any], float]


def _pyod(detector: Any, train: Any) -> Fitted:
    detector.contamination = 0.05
    detector.fit(train)
    return detector.decision_function, detector.threshold_


def pyod_auto(train: Any, labels: Any) -> Fitted:
    from pyod.utils.ad_engine import ADEngine

    engine = ADEngine()
    return _pyod(engine.build_detector(engine.plan_detection(engine.profile_data(train))), train)


def pyod_named(name: str) -> Callable[[Any, Any], Fitted]:
    def fit(train: Any, labels: Any) -> Fitted:
        module = __import__(f"pyod.models.{name.lower()}", fromlist=[name])
        return _pyod(getattr(module, name)(), train)

    return fit


def pytorch_ood_detectors() -> Any:
    # Its data sets and models import torchvision, which these detectors never use.
    vision = ("", ".datasets", ".datasets.utils", ".transforms", ".transforms.functional")
    stand_ins = [f"torchvision{part}" for part in vision]
    stand_ins += [f"pytorch_ood.{part}" for part in ("dataset", "model", "loss")]
    sys.modules.update({name: MagicMock() for name in stand_ins})
    from pytorch_ood import detector

    for name in stand_ins:  # transformers would take them for the real thing
        del sys.modules[name]
    return detector


def pytorch_ood_named(name: str) -> Callable[[Any, Any], Fitted | None]:
    def fit(train: Any, labels: Any) -> Fitted | None:
        import torch

        detectors = pytorch_ood_detectors()
        if name == "Mahalanobis" and not labels.any():
            return None
        detector = getattr(detectors, name)(
            None, **({"k": len(train)} if name == "KNN" and len(train) < 50 else {})
        )
        detector.fit_features(torch.tensor(train), torch.tensor(labels))

        def score(rows: Any) -> Any:
            return detector.predict_features(torch.tensor(rows)).numpy().ravel()

        return score, np.quantile(score(train[:: 1 + len(train) // 2000]), 0.95)

    return fit


def cleanlab(train: Any, labels: Any) -> Fitted:
    from cleanlab.outlier import OutOfDistribution

    detector = OutOfDistribution()
    threshold = np.quantile(-detector.fit_score(features=train, verbose=False), 0.95)
    return lambda rows: -detector.score(features=rows), threshold


def sklearn_isolation_forest(train: Any, labels: Any) -> Fitted:
    from sklearn.ensemble import IsolationForest

    detector = IsolationForest(contamination=0.05, random_state=0).fit(train)
    return lambda rows: -detector.decision_function(rows), 0.0


PEERS: dict[str, Callable[[Any, Any], Fitted | None]] = {
    "PyOD auto": pyod_auto,
    "pytorch-ood KNN": pytorch_ood_named("KNN"),
    "cleanlab": cleanlab,
    "scikit-learn IsolationForest": sklearn_isolation_forest,
    "PyOD KNN": pyod_named("KNN"),
    "PyOD LOF": pyod_named("LOF"),
    "pytorch-ood Mahalanobis": pytorch_ood_named("Mahalanobis"),
}


def import_all() -> None:
    """So that imports are not timed."""
    for fit in PEERS.values():
        fit(np.random.default_rng(0).random((60, 4), np.float32), np.arange(60) % 2)


def measure(features: Path) -> dict[str, Any]:
    data, results = dict(np.load(features)), {}
    for name, fit in PEERS.items():
        np.random.seed(0)
        start = time.process_time()
        try:
            if (fitted := fit(data["train"], data["labels"])) is None:
                continue
            (score, threshold), seconds = fitted, time.process_time() - start
            known = score(data["known"])
            sets = {key.removeprefix("unknown/"): score(data[key]) for key in data if "/" in key}
            results[name] = {
                "auroc": {
                    key: roc_auc_score(
                        [0] * len(known) + [1] * len(odd), np.concatenate([known, odd])
                    )
                    for key, odd in sets.items()
                },
                "false_alarm_rate": float(np.mean(known > threshold)),
                "fit_seconds": seconds,
            }
        except (ValueError, RuntimeError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    import_all()
    for path in map(Path, sys.argv[1:]):
        print(f"measuring {path.stem} peers", flush=True)
        path.with_suffix(".peers.json").write_text(json.dumps(measure(path), indent=1))
