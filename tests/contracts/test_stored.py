"""What every type that a model file holds must do."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from model_files import arrays_of, manifest_of

from oodit.core import Stateful
from oodit.core.stored import NewerStateError
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS
from oodit.parts import fitted, option
from oodit.persistence import stored_types
from oodit.persistence.migrations import migrate

MODELS = sorted(Path(__file__).parents[1].glob("fixtures/format-*/*.oodit"))


def to_metres(state):
    return {"metres": state["centimetres"] / 100}


def to_radius(state):
    return {"radius": state["metres"] / 2}


@dataclass(eq=False)
class Circle(Stateful):
    migrations = (to_metres, to_radius)

    radius: float
    filled: bool = option(True, "", older=False)
    sides: int = option(1, "")
    area: float = fitted(older=-1.0)


@pytest.mark.parametrize(
    ("version", "state"), [(1, {"centimetres": 300}), (2, {"metres": 3}), (3, {"radius": 1.5})]
)
def test_each_version_is_migrated_from_its_own_step_and_new_fields_are_filled(version, state):
    circle = Circle.from_state(Circle.upgraded(state, version))
    assert circle.state() == {"radius": 1.5, "filled": False, "sides": 1, "area": -1.0}


def test_a_newer_state_is_told_from_a_damaged_one():
    for state, version in [({"radius": 1}, 4), ({"radius": 1, "colour": "red"}, 3)]:
        with pytest.raises(NewerStateError):
            Circle.upgraded(state, version)
    with pytest.raises(ValueError, match="radius is missing"):
        Circle.upgraded({}, 3)


def test_the_fixtures_hold_every_version_of_every_stored_type():
    stored = set()
    for path in MODELS:
        manifest = manifest_of(path)
        migrate(manifest, arrays_of(path))
        stored |= {(entry["type"], entry["version"]) for entry in manifest["objects"]}
    names = [*stored_types.TYPES, stored_types.TORCH_MODULE]
    for registry in (REPRESENTATIONS, SCORERS):
        names += [f"{registry.role}/{name}" for name in registry.built_in]
    for name in names:
        for version in range(1, stored_types.stored_class(name).version() + 1):
            assert (name, version) in stored
