"""From format 1 to format 2, which gives each object a version and keeps the parameters."""

import math
from typing import Any

from oodit.persistence.migrations.manifest import Arrays, Manifest, state_of

_TYPES_RENAMED_IN_2 = {
    "panel": "ensemble",
    "judge": "class-predictor",
    "own/module": "representation/module",
}
_MODEL_FIELDS_RENAMED_IN_2 = {
    "panel": "ensemble",
    "judge": "class_predictor",
    "profile": "explainer",
}


def migrate(manifest: Manifest, arrays: Arrays) -> None:
    objects = manifest["objects"]
    manifest["parameters"] = {"$dict": _parameters_of_format_1(objects)}
    for entry in objects:
        entry["type"] = _TYPES_RENAMED_IN_2.get(entry["type"], entry["type"])
        entry["version"] = 1
    model = objects[-1]["state"]
    del model["alpha"]  # now among the parameters
    for old, new in _MODEL_FIELDS_RENAMED_IN_2.items():
        model[new] = model.pop(old)
    if model["explainer"] is not None:
        columns = state_of(objects, model["schema"])["columns"]
        profile = state_of(objects, model["explainer"])
        profile["columns"] = columns
        ranges = arrays[profile["ranges"]["$array"]].tolist()
        for column, ends in zip(columns, ranges, strict=True):
            _give_column_a_type(objects[column["$object"]], ends[0], ends[-1])


def _give_column_a_type(entry: Manifest, lowest: float, highest: float) -> None:
    """Format 1 had one class for all columns."""
    old = entry["state"]
    type_ = "category" if old["type"] == "boolean" else old["type"]
    kept = {
        "number": ["decimal", "unit"],
        "date": ["order"],
        "category": ["categories", "spellings"],
    }
    entry["type"] = f"table/{type_}"
    entry["state"] = {name: old[name] for name in ["name", *kept[type_]]}
    if type_ == "number":
        entry["state"]["known_range"] = None if math.isnan(lowest) else [lowest, highest]
        # It was not stored. This is the one under which the mark would not go without saying.
        entry["state"]["delimiter"] = {",": ",", ".": ";"}.get(old["decimal"])


def _parameters_of_format_1(objects: list[Manifest]) -> dict[str, Any]:
    """Those that left a trace in the model. The views are read from its ensemble."""
    model = objects[-1]["state"]
    schema = state_of(objects, model["schema"])
    parameters = {
        "alpha": model["alpha"],
        "random_state": model["seed"],
        "examples": model["examples"] is not None,
        "text": schema.get("column"),
    }
    if "roles" in schema:
        parameters |= state_of(objects, schema["roles"])
    left_out = schema.get("left_out", {"$dict": {}})["$dict"]
    parameters["ignore"] = [name for name, why in left_out.items() if why == "ignored"] or None
    if len(schema.get("shape", ())) > 1:
        parameters["kind"] = "vectors"
    method = state_of(objects, model["calibration"])["method"]
    if method != "given":
        parameters["calibration_method"] = method
    if model["choice"] is not None:  # the default views set none of these themselves
        for entry in objects:
            for name in ("backbone", "architecture", "epochs"):
                if entry["state"].get(name) is not None:
                    parameters[name] = entry["state"][name]
    return parameters
