"""From format 2 to format 3, which parts the model into smaller objects and has no gaps in them."""

import numpy as np

from oodit.persistence.migrations.manifest import Arrays, Manifest, state_of

_RECORD = {
    **dict.fromkeys(("seed", "choice", "n_training", "training_digests", "n_sampled", "sheet")),
    "contamination": 0.0,
    "n_set_aside": 0,
}
_EXPLAINING = ("explainer", "examples", "known_inputs", "map_scale")


def migrate(manifest: Manifest, arrays: Arrays) -> None:
    objects = manifest["objects"]
    old = objects.pop()["state"]
    for entry in objects:
        _update_object(entry, arrays)

    def added(type_: str, state: Manifest) -> dict[str, int]:
        objects.append({"type": type_, "version": 1, "state": state})
        return {"$object": len(objects) - 1}

    record = {name: old.get(name, unset) for name, unset in _RECORD.items()}
    if old.get("forward") is not None:
        record["drifting_columns"] = state_of(objects, old["forward"]).pop("columns")
    classes = {"names": old["class_names"], "predictor": old["class_predictor"]}
    state_of(objects, old["fusion"])["class_offsets"] = old.get("class_offsets")
    model = {name: old.get(name) for name in ("ensemble", "fusion", "network", "additions")} | {
        "kind": old["schema"],
        "calibrator": added(*_calibrator(old, state_of(objects, old["calibration"]))),
        "classes": added("classes", classes),
        "explaining": added("explaining", {name: old.get(name) for name in _EXPLAINING}),
        "profile": old.get("profile") or added("data-profile", _empty_profile(old, arrays)),
        "record": added("fit-record", record),
    }
    added("model", model)


def _calibrator(model: Manifest, calibration: Manifest) -> tuple[str, Manifest]:
    state = dict(calibration)
    if state["method"] != "given":
        state |= {"contaminated": bool(model.get("contamination")), "grouped": model["grouped"]}
    if model.get("forward") is None:
        return "calibration", state
    type_ = "calibration/forward" if state["method"] == "forward" else "format-2/drifting"
    return type_, state | {"test": model["forward"]}


def _empty_profile(model: Manifest, arrays: Arrays) -> Manifest:
    arrays["no classes"] = np.zeros(0)
    empty = {"histograms": [], "classes": {"$array": "no classes"}, "latents": []}
    return empty | {"readable": model["n_training"], "unreadable": 0}


def _update_object(entry: Manifest, arrays: Arrays) -> None:
    type_, state = entry["type"], entry["state"]
    if type_.startswith("table/"):
        state.pop("optional", None)
    if type_ in ("table/text", "table/vector", "table/image"):
        state["kind"] = state.pop("schema")
    elif type_ == "schema/table":
        state.pop("stand_ins", None)
    elif type_ == "table/profile" and state.get("word_share") is None:
        arrays["no words"] = np.zeros(len(state["columns"]))
        state["word_share"] = {"$array": "no words"}
    elif type_ == "schema/images" and state["from_array"] and not state.get("array_shape"):
        state["array_shape"] = [*state["size"], state["channels"]]
    # These came from format 1, though they may have been saved again since.
    elif type_ == "representation/pretrained" and state.get("settings") is None:
        entry["type"] = "format-1/pretrained"
    elif type_ == "table/category" and any(name[:2] == '"[' for name in state["categories"]):
        entry["type"] = "format-1/category"
