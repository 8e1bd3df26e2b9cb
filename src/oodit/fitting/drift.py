"""Whether a table that is fitted as if its rows were independent drifts in time."""

import numpy as np

from oodit.calibration.forward import ForwardTest
from oodit.core import Array, inputs_needed, is_flagged
from oodit.errors import listed, warn, without_warnings
from oodit.fitting.copies import held_together
from oodit.fitting.cross_fitter import CrossFitter
from oodit.fitting.splitters import RandomSplitter
from oodit.fitting.training_set import TrainingSet
from oodit.kinds.abilities import Columns
from oodit.numerics.sampling import sample_of

_FEWEST_ROWS = 60
_MOST_EARLIER, _MOST_LATER = 25_000, 2000
#: Drift is announced if later rows are flagged this many times too often, and not by chance.
_FACTOR, _CHANCE = 2, 0.001


def recording_times(training: TrainingSet) -> Array | None:
    """Of each input, if they say so and are taken to be independent."""
    with without_warnings():
        times = Columns.of(training.kind).recording_times(training.source)
    return None if times is None else times[training.batch.rows]


def find_drift(fitter: CrossFitter, times: Array | None, alpha: float) -> ForwardTest | None:
    """Fits on the first two thirds and scores the last. Warns, unless it returns None."""
    from scipy.stats import betabinom

    training = fitter.training
    batch, splitter = training.batch, training.splitter
    if times is None or not isinstance(splitter, RandomSplitter):
        return None
    rows = np.flatnonzero(np.isfinite(times) & ~training.is_extra)
    rows = rows[np.argsort(times[rows], kind="stable")]
    earlier, later = np.split(rows, [2 * len(rows) // 3])
    earlier = sample_of(earlier, _MOST_EARLIER, training.seed)
    later = later[sample_of(np.arange(len(later)), _MOST_LATER, training.seed)]
    groups = held_together(splitter.originals, splitter.groups)
    is_one_group = groups is not None and len(np.unique(groups[earlier])) < 2
    if len(rows) < _FEWEST_ROWS or is_one_group:
        return None
    result = fitter.run(splitter.for_fit(fitter.needs("split", inputs_needed(alpha)), earlier))
    calibration, held = result.calibrator, fitter.held_out(result.fitted, later)
    p_values = calibration.p_values(result.fusion.apply(held.scores, held.nearest))
    level = max(alpha, float(calibration.levels[0]))
    flagged, steps = is_flagged(p_values, level).sum(), is_flagged(calibration.levels, level).sum()
    # The p-values share one calibration set, so their count varies more than a binomial's.
    chance = betabinom.sf(flagged - 1, len(later), steps, len(calibration) + 1 - steps)
    if flagged < _FACTOR * level * len(later) or chance > _CHANCE:
        return None
    columns = Columns.of(training.kind).drifting_columns(batch.values[earlier], batch.values[later])
    test = ForwardTest(p_values, float(calibration.levels[0]), columns)
    most = f", most of all in {listed(columns)}" if columns else ""
    warn(
        f"The rows drift in time{most}. Fitted on the first two thirds, these views flag "
        f"{test.rate(alpha):.0%} of the last third, so false alarms will exceed alpha = {alpha:g}. "
        "To judge each row by its recent past, pass --time COLUMN (time= in Python)."
    )
    return test
