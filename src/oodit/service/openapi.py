"""The OpenAPI description of `/score`, with one model's own inputs."""

from typing import Any

from oodit.pipeline.results import COLUMNS, VERDICTS
from oodit.service import limits

_NUMBERS = ("p_value", "score", "aleatoric", "epistemic", "episode")
_REFUSALS = {
    "400": "The body is not what its Content-Type says.",
    "413": "The request is past a limit.",
    "415": "The service does not read that type of content.",
    "422": "The model cannot take these inputs. `detail` names the cause.",
    "429": "The queue is full.",
}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "array", "items": items, **more}


def score_operation(one_input: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {
        n: {"type": ["number", "null"]} if n in _NUMBERS else {} for n in COLUMNS
    }
    result["verdict"] = {"enum": list(VERDICTS)}
    reply = _object(results=_list(_object(**result)), warnings=_list({"type": "string"}))
    files = _list({"type": "string", "format": "binary"}, maxItems=limits.FILES)
    bodies = {
        "application/json": _object(inputs=_list(one_input, maxItems=limits.INPUTS)),
        "text/csv": {"type": "string"},
        "multipart/form-data": _object(files=files),
    }
    rate = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    answered = {"description": "One result for each input."}
    return {
        "parameters": [
            {"name": "alpha", "in": "query", "description": "The false-alarm rate.", "schema": rate}
        ],
        "requestBody": {
            "required": True,
            "content": {type_: {"schema": schema} for type_, schema in bodies.items()},
        },
        "responses": {"200": answered | {"content": {"application/json": {"schema": reply}}}}
        | {status: {"description": meaning} for status, meaning in _REFUSALS.items()},
    }
