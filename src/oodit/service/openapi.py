"""What `/score` takes and gives, and its OpenAPI description with one model's own inputs."""

from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from oodit.jobs.score.results import COLUMNS, VERDICTS
from oodit.service import limits

_REFUSALS = {
    "400": "The body is not what its Content-Type says.",
    "408": "The body did not arrive in time.",
    "413": "The request is past a limit.",
    "415": "The service does not read that type of content.",
    "422": "The model cannot take these inputs. `detail` names the cause.",
    "429": "The queue is full.",
}


class ScoreRequest(BaseModel):
    #: The model's kind reads each, so that one bad input spoils no other.
    inputs: list[Any] = Field(max_length=limits.INPUTS)
    alpha: Any = Field(None, description="The false-alarm rate.")


class _Upload(BaseModel):
    files: list[bytes] = Field(max_length=limits.FILES)


_TYPES: dict[str, Any] = dict.fromkeys(COLUMNS, Any) | {"verdict": Literal[VERDICTS]}
_NUMBERS = ("p_value", "score", "aleatoric", "epistemic", "episode", "error_risk")
_TYPES |= dict.fromkeys(_NUMBERS, float | None)
_FIELDS: dict[str, Any] = {name: (type_, ...) for name, type_ in _TYPES.items()}
_Result = create_model("Result", **_FIELDS)


class _Reply(BaseModel):
    results: list[Any]
    warnings: list[str]


def _with_items(model: type[BaseModel], name: str, items: dict[str, Any]) -> dict[str, Any]:
    schema = model.model_json_schema()
    schema["properties"][name]["items"] = items
    return schema


def score_operation(one_input: dict[str, Any]) -> dict[str, Any]:
    bodies = {
        "application/json": _with_items(ScoreRequest, "inputs", one_input),
        "text/csv": {"type": "string"},
        "multipart/form-data": _Upload.model_json_schema(),
    }
    reply = {"schema": _with_items(_Reply, "results", _Result.model_json_schema())}
    answered = {"description": "One result for each input.", "content": {"application/json": reply}}
    rate = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    return {
        "parameters": [
            {"name": "alpha", "in": "query", "description": "The false-alarm rate.", "schema": rate}
        ],
        "requestBody": {
            "required": True,
            "content": {type_: {"schema": schema} for type_, schema in bodies.items()},
        },
        "responses": {"200": answered}
        | {status: {"description": meaning} for status, meaning in _REFUSALS.items()},
    }


def require_token(schema: dict[str, Any]) -> None:
    bearer = {"type": "http", "scheme": "bearer", "description": "The service's token."}
    schema.setdefault("components", {})["securitySchemes"] = {"token": bearer}
    for path, operations in schema["paths"].items():
        for operation in operations.values() if path != "/health" else ():
            operation["security"] = [{"token": []}]
            operation["responses"]["401"] = {"description": "The token is missing or wrong."}
