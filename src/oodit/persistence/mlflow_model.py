"""Logging a model in MLflow's pyfunc form. `oodit.service.pyfunc` loads it."""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

import oodit
from oodit.errors import InputError
from oodit.kinds.abilities import JsonForm
from oodit.methods.representations.pretrained import Pretrained
from oodit.model.model import Model
from oodit.persistence.model_file import read_model

#: In the logged folder.
MODEL, BACKBONE = "model.oodit", "backbone"
#: The column for inputs that the fit did not take from a table.
NAMELESS = "input"
OUTPUTS = {"verdict": "string", "p_value": "double", "score": "double"}
OUTPUTS |= dict.fromkeys(("prediction", "reason", "view", "column"), "string")
OUTPUTS |= dict.fromkeys(("aleatoric", "epistemic", "error_risk"), "double")


def log_model(
    model: Model, save: Callable[[Path], None], name: str, arguments: dict[str, Any]
) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "detector")).mkdir()
        save(folder / MODEL)
        try:
            read_model(folder / MODEL).model.attach(())
        except InputError as error:
            raise InputError(
                f"MLflow could not load this detector, since its file does not hold your own "
                f"objects. Wrap both in a PythonModel of yours. ({error})"
            ) from error
        _copy_backbone(model, folder / BACKBONE)
        ours = {
            "signature": _signature(model),
            "pip_requirements": _requirements(model) + arguments.pop("extra_pip_requirements", []),
            # oodit travels with the model, since no index has it under that name.
            "code_paths": [str(Path(oodit.__file__).parent), *arguments.pop("code_paths", [])],
        }
        return mlflow.pyfunc.log_model(
            name=name,
            loader_module="oodit.service.pyfunc",
            data_path=str(folder),
            **ours | arguments,
        )


def _copy_backbone(model: Model, target: Path) -> None:
    """One from the hub is fetched by its name instead."""
    places = {Path(getattr(part, "location", None) or "") for part in model.parts()}
    local = sorted(place for place in places if place.is_absolute())
    if len(local) > 1:
        raise InputError(
            f"A logged model can hold one network, but this needs {local[0]} and {local[1]}."
        )
    for place in local:
        target.mkdir()
        if place.is_dir():
            shutil.copytree(place, target / place.name, ignore=shutil.ignore_patterns(".*"))
        else:
            shutil.copy(place, target)


def _signature(model: Model) -> ModelSignature:
    """A column of a table may have any type, as it may for `inspect`. Were it a double, MLflow
    would refuse whole numbers there."""
    described = JsonForm.of(model.kind).json_schema()
    plan = model.read_plan()
    if described.get("type") == "object":
        names = list(described["properties"])
    else:
        names = [*(plan.columns or [NAMELESS]), *filter(None, [model.kind.id_column()])]
    names += model.outside.reads if model.outside else []
    inputs = [ColSpec(AnyType(), name) for name in dict.fromkeys(names)]
    if "minItems" in described and not plan.columns:
        inputs = [ColSpec("double") for _ in range(described["minItems"])]
    outputs = [ColSpec(type_, name) for name, type_ in OUTPUTS.items()]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _is_of_torch(part: object) -> bool:
    modules = (vars(sys.modules[each.__module__]) for each in type(part).__mro__)
    return any(names.keys() & {"torch", "nn", "zuko"} for names in modules)


def _requirements(model: Model) -> list[str]:
    """The installed versions of oodit's own, and of the extras that this model needs."""
    extras = {"mlflow"}
    for part in model.parts():
        location = getattr(part, "location", "")
        if str(location).lower().endswith(".onnx"):
            extras.add("onnx")
        elif isinstance(part, Pretrained) or _is_of_torch(part):
            extras.add("deep")
    pinned = []
    for requirement in metadata.requires("oodit") or ():
        name, extra = (
            re.split(r"[^\w.-]", requirement)[0],
            re.findall(r"extra == .(\w+)", requirement),
        )
        if extras.issuperset(extra):
            # Without a build's own mark, as in 2.7.0+cpu, which no index knows.
            with suppress(metadata.PackageNotFoundError):  # then the model has done without it
                pinned.append(f"{name}=={metadata.version(name).partition('+')[0]}")
    return pinned
