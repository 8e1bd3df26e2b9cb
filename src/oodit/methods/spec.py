"""The text form of a view: `REPRESENTATION(option=value, ...):SCORER(option=value, ...)`."""

import re
from contextlib import suppress
from typing import Any

from oodit.errors import InputError

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_PART = rf"""\s*([\w-]+)\s*(?:\(((?:{_QUOTED}|[^()"'])*)\))?\s*"""
_OPTION = re.compile(rf"""\s*([\w-]+)\s*=\s*({_QUOTED}|\[[^\[\]]*\]|[^,=\[\]"']+)\s*(?:,|$)""")
_WORDS = {"true": True, "false": False, "auto": None, "none": None}
_EXAMPLE = "as in autoencoder:forest-entropy or pca(latent_dim=16):knn(k=5)"


def split_view(spec: str) -> tuple[str, str]:
    match = re.fullmatch(f"({_PART}):({_PART})", spec)
    if match is None:
        raise InputError(f"Cannot read the view {spec!r}. Write REPRESENTATION:SCORER, {_EXAMPLE}.")
    return match[1].strip(), match[4].strip()


def parse_part(spec: str) -> tuple[str, dict[str, Any]]:
    match = re.fullmatch(_PART, spec)
    if match is None:
        raise InputError(f"Cannot read {spec!r}. Write NAME or NAME(OPTION=VALUE, ...).")
    rest, options = (match[2] or "").strip(), {}
    while rest:
        found = _OPTION.match(rest)
        if found is None:
            raise InputError(f"Cannot read {rest!r} in {spec!r}. Write OPTION=VALUE, {_EXAMPLE}.")
        key = found[1].replace("-", "_")
        if key in options:
            raise InputError(f"{spec!r} sets {key} twice.")
        options[key], rest = _parse_value(found[2]), rest[found.end() :].strip()
    return match[1], options


def _parse_value(text: str) -> Any:
    text = text.strip()
    if text.startswith("["):
        return [_parse_value(item) for item in text[1:-1].split(",") if item.strip()]
    if text.startswith(("'", '"')):
        return text[1:-1]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def format_part(name: str, options: dict[str, Any]) -> str:
    written = ",".join(f"{key}={format_value(value)}" for key, value in options.items())
    return f"{name}({written})" if written else name


def format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    if isinstance(value, str):
        if re.fullmatch(r"[\w./@~-]+", value) and _parse_value(value) == value:
            return value
        return f"'{value}'" if '"' in value else f'"{value}"'
    return "auto" if value is None else str(value).lower()
