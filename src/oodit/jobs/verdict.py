"""The one rule by which a terminal, a JSON report or a page may say that all is well."""

from collections.abc import Sequence
from typing import Any

from oodit.errors import counted, warnings_so_far

STATUS_WORDS = {"ok": "Nothing amiss", "caution": "Caution", "alarm": "Needs attention"}
_MOST_LINES = 20


def verdict_of(
    has_faults: bool, cautions: Sequence[str] = (), is_sure: bool = True, is_whole: bool = True
) -> dict[str, Any]:
    """`cautions` say why finding no fault would prove little. So does any warning of the job,
    unless this is the verdict on only a part of its data."""
    warnings = [each for each in warnings_so_far() if is_whole and each not in cautions]
    is_clear = is_sure and not cautions and not warnings
    status = "alarm" if has_faults else "ok" if is_clear else "caution"
    return {"status": status, "cautions": list(cautions), "warnings": warnings}


def reservations(found: dict[str, Any]) -> list[str]:
    """For a terminal, which has shown the warnings already."""
    warned = [f"Mind the {counted(len(found['warnings']), 'warning').removeprefix('1 ')}."]
    return [*found["cautions"], *warned * bool(found["warnings"] and found["status"] == "caution")]


def indented(lines: list[str]) -> list[str]:
    """As many as a terminal should show."""
    rest = len(lines) - _MOST_LINES
    more = [f"and {rest:,} more, which the report has"] * (rest > 0)
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]


def verdict_in_words(found: dict[str, Any]) -> str:
    """The top of a report's page, for a terminal."""
    findings = indented([each["text"] for each in found.get("findings", ())])
    headline = f"{STATUS_WORDS[found['status']]}: {found['headline']}."
    return "\n".join([headline, *findings, *reservations(found)])
