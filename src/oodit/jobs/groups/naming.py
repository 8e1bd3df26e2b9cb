"""A group's name: what its inputs share, and known ones do not."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oodit.core import Array
from oodit.core.cells import as_text, shortened
from oodit.jobs.groups.finding import Group
from oodit.jobs.groups.flags import Flag
from oodit.kinds.abilities import Columns, Previews, Variable
from oodit.model.model import Model
from oodit.model.profile.histogram import Histogram

_MOST_NAMED, _MOST_READ = 3, 5000
#: A word is in this share of a group, and in less of the known texts.
#: A column's bins differ by at least the other.
_COMMON, _APART = 0.15, 0.6
_WORD = re.compile(r"[^\W\d_]{2,}")


def name_of(group: Group, model: Model) -> str:
    flags, known = group.flags, model.explaining.known_inputs
    named = _columns(group, model)
    if not named and (previews := Previews.of(model.kind)).quotable:
        texts = [previews.as_judged(str(flag.preview)) for flag in flags]
        named = _words(texts, (known and known.excerpts) or ())
    if named:
        return ", ".join(named)
    name, count = Counter(flag.prediction for flag in flags).most_common(1)[0]
    taken = f", taken for {as_text(name)}" if name is not None and 2 * count > len(flags) else ""
    first = flags[0]
    is_numbered = first.line and model.kind.id_column() is None
    return (
        f"like line {first.line}{taken}"
        if is_numbered
        else f"like input {as_text(first.id)}{taken}"
    )


def _words(texts: list[str], known: Sequence[str]) -> list[str]:
    """Common in the group and rare in known texts, which needs no list of stop words."""
    known = known[:: 1 + len(known) // _MOST_READ]
    ours, theirs = (
        Counter(word for text in each for word in dict.fromkeys(_WORD.findall(text.lower())))
        for each in (texts, known)
    )
    shares = {word: count / len(texts) for word, count in ours.items()}
    usual = {word: (theirs[word] + 1) / (len(known) + 50) for word in shares}
    telling = [word for word, share in shares.items() if share >= _COMMON > usual[word]]
    telling.sort(key=lambda word: -shares[word] * math.log(shares[word] / usual[word]))
    return telling[:_MOST_NAMED]


def _columns(group: Group, model: Model) -> list[str]:
    cells = np.stack([flag.cells for flag in group.flags])
    variables = Columns.of(model.kind).variables()
    apart = np.array([*map(_apart, model.profile.histograms, cells.T)])
    places = [int(at) for at in np.argsort(-apart) if apart[at] >= _APART]
    places = places if group.column is None else [*dict.fromkeys([group.column, *places])]
    return [
        f"{variables[at].name} {_usual(group.flags, cells[:, at], variables[at])}"
        for at in places[:_MOST_NAMED]
    ]


def _apart(histogram: Histogram, cells: Array) -> float:
    """The largest difference in the share of a category, or of the values under a cut."""
    change = histogram.count(cells) / len(cells) - histogram.counts / histogram.counts.sum()
    is_ordered = histogram.cuts is not None
    return float(np.abs(change.cumsum()).max() if is_ordered else change.max())


def _usual(flags: list[Flag], cells: Array, variable: Variable) -> str:
    filled = cells[np.isfinite(cells)]
    if 2 * np.isnan(cells).sum() > len(cells):
        return "is empty"
    if 2 * len(filled) >= len(cells) and not variable.categories:
        ends = np.quantile(filled, [0.1, 0.9], method="nearest")
        low, high = (variable.show(float(end)) for end in ends)
        return f"is {low}" if low == high else f"from {low} to {high}"
    # A new category has no code, but a reason quotes it.
    values = Counter(
        variable.categories[int(code)]
        if 0 <= code < len(variable.categories)
        else flag.reason.cell * (flag.reason.column == variable.name)
        for flag, code in zip(flags, cells, strict=True)
    )
    value, count = values.most_common(1)[0]
    return f"is {shortened(value, 200)}" if value and 2 * count > len(cells) else "is odd"
