"""Each way in which a batch is compared with the known data, and the result in words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oodit.core import Array, is_flagged
from oodit.core.cells import shortened
from oodit.errors import joined
from oodit.jobs.check.two_sample import (
    LEAST_EFFECT,
    Change,
    largest_rise,
    latent_shift,
    replaced_share,
)
from oodit.kinds.abilities import Columns, Variable
from oodit.model.model import Model
from oodit.model.profile.data_profile import DataProfile, Tally
from oodit.model.profile.histogram import EMPTY, Histogram
from oodit.model.profile.variation import Variation

#: How the significance is shared out. Within a column, it goes to its gaps and to its values.
_SHARES = {"unknown": 0.2, "unreadable": 0.05, "column": 0.5, "classes": 0.1, "latent": 0.15}
_FOR_GAPS = 0.2
#: What one changed column can set off, and by more than its own size.
_SYMPTOMS = ("unknown", "classes", "latent")
#: A column is named if it has this share of the blame, and twice as much as the next.
_LEAST_BLAME = 0.25
_MOST_NAMED, _MOST_BARS, _LONGEST_NAME = 3, 12, 200
#: However much the known days varied, this share of flags or of gaps is no ordinary day.
_HALF = 0.5
#: A column is frozen if it holds one value this many times longer than it ever did.
_LONGER = 1.5


class Comparison(NamedTuple):
    #: One of `_SHARES`.
    test: str
    name: str
    change: Change
    words: str
    #: For a chart: each bin's name, and its share of the known inputs and of the batch.
    bars: Sequence[tuple[str, float, float]] = ()
    #: Whether a column is stuck or has gone empty, of which no estimate can tell the harm.
    is_broken: bool = False

    @property
    def is_fault(self) -> bool:
        """Whether it is more than a shift, and so fails a batch whatever its accuracy."""
        return self.is_broken or self.test in ("empty", "unreadable", "limit")

    def fails(self, significance: float) -> bool:
        return self.change.p_value <= significance and self.change.effect >= LEAST_EFFECT

    def rank(self, significance: float) -> tuple[bool, bool, float]:
        """Failures come first: causes before their symptoms, and of each the largest. The size of
        what may be chance says less than its p-value."""
        if not self.fails(significance):
            return True, False, self.change.p_value
        return False, self.test in _SYMPTOMS, -self.change.effect

    def to_dict(self) -> dict[str, Any]:
        figures = {"effect": self.change.effect, "p_value": min(self.change.p_value, 1.0)}
        text = f"{self.name}: {self.words}"
        return {"test": self.test, "name": self.name, "text": text} | figures


def levels_for(alpha: float) -> list[float]:
    """The p-values at which inputs are counted: a few gross ones show below alpha, and many mild
    ones above it."""
    return [alpha, alpha / 5, min(5 * alpha, max(alpha, 0.5))]


def compare(model: Model, tally: Tally) -> list[Comparison]:
    profile, found = model.profile, [_unreadable(model, tally)]
    if tally.readable:
        found.append(_unknown(model, tally))
        variables = Columns.of(model.kind).variables()[: len(profile.histograms)]
        found += [_column(profile, tally, at, each) for at, each in enumerate(variables)]
        found += _latents(profile, tally)
        if len(model.classes.names) > 1 and len(profile.classes) and tally.classes.any():
            found.append(_classes(profile, tally, model.classes.names))
    tests = [each.test for each in found]
    factors = {test: tests.count(test) / share for test, share in _SHARES.items()}
    return [each._replace(change=_times(each.change, factors[each.test])) for each in found]


def compare_flags(model: Model, counts: Array, alpha: float) -> Comparison:
    """The one of `compare` that needs only p-values: `counts` is their `Calibrator.tally`."""
    tally = model.new_tally(levels_for(alpha))
    tally.flagged = counts @ is_flagged(model.calibrator.levels[:, None], tally.levels)
    tally.readable = int(counts.sum())
    found = _unknown(model, tally)
    return found._replace(change=_times(found.change, 1 / _SHARES["unknown"]))


def _times(change: Change, factor: float) -> Change:
    return change._replace(p_value=change.p_value * factor)


def percent(share: float) -> str:
    """Only 0 and 1 are shown as 0% and 100%."""
    if 0 < share < 0.0005 or 0.9995 < share < 1 - 1e-9:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if not 1e-9 < min(share, 1 - share) < 0.095 else f"{share:.1%}"


def _share_words(known: float, new: float, trait: str) -> str:
    return f"{percent(new)} {trait} (known: {percent(known)})"


def _either_way(
    known: Array, new: Array, sizes: tuple[float, float], variation: Variation | None, looks: int
) -> tuple[Change, bool]:
    """The share that has most surely changed, and whether it rose."""
    both = [np.concatenate([shares, 1 - shares]) for shares in (known, new)]
    change = largest_rise(both[0], both[1], sizes, variation, math.log(2 * looks))
    place = change.place % len(known)
    shares = float(known[place]), float(new[place])
    return Change(change.effect, change.p_value, place, *shares), change.place < len(known)


def _unreadable(model: Model, tally: Tally) -> Comparison:
    readable, unreadable = model.profile.readable, model.profile.unreadable
    known = np.array([unreadable / (readable + unreadable)])
    new = np.array([tally.unreadable / len(tally)])
    change = largest_rise(known, new, (readable + unreadable, len(tally)), None, 0)
    words = _share_words(change.known, change.new, "cannot be read")
    return Comparison("unreadable", "unreadable inputs", change, words)


def _unknown(model: Model, tally: Tally) -> Comparison:
    """The p-values share one calibration set, which is why this too is a test of two samples."""
    calibration = model.calibrator
    known = np.array([calibration.highest_chance(level) for level in tally.levels])
    new, sizes = tally.flagged / tally.readable, (calibration.effective_size, tally.readable)
    is_gross = new[0] >= _HALF >= 2 * tally.levels[0]
    variation = None if is_gross else model.profile.flag_variation
    change = largest_rise(known, new, sizes, variation, math.log(len(known)))
    words = _share_words(known[0], new[0], "flagged")
    if change.place and new[0] < 2 * known[0]:
        trait = f"stranger than {100 * (1 - tally.levels[change.place]):.6g}% of known ones"
        words += f", and {percent(change.new)} {trait}"
    blames = [*tally.blamed.most_common(2), ("", 0), ("", 0)]
    (column, count), (_, runner_up) = blames[:2]
    if count and count >= max(_LEAST_BLAME * tally.blamed.total(), 2 * runner_up):
        words += f", most often odd in {column}"
    return Comparison("unknown", "unknown inputs", change, words)


def _latents(profile: DataProfile, tally: Tally) -> list[Comparison]:
    found = []
    for known, sums in zip(profile.latents, tally.sums, strict=True):
        change = latent_shift(known, sums, tally.readable)
        column = known.latent.column
        name = "the inputs as a whole" if column is None else f"{column}, as a whole"
        share = percent(replaced_share(known, change))
        words = f"shifted as if at least {share} of the inputs were new ones"
        found.append(Comparison("latent", name, change, words))
    return found


def _classes(profile: DataProfile, tally: Tally, classes: list[Any]) -> Comparison:
    known = np.pad(profile.classes, (0, len(classes) - len(profile.classes)))
    names = [shortened(str(name), _LONGEST_NAME) for name in classes]
    change, words = _mix(known, tally.classes, names, profile.class_variation, len(names))
    bars = _bars(names, known, tally.classes, in_order=False)
    return Comparison("classes", "predicted classes", change, words, bars)


def _mix(
    known: Array, new: Array, names: list[str], variation: Variation | None, looks: int
) -> tuple[Change, str]:
    """Of categories: each one alone, and all that grew. Those are one of 2^K possible sets."""
    sizes = known.sum(), new.sum()
    known, new = known / sizes[0], new / sizes[1]
    alone, _ = _either_way(known, new, sizes, variation, 2 * looks)
    grown = [place for place in np.argsort(known - new) if new[place] > known[place]]
    before, after = (np.array([shares[grown].sum()]) for shares in (known, new))
    together = largest_rise(before, after, sizes, variation, (len(known) + 1) * math.log(2))
    if _surest([alone, together]) == 0 or len(grown) <= 1:
        # Of two categories, the one that rose says more.
        place = grown[0] if len(grown) == 1 and np.sum(known > new) == 1 else alone.place
        return alone, _share_words(known[place], new[place], names[place])
    named = [names[place] for place in grown[:_MOST_NAMED]]
    more = [f"{len(grown) - _MOST_NAMED:,} more"] if len(grown) > _MOST_NAMED else []
    return together, _share_words(together.known, together.new, f"in {joined(named + more)}")


def _surest(changes: list[Change]) -> int:
    """The place of the one with the least p-value, among those that are large enough if any is."""
    keys = [(each.effect < LEAST_EFFECT, min(each.p_value, 1), -each.effect) for each in changes]
    return keys.index(min(keys))


def _column(profile: DataProfile, tally: Tally, place: int, variable: Variable) -> Comparison:
    histogram, new = profile.histograms[place], tally.counts[place]
    known, names = histogram.expected(new), _bin_names(histogram, variable)
    sizes = known.sum(), new.sum()
    shares = known[EMPTY:] / sizes[0], new[EMPTY:] / sizes[1]
    gaps, _ = _either_way(*shares, sizes, histogram.gap_variation, 2)
    trait, is_broken = names[EMPTY + gaps.place], gaps.new - gaps.known >= _HALF
    found = [(_times(gaps, 1 / _FOR_GAPS), _share_words(gaps.known, gaps.new, trait))]
    filled = known[:EMPTY], new[:EMPTY]
    if filled[0].any() and filled[1].any():
        if variable.categories:
            looks = len(variable.categories) + 1
            change, words = _mix(*filled, names, histogram.variation, looks)
        else:
            change, words = _quantity(histogram, filled[1], variable)
            words += _means(histogram, tally.totals[place] / filled[1].sum(), variable)
        if tally.lowest[place] == tally.highest[place]:
            stuck = _stuck(histogram, filled[1].sum(), variable)
            is_broken |= stuck is not None and not variable.categories
            change = change if stuck is None or _surest([change, stuck]) == 0 else stuck
            if not variable.categories:
                ends = dict.fromkeys(variable.show(float(end)) for end in histogram.edges[[0, -1]])
                value = variable.show(float(tally.lowest[place]))
                words = f"always {value} (known: {' to '.join(ends)})"
        found.append((_times(change, 1 / (1 - _FOR_GAPS)), words))
    change, words = found[_surest([change for change, _ in found])]
    bars = _bars(names, known, new, in_order=not variable.categories)
    return Comparison("column", variable.name, change, words, bars, is_broken)


def _means(histogram: Histogram, mean: float, variable: Variable) -> str:
    if histogram.mean is None or not np.isfinite(mean):
        return ""
    known, new = variable.show(histogram.mean), variable.show(float(mean))
    return "" if known == new else f", with a mean of {new} (known: {known})"


def _stuck(histogram: Histogram, count: float, variable: Variable) -> Change | None:
    """For cells that all hold one value. The known days may have differed in their level, but that
    excuses no day without any movement."""
    known, run = histogram.counts[:EMPTY], variable.longest_run or histogram.longest_run
    if run is None or count <= _LONGER * run:
        return None
    if variable.longest_run:  # its bins say nothing, but runs that long were the rarest
        return Change(math.pi, (run / (run + 1)) ** (count - 1))
    # No value is commoner than its bin. The known share is a sample's, so it is taken high.
    commonest = known.max() / known.sum()
    commonest = min(commonest + 3 * math.sqrt((1 - commonest) / known.sum()), 1)
    change = Change(2 * math.acos(math.sqrt(commonest)), commonest ** (count - 1))
    return change if change.effect >= LEAST_EFFECT else None


def _quantity(histogram: Histogram, new: Array, variable: Variable) -> tuple[Change, str]:
    """By the share on either side of each cut, as in Kolmogorov and Smirnov's test."""
    known = histogram.counts[:EMPTY]
    sizes = known.sum(), new.sum()
    below = np.cumsum(known)[:-1] / sizes[0], np.cumsum(new)[:-1] / sizes[1]
    change, rose = _either_way(*below, sizes, histogram.variation, len(known) - 1)
    edge = variable.show(float(histogram.edges[change.place]))
    is_under = _are_under(histogram)[change.place]
    if rose:
        side = "under" if is_under else "at most"
        return change, _share_words(change.known, change.new, f"{side} {edge}")
    side = "at least" if is_under else "over"
    return change, _share_words(1 - change.known, 1 - change.new, f"{side} {edge}")


def _are_under(histogram: Histogram) -> Array:
    """Whether each cut lies under its edge. The next one then lies over the same edge."""
    return np.append(np.diff(histogram.edges) == 0, False)


def _bin_names(histogram: Histogram, variable: Variable) -> list[str]:
    if variable.categories:
        names = [shortened(variable.categories[code], _LONGEST_NAME) for code in histogram.edges]
        return ["rare or new", *names, "empty", "of another type"]
    edges = [variable.show(float(edge)) for edge in histogram.edges]
    is_under = _are_under(histogram)
    sides = np.select([is_under, np.roll(is_under, 1)], ["under ", ""], "up to ")
    inner = [side + edge for side, edge in zip(sides.tolist(), edges, strict=True)]
    return [*inner, f"over {edges[-1]}", "empty", "of another type"]


def _bars(
    names: list[str], known: Array, new: Array, in_order: bool
) -> list[tuple[str, float, float]]:
    """Of many categories, those that changed most."""
    known, new = known / known.sum(), new / new.sum()
    places = np.flatnonzero(np.maximum(known, new) >= 0.002)
    if not in_order:
        places = places[np.argsort(-np.abs(new - known)[places], kind="stable")][:_MOST_BARS]
    return [(names[place], float(known[place]), float(new[place])) for place in places]
