"""An audit's findings on the user's own network, layer by layer."""

from collections.abc import Sequence

from oodit.jobs.audit.diagnosis import Figures, merit
from oodit.jobs.audit.recommendation import Recommendation
from oodit.methods.spec import parse_part

_SHOWN = ("density_spearman", "neighbours_kept", "auroc", "probe_auroc", "diagnosis")


def layer_figures(view: Figures, head: str | None) -> Figures:
    """`layer` is None for the last hidden one, which is known by the `head` that it `feeds`."""
    layer = parse_part(view["representation"])[1].get("layer")
    return {"layer": layer, "feeds": None if layer else head} | {key: view[key] for key in _SHOWN}


def _name(layer: Figures) -> str:
    if layer["layer"] is not None:
        return f"its layer `{layer['layer']}`"
    return "its last hidden layer" + f", the input of `{layer['feeds']}`" * bool(layer["feeds"])


def headline(layers: Sequence[Figures]) -> str:
    last = layers[-1]
    is_probed = last["probe_auroc"] is not None
    if last["diagnosis"] == "forgotten":
        kept = [place for place, layer in enumerate(layers) if layer["diagnosis"] != "forgotten"]
        first_lost = layers[max(kept, default=-1) + 1]
        has = "has" if is_probed else "may have"
        return f"Your network {has} forgotten the unknown by {_name(first_lost)}"
    if not is_probed:
        if (lost := next((each for each in layers if each["diagnosis"] != "kept"), None)) is None:
            return "Without unknown data to try, your network shows no signs of having forgotten"
        return (
            f"Your network may have forgotten the unknown by {_name(lost)}, which keeps only "
            f"{lost['neighbours_kept']:.0%} of each input's neighbours"
        )
    if last["diagnosis"] == "alike":
        return "Your network cannot tell this unknown data from the known, and nor can its input"
    return "Your network still holds what tells this unknown data from the known"


def sentences(
    layers: Sequence[Figures], views: Sequence[Figures], recommended: Recommendation
) -> list[str]:
    last = layers[-1]
    said = [
        f"Its last hidden layer keeps {last['neighbours_kept']:.0%} of each input's neighbours, "
        f"and the input's density with a rank correlation of {last['density_spearman'] or 0:.2f}."
    ]
    if len(layers) > 1:
        kept = [1.0, *(layer["neighbours_kept"] for layer in layers)]
        steepest = max(range(len(layers)), key=lambda place: kept[place] - kept[place + 1])
        said.append(
            f"It loses most neighbours on the way to {_name(layers[steepest])}: from "
            f"{kept[steepest]:.0%} to {kept[steepest + 1]:.0%}."
        )
    own = [view for view in views if view["representation"] == "network"]
    if own and last["auroc"] is not None:
        best = max(own, key=merit)
        said.append(
            f"The best scorer that was tried on that last layer is `{best['scorer']}` (AUROC "
            f"{merit(best):.3f})."
        )
    reach = "" if recommended.auroc is None else f" Here they reach {recommended.auroc:.3f}."
    if recommended.is_default:
        said.append(
            "The remedy below guards the network as it is, with views of its layers and of the "
            f"input.{reach}"
        )
    else:
        said.append(f"The remedy below keeps the network, with the best of your views.{reach}")
    if last["diagnosis"] == "forgotten":
        said.append(
            "If the network must doubt inputs far from your data by itself, with no guard beside "
            "it, `oodit repair` fine-tunes a copy that does."
        )
    if last["auroc"] is None:
        said.append("A few real unknown inputs, passed with `--unknown`, would say far more.")
    return said
