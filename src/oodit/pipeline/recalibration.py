"""Taking a model's p-values from other known inputs."""

from dataclasses import replace

import numpy as np

from oodit.data.source import Source
from oodit.errors import InputError, counted, warn
from oodit.pipeline.calibration import Calibration, is_flagged
from oodit.pipeline.forward_test import ForwardTest
from oodit.pipeline.maps import MapScale, map_levels
from oodit.pipeline.model import Model
from oodit.pipeline.profile.data_profile import Tally

_FEW_INPUTS = 100
#: Among inputs of which chance would flag this many, it is no accident if none is flagged.
_SURELY_SOME = 20


def recalibrated(model: Model, source: Source) -> Model:
    """A check, too, compares a batch with these inputs from now on."""
    scores, levels = [], []
    tally = Tally(model.profile, len(model.class_names), np.zeros(0))
    for scored in model.stream(source):
        tally.add(model.observe(scored))
        if len(scored.batch):
            scores.append(scored.scores[scored.batch.rows])
            levels.append(map_levels(model.raw_maps(scored), len(scored.batch)))
    if not scores:
        raise InputError(f"{source.title} has no readable input to calibrate on.")
    if tally.unreadable:
        warn(f"{source.title}: leaving out {tally.unreadable:,} unreadable inputs.")
    calibration, forward = Calibration.fit(np.concatenate(scores), "given"), model.forward
    if model.schema.time_channels() is not None:
        calibration.method = "forward"
        blocks = np.array_split(np.concatenate(scores), 5)
        forward = ForwardTest.of_blocks([block for block in blocks if len(block)])
    return replace(
        model.after(source),
        calibration=calibration,
        map_scale=MapScale.fit(np.concatenate(levels)),
        forward=forward,
        profile=model.profile and model.profile.recounted(tally),
        additions=model.additions and replace(model.additions, narrow_calibration=None),
    )


def warn_of_poor_sample(old: Calibration, new: Calibration, alpha: float, title: str) -> None:
    """If the new calibration's inputs are few, or seem to have been picked by their verdict."""
    flagged, count = int(is_flagged(old.p_values(new.scores), alpha).sum()), len(new)
    if flagged >= max(3, count * (1 + alpha) / 2):
        warn(
            f"{title} looks hand-picked: the model flagged {flagged:,} of its {count:,} inputs. "
            "Calibration needs a random sample of known inputs. If these are false alarms that "
            "you picked out, the new model will miss most unknown inputs: keep the old one, and "
            "give them to oodit update --known instead."
        )
    elif not flagged and count * old.chance(alpha) >= _SURELY_SOME:
        warn(
            f"{title} looks hand-picked: the model flagged none of its {count:,} inputs. "
            "Calibration needs a random sample of known inputs, with its false alarms. Without "
            "them, more than alpha of new inputs will be flagged."
        )
    if count < min(_FEW_INPUTS, len(old)) and new.chance(alpha):
        low, high = new.false_alarm_range(alpha)
        warn(
            f"Calibrating on only {counted(count, 'input')}, in place of {len(old):,}. At alpha = "
            f"{alpha:g}, the real false-alarm rate may be anywhere from {low:.1%} to {high:.1%}."
        )
