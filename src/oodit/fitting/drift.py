"""A table whose rows drift in time cannot be fitted as if they were independent.

A forward test shows the drift. The cure that costs least is then taken: readings that follow each
other become a series, a column that runs out of its range is judged only for gross faults, and for
any other drift the threshold is set by later rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Calibrator, inputs_needed, is_flagged
from oodit.errors import listed, warn, without_warnings
from oodit.fitting.copies import held_together
from oodit.fitting.cross_fitter import CrossFitter
from oodit.fitting.settings import Settings
from oodit.fitting.splitters import ForwardSplitter, RandomSplitter
from oodit.fitting.training_set import TrainingSet, read_training_set
from oodit.kinds.abilities import Drifts
from oodit.kinds.loading import open_training
from oodit.numerics.sampling import sample_of
from oodit.sources.roles import match_column

_FEWEST_ROWS = 60
_MOST_EARLIER, _MOST_LATER = 25_000, 2000
#: The rows drift if later ones are flagged this many times too often, and not by chance.
_FACTOR, _CHANCE = 2, 0.001
#: They are counted at this level too, where a few hundred rows show more than at alpha.
_WIDE_LEVEL = 0.2
#: A series is fitted with none of these, so whoever gives one wants a table.
_ONLY_FOR_TABLES = (
    *("kind", "views", "network", "probabilities", "keep"),
    *("label", "labels", "group", "groups"),
)


class Drift(NamedTuple):
    #: What the test showed, in words.
    finding: str
    earlier: Array
    later: Array


def recording_times(training: TrainingSet) -> Array | None:
    """Of each input, if they say so and are no series."""
    with without_warnings():
        times = Drifts.of(training.kind).recording_times(training.source)
    return None if times is None else times[training.batch.rows]


def allowing_for_drift(training: TrainingSet, settings: Settings) -> tuple[TrainingSet, list[str]]:
    """The inputs as they must be fitted, and the columns that drift."""
    times = recording_times(training)
    if times is None or (drift := _forward_test(training, times, settings)) is None:
        return training, []
    kind = Drifts.of(training.kind)
    drifting = kind.drifting_columns(drift.earlier, drift.later)
    found = (
        f"The rows drift in time{f', most of all in {listed(drifting)}' * bool(drifting)}: a fit "
        f"on the first two thirds {drift.finding}."
    )
    settings = replace(settings, calibration=training.calibration)
    may_be_series = all(getattr(settings, n) is None for n in (*_ONLY_FOR_TABLES, "calibration"))
    time = kind.time_of_series(training.batch.values, times, drifting)
    is_set_aside = match_column([*(settings.ignore or ()), settings.id or ""], time or "")
    if may_be_series and time and is_set_aside is None:
        warn(
            f"{found} So they are fitted as a series, as --time {time} (time= in Python) would do, "
            "and each is judged by its recent past. To fit a table, pass --kind table."
        )
        settings = replace(settings, time=time)
        with without_warnings():  # the first reading gave them
            return read_training_set(*open_training(training.source, settings), settings), []

    cures = []
    if runaway := kind.runaway_columns(drift.earlier, drift.later, settings):
        cures.append(f"sees only gross faults in {listed(runaway)}, which keep leaving their range")
        with without_warnings():
            steady = kind.without(runaway, training.batch.values)
            training = read_training_set(steady, training.source, settings)
        times = recording_times(training)
        assert times is not None
    is_cured = bool(runaway) and _forward_test(training, times, settings) is None
    if not is_cured:
        cures.append("takes its threshold from later rows, so that its rate is an estimate")
        training = replace(training, splitter=ForwardSplitter.of_times(times, training.seed))
    warn(
        f"{found} So the fit {', and '.join(cures)}. To judge each row by its recent past, pass "
        "--time COLUMN (time= in Python)."
    )
    return training, list(dict.fromkeys(runaway + drifting * (not is_cured)))


def _forward_test(training: TrainingSet, times: Array, settings: Settings) -> Drift | None:
    """Fits on the first two thirds, and scores the last."""
    splitter = training.splitter
    assert isinstance(splitter, RandomSplitter)
    rows = np.flatnonzero(np.isfinite(times) & ~training.is_extra)
    rows = rows[np.argsort(times[rows], kind="stable")]
    earlier, later = np.split(rows, [2 * len(rows) // 3])
    if (labels := training.labels) is not None:  # a class that was recorded later is no drift
        seen, sizes = np.bincount(labels[earlier], minlength=labels.max() + 1), np.bincount(labels)
        later = later[(2 * seen >= sizes)[labels[later]]]
    earlier = sample_of(earlier, _MOST_EARLIER, training.seed)
    later = later[sample_of(np.arange(len(later)), _MOST_LATER, training.seed)]
    groups = held_together(splitter.originals, splitter.groups)
    is_one_group = groups is not None and len(np.unique(groups[earlier])) < 2
    if 3 * len(later) < _FEWEST_ROWS or is_one_group:
        return None
    with without_warnings():  # the fit itself gives them
        fitter = CrossFitter(training, training.views_for(settings.views)[0])
    needs = fitter.needs("split", inputs_needed(settings.alpha))
    result = fitter.run(splitter.for_fit(needs, earlier))
    calibration, held = result.calibrator, fitter.held_out(result.fitted, later)
    p_values = calibration.p_values(result.fusion.apply(held.scores, held.nearest))
    for level in (max(settings.alpha, calibration.resolution), _WIDE_LEVEL):
        is_low = is_flagged(p_values, level)
        lasts = is_low[len(later) // 2 :].mean() >= _FACTOR * level  # or it was one incident
        if lasts and _are_too_many(p_values, calibration, level):
            finding = f"gives {is_low.mean():.0%} of the last third a p-value up to {level:.2g}"
            return Drift(finding, training.batch.values[earlier], training.batch.values[later])
    return None


def _are_too_many(p_values: Array, calibration: Calibrator, level: float) -> bool:
    """They share one calibration set, so their count varies more than a binomial's."""
    from scipy.stats import betabinom

    flagged, size = is_flagged(p_values, level).sum(), len(calibration) + 1
    steps = round(calibration.chance(level) * size)
    chance = betabinom.sf(flagged - 1, len(p_values), steps, size - steps)
    return bool(flagged >= _FACTOR * level * len(p_values) and chance <= _CHANCE)
