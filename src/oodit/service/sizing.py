"""Refusing a text that would be too large once it is parsed, without parsing it."""

import json
import re

from oodit.service import limits

#: A bracket, or a string with its colon if it is a key. A string ends with its line at the latest,
#: so a broken line of JSON Lines hides no other.
_TOKEN = re.compile(rb'("(?:[^"\\\r\n]++|\\.)*+"?)(\s*+:)?|[][{}]')
_STRING, _KEY = 1, 2


def check_json(content: bytes, depth: int) -> None:
    """`depth` is the number of brackets around each input."""
    _check_values(content, b",\n\r")
    is_small = (
        content.count(b"[") + content.count(b"{") <= limits.CONTAINERS
        and content.count(b":") <= limits.KEYS
        and content.count(b",") <= limits.INPUT_VALUES
    )
    if is_small:  # even with those inside strings
        return
    if not (encoding := json.detect_encoding(content)).startswith("utf-8"):
        content = content.decode(encoding, "replace").encode()
    containers, commas, end, keys = 0, 0, 0, set()
    commas_at_open: list[int] = []
    for token in _TOKEN.finditer(content):
        commas, end = commas + content.count(b",", end, token.start()), token.end()
        if len(commas_at_open) > depth and commas - commas_at_open[depth] > limits.INPUT_VALUES:
            raise limits.too_large("values in one input", limits.INPUT_VALUES)
        if token.lastindex == _KEY:
            keys.add(token[_STRING])
            if len(keys) > limits.KEYS:
                raise limits.too_large("different keys", limits.KEYS)
        elif token[0] in (b"[", b"{"):
            commas_at_open.append(commas)
            if (containers := containers + 1) > limits.CONTAINERS:
                raise limits.too_large("lists and objects", limits.CONTAINERS)
        elif token.lastindex is None:
            del commas_at_open[-1:]


def check_table(content: bytes) -> None:
    _check_values(content, b",;\t|\n\r")


def _check_values(content: bytes, separators: bytes) -> None:
    """Those inside strings count too, since no real text has so many."""
    if max(map(content.count, separators)) > limits.VALUES:
        raise limits.too_large("values", limits.VALUES)
