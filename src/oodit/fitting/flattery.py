"""A network finds its own training inputs more familiar than new ones, so they cannot calibrate."""

import numpy as np

from oodit.core import Array
from oodit.errors import InputError, warn
from oodit.fitting.network import outputs_by_agreement
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet
from oodit.methods.representations.user_network import NetworkLayer
from oodit.methods.view import ViewParts

_CURE = (
    "Pass known inputs that it has not seen as --calibration (calibration= in Python). If it has "
    "seen none of this data, a fifth of it will do."
)


def check_not_flattered(training: TrainingSet, views: list[ViewParts], settings: Settings) -> None:
    """For a fit that has no calibration data."""
    if settings.views is None and training.builder.network is not None:
        warn(
            "If your network was trained on this data, its late layers would raise false alarms. "
            f"So the fit leaves them out, and may detect much less. {_CURE}"
        )
        return
    parts = [view.representation for view in views if view.representation.may_know_training_data()]
    # Without labels, the classes of a network's inputs are only its own predictions.
    has_labels = settings.labels is not None or training.batch.records.labels is not None
    for part in parts:
        key = NetworkLayer.name if isinstance(part, NetworkLayer) else part.spec
        logits = training.batch.encodings[key].logits
        if logits is not None and _is_trained_for(logits, training.labels if has_labels else None):
            raise InputError(
                "Your network knows these classes, so it may have been trained on these inputs. "
                f"These views would then flag far more than alpha of new ones. {_CURE}"
            )
    if parts:
        warn(f"If your network was trained on this data, false alarms will exceed alpha. {_CURE}")


def _is_trained_for(logits: Array, labels: Array | None) -> bool:
    """Whether it is over halfway from a guess to being right, or without labels, sure."""
    from scipy.special import softmax

    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    if labels is None:
        return bool(softmax(logits, axis=1).max(axis=1).mean() > (1 + 1 / logits.shape[1]) / 2)
    predicted, sizes = logits.argmax(axis=1), np.bincount(labels)
    outputs = outputs_by_agreement(labels, predicted, len(sizes), logits.shape[1])
    return bool(
        np.mean(np.array(outputs)[labels] == predicted) > (1 + sizes.max() / len(labels)) / 2
    )
