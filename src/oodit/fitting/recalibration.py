"""Taking a model's p-values from other known inputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from oodit.core import Array, Source, inputs_needed, is_flagged
from oodit.errors import InputError, counted, warn
from oodit.fitting.known_accuracy import LabelledSample
from oodit.fitting.picked_samples import are_false_alarms, check_not_picked
from oodit.kinds.abilities import InTime
from oodit.model.additions.spaces import HeldOutInputs, place, spaces_of
from oodit.model.maps import MapScale, map_levels, raw_maps
from oodit.model.model import Model, Scored
from oodit.model.remarks import Remarks
from oodit.sources.labels import LabelReader

_FEW_INPUTS = 100
#: Fresh rows of a few discrete values can repeat a smaller share of training rows by nature.
_OVERLAP = 0.6


def recalibrate(model: Model, source: Source, alpha: float, labels: Any = None) -> Model:
    """Unless those inputs would make it worse."""
    new, old = calibrated_on(model, source, labels), model.calibrator
    scores, count = new.calibrator.scores, len(new.calibrator)
    flagged = int(is_flagged(old.p_values(scores), max(alpha, old.resolution)).sum())
    found = f"the model flags {flagged:,} of its {counted(count, 'input')}"
    if are_false_alarms(scores, old, alpha):
        warn(
            f"{source.title} holds only false alarms: {found}. They say nothing of the threshold, "
            "so the calibration stays as it was. To let them pass, use oodit update --known."
        )
        return model
    check_not_picked(scores, old, alpha, source.title)
    would_flag_nothing = old.levels[0] <= alpha < new.calibrator.levels[0]
    if old.resolution <= alpha < 1 / (count + 1) or (would_flag_nothing and count < len(old)):
        raise InputError(
            f"{source.title} cannot calibrate: alpha = {alpha:g} takes at least "
            f"{inputs_needed(alpha):,} inputs, and it has {count:,}."
        )
    if 2 * flagged > count:
        warn(
            f"{source.title} is unlike the training data: {found}. The new threshold suits it, but "
            "the views do not, so a new fit on it would detect much more."
        )
    if count < min(_FEW_INPUTS, len(old)) and alpha >= new.calibrator.resolution:
        low, high = new.calibrator.summary(alpha)["false_alarm_range"]
        warn(
            f"Calibrating on only {counted(count, 'input')}, in place of {len(old):,}. At alpha = "
            f"{alpha:g}, the real false-alarm rate may be anywhere from {low:.1%} to {high:.1%}."
        )
    return new


def calibrated_on(model: Model, source: Source, labels: Any = None) -> Model:
    """A check, too, compares a batch with these inputs from now on. If they have labels, they also
    show how accurate the prediction is."""
    predicts = len(model.classes.names) > 1
    if labels is not None and not predicts:
        warn("The model predicts no classes, so the labels of the calibration data are not used.")
    reader, labelled = LabelReader(labels, [source]), LabelledSample(model.record.seed)
    scores, levels, tally, kind = [], [], model.new_tally(), model.kind
    remarks, kept = Remarks(), _Sample(model.record.seed)
    spaces = spaces_of(model.ensemble, model.explaining.examples, is_given=True)
    for scored in model.chunks(source):
        remarks += model.remarks_on(scored)
        tally.add(observed := model.observe(scored))
        given = reader.take(scored.batch.records, source.title)
        if given is not None and predicts and observed.probabilities.size:
            labelled.add(observed.answers(), given[scored.batch.rows])
        if len(batch := scored.batch):
            scores.append(_unexcused(model, scored))
            maps = raw_maps(kind, model.ensemble, batch, scored.encodings)
            levels.append(map_levels(maps, len(batch)))
            kept.add(HeldOutInputs.of(spaces, scored.encodings))
        if batch.past is not None and isinstance(kind, InTime):
            kind = kind.continued(batch.past.endings)
    if not scores:
        raise InputError(f"{source.title} has no readable input to calibrate on.")
    # The digests are of a sample of the training inputs, so each stands for several.
    digests = model.record.training_digests
    trained_on = len(remarks.met) * model.record.n_training / max(len(digests), 1)
    is_part = len(remarks.met) >= 5 and trained_on > _OVERLAP * tally.readable
    if is_part or remarks.are_of_training(digests):
        raise InputError(
            f"{source.title} holds training inputs, which look too familiar to calibrate on: far "
            "more than alpha of new inputs would be flagged. Pass known inputs that the fit did "
            "not see, or none."
        )
    remarks.warn(source.title, model.record.training_digests)
    if tally.unreadable:
        warn(f"{source.title}: leaving out {tally.unreadable:,} unreadable inputs.")
    profile = model.profile.mixed(tally, 1.0)
    model = replace(
        model,
        kind=kind,
        held_out=kept.inputs,
        calibrator=model.calibrator.refitted(np.concatenate(scores)),
        explaining=replace(model.explaining, map_scale=MapScale.fit(np.concatenate(levels))),
        profile=replace(profile, readable=tally.readable, unreadable=tally.unreadable),
        additions=model.additions
        and replace(model.additions, narrow_calibration=None, plain_profile=None),
    )
    return labelled.measured(model, source.title, were_given=labels is not None)


def _unexcused(model: Model, scored: Scored) -> Array:
    """The scores of the readable inputs. One that an update took as a false alarm has the score
    that it had before, since new inputs as strange as it are not excused."""
    scores: Array = scored.scores[scored.batch.rows]
    additions, encodings = model.additions, scored.encodings
    if additions is None or additions.false_alarms is None:
        return scores
    is_excused = additions.false_alarms.are_met_again(place(additions.spaces, encodings))
    if not is_excused.any():
        return scores
    plain = replace(model, additions=replace(additions, false_alarms=None))
    return np.where(is_excused, plain.fused(model.ensemble.score(encodings), encodings)[0], scores)


class _Sample:
    """A bounded random sample: the inputs that draw the lowest numbers stay."""

    def __init__(self, seed: int) -> None:
        self.inputs: HeldOutInputs | None = None
        self._random, self._draws = np.random.default_rng(seed), np.zeros(0)

    def add(self, more: HeldOutInputs | None) -> None:
        if more is None:
            return
        pieces = [each.latents for each in (self.inputs, more) if each is not None]
        latents = {key: np.concatenate([piece[key] for piece in pieces]) for key in more.latents}
        draws = np.append(self._draws, self._random.random(len(more)))
        rows = np.argsort(draws)[: HeldOutInputs.MOST]
        self._draws = draws[rows]
        self.inputs = HeldOutInputs({key: latent[rows] for key, latent in latents.items()})
