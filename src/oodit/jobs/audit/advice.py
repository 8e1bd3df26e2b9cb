"""An audit's findings in a few plain sentences, with the names of parts between backticks.

Without unknown data they rest on proxies, and are worded as hints.
"""

from collections.abc import Sequence

from oodit.errors import joined
from oodit.jobs.audit.diagnosis import Figures, merit
from oodit.jobs.audit.recommendation import Recommendation


def _best_of_each_representation(views: Sequence[Figures]) -> list[Figures]:
    """Each representation under its best scorer, the weakest first."""
    best = {view["representation"]: view for view in sorted(views, key=merit)}
    return sorted(best.values(), key=merit)


def headline(views: Sequence[Figures]) -> str:
    each, probed = _best_of_each_representation(views), views[0]["probe_auroc"] is not None
    if forgotten := [f"`{v['representation']}`" for v in each if v["diagnosis"] == "forgotten"]:
        has = "may have" if not probed else "has" if len(forgotten) == 1 else "have"
        return f"{joined(forgotten)} {has} forgotten the unknown"
    if unsure := [view for view in each if view["diagnosis"] == "unsure"]:
        least = min(unsure, key=lambda view: view["neighbours_kept"])
        return (
            f"`{least['representation']}` keeps only {least['neighbours_kept']:.0%} of each "
            "input's neighbours, so it may have forgotten the unknown"
        )
    if not probed:
        return "Without unknown data to try, no representation shows signs of having forgotten"
    if all(view["diagnosis"] == "alike" for view in views):
        return "Nothing here can tell the unknown data from the known"
    if all(view["diagnosis"] == "scorer" for view in each):
        return "The representations remember, but these scorers do not make full use of it"
    return "No representation has forgotten this unknown data"


def sentences(views: Sequence[Figures], best: Figures, recommended: Recommendation) -> list[str]:
    said = [_on_representation(view, views) for view in _best_of_each_representation(views)]
    said.append(_on_scorers(views))
    if best["auroc"] is not None:
        said.append(f"The best single view is `{best['view']}` (AUROC {merit(best):.3f}).")
    else:
        said.append(
            f"On stand-ins for unknown data, `{best['view']}` does best ({merit(best):.3f}). "
            "That is only a hint: a few real unknown inputs, passed with `--unknown`, say far more."
        )
    if best["accuracy"] is not None:
        top = max(views, key=lambda view: view["accuracy"])
        if top["accuracy"] - best["accuracy"] > 0.01:
            said[-1] += (
                f" Its latent classifies less well than that of `{top['representation']}`: "
                f"{best['accuracy']:.1%} against {top['accuracy']:.1%}."
            )
    return [sentence for sentence in [*said, _on_recommendation(recommended)] if sentence]


def _on_representation(view: Figures, views: Sequence[Figures]) -> str:
    """`view` is its best."""
    name, probed = view["representation"], view["probe_auroc"] is not None
    if view["diagnosis"] == "forgotten" and probed:
        weakest = min(s["probe_auroc"] or 1 for s in view["unknown"].values())
        return (
            f"`{name}` has forgotten: even a probe that is shown the unknown reaches only "
            f"{weakest:.2f} on its latent. Another scorer will not help; change the representation."
        )
    if view["diagnosis"] == "forgotten":
        return (
            f"`{name}` may have forgotten: it keeps little of the input's density (Spearman "
            f"{view['density_spearman'] or 0:.2f}) and {view['neighbours_kept']:.0%} of its "
            "neighbours. Unknown inputs that differ only in what it dropped would pass."
        )
    if not _every_scorer_fails(name, views):
        return ""
    return (
        f"`{name}` keeps the information, but no scorer tried makes full use of it: the best "
        f"reaches {_shortfall(view)}."
    )


def _every_scorer_fails(representation: str, views: Sequence[Figures]) -> bool:
    own = [view for view in views if view["representation"] == representation]
    return len(own) > 1 and all(view["diagnosis"] == "scorer" for view in own)


def _on_scorers(views: Sequence[Figures]) -> str:
    """Leaves out the representations on which every scorer fails: they have their own sentence."""
    failing = [
        view
        for view in sorted(views, key=merit)
        if view["diagnosis"] == "scorer" and not _every_scorer_fails(view["representation"], views)
    ]
    if not failing:
        return ""
    name, shortfall = f"`{failing[0]['view']}`", _shortfall(failing[0])
    if len(failing) == 1:
        return f"The scorer is at fault in {name}: it reaches {shortfall}."
    return f"The scorer is at fault in {len(failing)} views. At worst, {name} gets {shortfall}."


def _shortfall(view: Figures) -> str:
    """On the unknown set where the view is farthest behind the probe."""
    sets = view["unknown"]
    name = max(sets, key=lambda name: (sets[name]["probe_auroc"] or 0) - sets[name]["auroc"])
    where = f" on {name}" if len(sets) > 1 else ""
    return f"{sets[name]['auroc']:.2f}{where}, against {sets[name]['probe_auroc']:.2f} for a probe"


def _on_recommendation(recommended: Recommendation) -> str:
    if recommended.is_default and recommended.auroc is None:
        return "Keep the default views: in our benchmarks they beat what stand-ins pick."
    if recommended.is_default:
        return (
            f"Keep the default views. Fused, they reach {recommended.auroc:.3f}, and nothing here "
            "is clearly better."
        )
    guard = " It adds a view of the input, as a safeguard." * (len(recommended.views) > 1)
    if recommended.auroc is None:
        return "The command below fits that view." + guard
    default = recommended.default_auroc
    against = "" if default is None else f", against {default:.3f} for the default views"
    return (
        f"The command below reaches {recommended.auroc:.3f}{against}.{guard} It was picked on this "
        "unknown data, so expect less on other kinds."
    )
