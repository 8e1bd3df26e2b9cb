"""From an audit's figures to a diagnosis and a few plain sentences.

Without unknown data the advice rests on proxies, and is worded as a hint.
"""

from collections.abc import Sequence
from typing import Any

Figures = dict[str, Any]

#: Without unknown data, a latent below both has lost most of the input's structure.
_LOW_DENSITY, _LOW_OVERLAP = 0.55, 0.3
#: With it: a probe above this sees the unknown, and a gap in AUROC this wide needs explaining.
_GOOD_PROBE, _GAP = 0.85, 0.1


def diagnose(view: Figures, everything: Sequence[Figures]) -> str:
    """`forgotten`, `scorer` (the latent has what the scorer misses), `alike` (no latent parts
    known from unknown) or `kept`."""
    if view["probe_auroc"] is None:
        lost = (view["density_spearman"] or 0) < _LOW_DENSITY and view[
            "neighbours_kept"
        ] < _LOW_OVERLAP
        return "forgotten" if lost and not view["is_reference"] else "kept"
    found = []
    # One unknown set that is forgotten must not hide behind the mean of the others.
    for name, own in view["unknown"].items():
        if own["probe_auroc"] is None:
            continue
        best = max(other["unknown"][name]["probe_auroc"] for other in everything)
        if max(own["probe_auroc"], own["auroc"]) < min(_GOOD_PROBE, best - _GAP):
            found.append("forgotten")
        elif own["probe_auroc"] - own["auroc"] > _GAP:
            found.append("scorer")
        else:
            found.append("alike" if best < 0.65 else "kept")
    return min(found, key=["forgotten", "scorer", "kept", "alike"].index)


def merit(view: Figures) -> float:
    return float(view["proxy_auroc"] if view["auroc"] is None else view["auroc"])


def best_view(views: Sequence[Figures], fallback: Figures) -> Figures:
    """`fallback` reads the reference, for when every view has forgotten."""
    return max(
        [view for view in views if view["diagnosis"] != "forgotten"] or [fallback], key=merit
    )


def _best_of_each_representation(views: Sequence[Figures]) -> list[Figures]:
    """Each representation under its best scorer."""
    return list({view["representation"]: view for view in sorted(views, key=merit)}.values())


def headline(views: Sequence[Figures]) -> str:
    best_of_each = _best_of_each_representation(views)
    probed = views[0]["probe_auroc"] is not None
    if forgotten := [v["representation"] for v in best_of_each if v["diagnosis"] == "forgotten"]:
        names = " and ".join(forgotten)
        has = "has" if len(forgotten) == 1 else "have"
        return f"{names} {has if probed else 'may have'} forgotten the unknown"
    if not probed:
        return "No representation shows signs of having forgotten"
    if all(view["diagnosis"] == "alike" for view in views):
        return "Nothing here can tell the unknown data from the known"
    if any(view["diagnosis"] == "scorer" for view in views):
        return "The representations remember; the choice of scorer matters"
    return "No representation has forgotten this unknown data"


def sentences(views: Sequence[Figures], best: Figures) -> list[str]:
    said = [_on_representation(view, views) for view in _best_of_each_representation(views)]
    if best["auroc"] is not None:
        said.append(
            f"The best view is {best['view']}, with an AUROC of {best['auroc']:.3f}. It was picked "
            "on this unknown data, so expect a little less on other kinds."
        )
    else:
        said.append(
            f"On stand-ins for unknown data, {best['view']} does best ({best['proxy_auroc']:.3f}). "
            "That is only a hint: a few real unknown inputs, passed with --unknown, say far more."
        )
    if best["accuracy"] is not None:
        top = max(views, key=lambda view: view["accuracy"])
        if top["accuracy"] - best["accuracy"] > 0.01:
            said.append(
                f"It classifies less well than {top['representation']}: "
                f"{best['accuracy']:.1%} against {top['accuracy']:.1%}."
            )
    return [sentence for sentence in said if sentence]


def _on_representation(view: Figures, views: Sequence[Figures]) -> str:
    name, probed = view["representation"], view["probe_auroc"] is not None
    if view["diagnosis"] == "forgotten" and probed:
        weakest = min(s["probe_auroc"] or 1 for s in view["unknown"].values())
        return (
            f"{name} has forgotten: even a probe that is shown the unknown reaches only "
            f"{weakest:.2f} on its latent. No scorer can help; change the representation."
        )
    if view["diagnosis"] == "forgotten":
        return (
            f"{name} may have forgotten: it keeps little of the input's density (Spearman "
            f"{view['density_spearman'] or 0:.2f}) and {view['neighbours_kept']:.0%} of its "
            "neighbours. Unknown inputs that differ only in what it dropped would pass."
        )
    failing = [v for v in views if v["representation"] == name and v["diagnosis"] == "scorer"]
    if not failing:
        return ""
    scores = " and ".join(f"{v['scorer']} {v['auroc']:.2f}" for v in failing)
    return (
        f"{name} keeps the information (probe {view['probe_auroc']:.2f}), so the scorer is at "
        f"fault where detection is weak: {scores}."
    )


def recommended_views(best: Figures, safeguard: Figures) -> list[str]:
    """The best view is best on what was tried. One that keeps the input covers what was not."""
    if best["is_reference"]:
        return [best["view"]]
    return [best["view"], safeguard["view"].replace(":knn", ":knn(trust=0.5)")]
