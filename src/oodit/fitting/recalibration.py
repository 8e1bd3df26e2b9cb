"""Taking a model's p-values from other known inputs."""

from dataclasses import replace

import numpy as np

from oodit.core import Source
from oodit.errors import InputError, warn
from oodit.kinds.abilities import InTime
from oodit.model.additions.spaces import HeldOutInputs, spaces_of
from oodit.model.maps import MapScale, map_levels, raw_maps
from oodit.model.model import Model
from oodit.model.remarks import Remarks


def recalibrated(model: Model, source: Source) -> Model:
    """A check, too, compares a batch with these inputs from now on."""
    scores, levels, tally, kind = [], [], model.new_tally(), model.kind
    remarks, kept = Remarks(), _Sample(model.record.seed)
    spaces = spaces_of(model.ensemble, model.explaining.examples, is_given=True)
    for scored in model.chunks(source):
        remarks += model.remarks_on(scored)
        tally.add(model.observe(scored))
        if len(batch := scored.batch):
            scores.append(scored.scores[batch.rows])
            maps = raw_maps(kind, model.ensemble, batch, scored.encodings)
            levels.append(map_levels(maps, len(batch)))
            kept.add(HeldOutInputs.of(spaces, scored.encodings))
        if batch.past is not None and isinstance(kind, InTime):
            kind = kind.continued(batch.past.endings)
    if not scores:
        raise InputError(f"{source.title} has no readable input to calibrate on.")
    if remarks.are_of_training(model.record.training_digests):
        raise InputError(
            f"{source.title} holds most of the training inputs, which look too familiar to "
            "calibrate on: far more than alpha of new inputs would be flagged. Pass known inputs "
            "that the fit did not see, or none."
        )
    remarks.warn(source.title, model.record.training_digests)
    if tally.unreadable:
        warn(f"{source.title}: leaving out {tally.unreadable:,} unreadable inputs.")
    profile = model.profile.mixed(tally, 1.0)
    return replace(
        model,
        kind=kind,
        held_out=kept.inputs,
        calibrator=model.calibrator.refitted(np.concatenate(scores)),
        explaining=replace(model.explaining, map_scale=MapScale.fit(np.concatenate(levels))),
        profile=replace(profile, readable=tally.readable, unreadable=tally.unreadable),
        additions=model.additions and replace(model.additions, narrow_calibration=None),
    )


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
