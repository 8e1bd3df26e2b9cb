"""Taking a model's p-values from other known inputs."""

from dataclasses import replace

import numpy as np

from oodit.core import Calibrator, Source, is_flagged
from oodit.errors import InputError, counted, warn
from oodit.kinds.abilities import InTime
from oodit.model.maps import MapScale, map_levels, raw_maps
from oodit.model.model import Model

_FEW_INPUTS = 100
#: Among inputs of which chance would flag this many, it is no accident if none is flagged.
_SURELY_SOME = 20


def recalibrated(model: Model, source: Source) -> Model:
    """A check, too, compares a batch with these inputs from now on."""
    scores, levels, tally, kind = [], [], model.new_tally(), model.kind
    for scored in model.stream(source):
        tally.add(model.observe(scored))
        if len(batch := scored.batch):
            scores.append(scored.scores[batch.rows])
            maps = raw_maps(kind, model.ensemble, batch, scored.encodings)
            levels.append(map_levels(maps, len(batch)))
        if batch.past is not None and isinstance(kind, InTime):
            kind = kind.continued(batch.past.endings)
    if not scores:
        raise InputError(f"{source.title} has no readable input to calibrate on.")
    if tally.unreadable:
        warn(f"{source.title}: leaving out {tally.unreadable:,} unreadable inputs.")
    profile = model.profile.mixed(tally, 1.0)
    return replace(
        model,
        kind=kind,
        calibrator=model.calibrator.refitted(np.concatenate(scores)),
        explaining=replace(model.explaining, map_scale=MapScale.fit(np.concatenate(levels))),
        profile=replace(profile, readable=tally.readable, unreadable=tally.unreadable),
        additions=model.additions and replace(model.additions, narrow_calibration=None),
    )


def warn_of_poor_sample(old: Calibrator, new: Calibrator, alpha: float, title: str) -> None:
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
        low, high = new.summary(alpha)["false_alarm_range"]
        warn(
            f"Calibrating on only {counted(count, 'input')}, in place of {len(old):,}. At alpha = "
            f"{alpha:g}, the real false-alarm rate may be anywhere from {low:.1%} to {high:.1%}."
        )
