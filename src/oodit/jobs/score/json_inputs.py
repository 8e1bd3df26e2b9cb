"""From the inputs of a JSON body to a source, in which one of the wrong form spoils no other."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from oodit.core import Kind, ReadPlan, Records, Source
from oodit.errors import InputError
from oodit.kinds.abilities import JsonForm
from oodit.model.model import Model
from oodit.sources.memory import memory_source

#: `dict`, `str`, or the shape of a list of numbers.
_Form = type | tuple[int, ...]
_NUMBERS = {int, float, bool, type(None)}


def input_schema(model: Model) -> dict[str, Any]:
    """That of its kind, and the further columns that the user's own model needs."""
    schema = JsonForm.of(model.kind).json_schema()
    if model.outside is None or "properties" not in schema:
        return schema
    own = schema["properties"]
    more = {
        name: {"description": "for your model"} for name in model.outside.reads if name not in own
    }
    return schema | {"properties": own | more, "required": [*schema["required"], *more]}


def json_source(inputs: list[Any], kind: Kind, plan: ReadPlan) -> Source:
    """Inputs of one form are read, and the rest are unreadable. The kind may refuse that form."""
    json_form = JsonForm.of(kind)
    forms = list(map(_form, inputs))
    # A kind that has no schema must judge every form itself.
    if (len(set(forms)) == 1 and forms[0] is not None) or not (schema := json_form.json_schema()):
        return memory_source(json_form.from_json(inputs), plan=plan)
    counts = Counter(form for form in forms if form is not None)
    if not counts:
        raise InputError(
            "No input is a record, a string or a list of numbers. The model takes "
            f"{kind.describe()}."
        )
    best = max(counts, key=lambda form: (_fits(form, schema, plan), form is dict, counts[form]))
    # No record stands in for another, since it would lend that one its id.
    stand_in = None if best is dict else inputs[forms.index(best)]
    alike = [given if form == best else stand_in for given, form in zip(inputs, forms, strict=True)]
    source = memory_source(json_form.from_json(alike), plan=plan)
    if best is dict:
        return source
    wanted = f"a list of {math.prod(best):,} numbers" if isinstance(best, tuple) else "a string"

    def chunks() -> Iterator[Records]:
        start = 0
        for chunk in source.chunks():
            here, start = forms[start : start + len(chunk)], start + len(chunk)
            wrong = (row for row, form in enumerate(here) if form != best)
            yield chunk.with_problems(dict.fromkeys(wrong, f"it is not {wanted}"))

    return source.read_by(chunks)


def _form(given: Any) -> _Form | None:
    if not isinstance(given, list):
        return type(given) if isinstance(given, dict | str) else None
    if {*map(type, given)} == {float}:  # the usual vector, at a third of the cost
        return (len(given),)
    try:
        # As objects, since one long string would make every cell of an array that long.
        cells = np.array(given, object)
        return cells.astype(float).shape if {*map(type, cells.ravel())} <= _NUMBERS else None
    except (ValueError, OverflowError):
        return None


def _fits(form: _Form, schema: dict[str, Any], plan: ReadPlan) -> bool:
    if schema["type"] == "string":
        return form is str
    if isinstance(form, tuple):  # a table of numbers also takes its rows as lists
        return bool(math.prod(form) == schema.get("maxItems", len(plan.columns)))
    return form is dict and schema["type"] == "object"
