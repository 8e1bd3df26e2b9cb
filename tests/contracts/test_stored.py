from dataclasses import dataclass

import pytest

from oodit.core import Stateful, fitted
from oodit.core.stored import NewerStateError
from oodit.methods.part import option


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
