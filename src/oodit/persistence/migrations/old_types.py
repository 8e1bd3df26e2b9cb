"""What an older model must go on doing to give its old results. A migration makes these."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.forward import ForwardCalibrator
from oodit.core import Array, Calibrator
from oodit.kinds.table.columns.category import CategoryColumn
from oodit.methods.representations.pretrained import Pretrained
from oodit.numerics.backbones.base import Backbone, BackboneSpec, fingerprint_files

_PLAIN_POOLINGS = ("cls", "max", "lasttoken")


@dataclass(eq=False)
class PretrainedOfFormat1(Pretrained):
    """It knows its backbone by the weights alone, and runs it as it was calibrated."""

    def backbone_spec(self) -> BackboneSpec:
        return super().backbone_spec()._replace(recipe_reader=_plain_recipe)

    def what_differs(self, found: Backbone) -> str | None:
        if found.fingerprint == self.fingerprint:
            return None
        # It hashed every file of weights in the folder, used or not.
        folder = Path(self.location) if found.revision is None else cast(Any, found).files.folder
        every = [*folder.glob("*.safetensors")] or [*folder.glob("pytorch_model*.bin")]
        return None if fingerprint_files(every) == self.fingerprint else "weights"


def _plain_recipe(files: Any) -> Any:
    """Without a prompt or a truncation, and with one of only four poolings."""
    from oodit.numerics.backbones.hub_text import Recipe, read_recipe

    recipe = read_recipe(files)
    modules = files.read_json("modules.json") or []
    paths = (module["path"] for module in modules if module["type"].endswith(".Pooling"))
    configs = (files.read_json(f"{path}/config.json") for path in paths)
    is_listed = any(isinstance(config.get("pooling_mode"), list) for config in configs)
    known = [] if is_listed else [name for name in recipe.poolings if name in _PLAIN_POOLINGS]
    return Recipe(tuple(known[:1] or ["mean"]), recipe.normalise, recipe.max_tokens)


@dataclass(eq=False)
class CategoryOfFormat1(CategoryColumn):
    """It spelt a cell that is an array as NumPy prints one, in quotes."""

    def key(self, cell: Any) -> str:
        return super().key(json.dumps(str(cell)) if isinstance(cell, np.ndarray) else cell)


@dataclass(eq=False)
class DriftingOfFormat2(ForwardCalibrator):
    """For rows that failed a forward test, and were still fitted as if they were independent."""

    def refitted(self, scores: Array) -> Calibrator:
        return self.from_state(self.state() | FixedCalibrator.fit([scores], "given").state())

    def guarantee(self, alpha: float) -> str:
        return (
            "none (the rows drift in time): fitted on the earlier training rows, these views flag "
            f"{self.test.rate(alpha):.1%} of the later ones. Fit it again"
        )
