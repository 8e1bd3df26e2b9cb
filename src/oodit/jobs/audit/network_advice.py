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


def _fullest(layers: Sequence[Figures]) -> int:
    """A backbone stands for photos and texts. Early layers have yet to build what it has, so they
    have lost nothing until the layer that comes closest."""
    key = "neighbours_kept" if layers[-1]["probe_auroc"] is None else "probe_auroc"
    return max(range(len(layers)), key=lambda place: layers[place][key])


def headline(layers: Sequence[Figures], is_against_input: bool) -> str:
    last, lost = layers[-1], ("forgotten", "unsure")
    is_probed = last["probe_auroc"] is not None
    if last["diagnosis"] in lost:
        whole = [place for place, layer in enumerate(layers) if layer["diagnosis"] not in lost]
        first = max([*whole, -1 if is_against_input else _fullest(layers)]) + 1
        if first == len(layers):
            misses = "misses" if is_probed else "may miss"
            return f"Your network {misses} the unknown, and no layer does better than its last"
        if is_probed:
            return f"Your network has forgotten the unknown by {_name(layers[first])}"
        return (
            f"Your network may have forgotten the unknown by {_name(layers[first])}, which keeps "
            f"only {layers[first]['neighbours_kept']:.0%} of each input's neighbours"
        )
    if not is_probed:
        return "Without unknown data to try, your network shows no signs of having forgotten"
    if last["diagnosis"] == "alike":
        return "Your network cannot tell this unknown data from the known, and nor can its input"
    return "Your network still holds what tells this unknown data from the known"


def sentences(
    layers: Sequence[Figures],
    is_against_input: bool,
    views: Sequence[Figures],
    recommended: Recommendation,
) -> list[str]:
    last = layers[-1]
    said = [
        f"Its last hidden layer keeps {last['neighbours_kept']:.0%} of each input's neighbours, "
        f"and the input's density with a rank correlation of {last['density_spearman'] or 0:.2f}."
    ]
    if not is_against_input:
        said.append("The pretrained backbone stands for the input in those figures.")
    kept = [float(is_against_input), *(layer["neighbours_kept"] for layer in layers)]
    steepest = max(range(len(layers)), key=lambda place: kept[place] - kept[place + 1])
    if len(layers) > 1 and kept[steepest] - kept[steepest + 1] >= 0.01:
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
