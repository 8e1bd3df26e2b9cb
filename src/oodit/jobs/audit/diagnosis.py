"""From a view's figures to one word on it. docs/audit.md measures how far that can be trusted."""

from collections.abc import Sequence
from typing import Any

from oodit.jobs.verdict import verdict_of

Figures = dict[str, Any]

#: Without unknown data, a latent below both has lost most of the input's structure.
_LOW_DENSITY, _LOW_OVERLAP = 0.55, 0.3
#: With it: a probe above this sees the unknown, and a gap in AUROC this wide needs explaining.
_GOOD_PROBE, _GAP, _ALIKE = 0.85, 0.1, 0.65
#: With few inputs a gap must also be this many standard errors: it is the widest of many.
_ERRORS = 3.5
_MERITS = ("auroc", "proxy_auroc", "neighbours_kept")


def diagnose(view: Figures, everything: Sequence[Figures]) -> str:
    """`forgotten`, `scorer` (the latent has what the scorer misses), `alike` (no latent parts
    known from unknown), `unsure` (it keeps the density, but few neighbours) or `kept`."""
    if view["probe_auroc"] is None:
        density, overlap = view["density_spearman"] or 0, view["neighbours_kept"]
        if view["is_reference"] or overlap >= _LOW_OVERLAP:
            return "kept"
        return "forgotten" if density < _LOW_DENSITY else "unsure"
    # One unknown set that is forgotten must not hide behind the mean of the others.
    probed = (name for name, own in view["unknown"].items() if own["probe_auroc"] is not None)
    found = [_diagnose_on(name, view, everything) for name in probed]
    return min(found, key=["forgotten", "scorer", "kept", "alike"].index)


def _diagnose_on(name: str, view: Figures, everything: Sequence[Figures]) -> str:
    if not is_separable(name, everything):
        return "alike"
    own = view["unknown"][name]
    gap = max(_GAP, _ERRORS * standard_error(own))
    kept = _reach(name, [v for v in everything if v["representation"] == view["representation"]])
    is_input = view["is_reference"] and view["representation"].startswith("raw")
    if kept < min(_GOOD_PROBE, _reach(name, everything) - gap) and not is_input:
        return "forgotten"
    return "scorer" if own["probe_auroc"] - own["auroc"] > gap else "kept"


def _reach(name: str, views: Sequence[Figures]) -> float:
    """The best that any of their scorers or probes does on one unknown set."""
    sets = (view["unknown"][name] for view in views)
    return float(max(max(found["auroc"], found["probe_auroc"] or 0) for found in sets))


def standard_error(found: Figures) -> float:
    """Of one view's AUROC on one unknown set."""
    low, high = found["auroc_interval"]
    return float(high - low) / 4


def is_separable(name: str, views: Sequence[Figures]) -> bool:
    """Whether anything tells this set from the known inputs better than luck could."""
    noise = max(standard_error(view["unknown"][name]) for view in views)
    return _reach(name, views) >= max(_ALIKE, min(_GOOD_PROBE, 0.5 + _ERRORS * noise))


def verdict_on(views: Sequence[Figures], has_unknown: bool) -> dict[str, Any]:
    """Only real unknown data can show that nothing was forgotten."""
    found = {view["diagnosis"] for view in views}
    is_sure = has_unknown and "kept" in found and views[0]["probe_auroc"] is not None
    return verdict_of("forgotten" in found, is_sure=is_sure)


def merit(view: Figures) -> float:
    """Without unknown inputs, real or made up, only the structure that a latent keeps can speak."""
    return float(next(view[key] for key in _MERITS if view[key] is not None))


def best_view(views: Sequence[Figures], fallback: Figures) -> Figures:
    """`fallback` reads the reference, for when every view has forgotten."""
    return max(
        [view for view in views if view["diagnosis"] != "forgotten"] or [fallback], key=merit
    )
