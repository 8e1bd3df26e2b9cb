"""What `Detector.check` returns."""

from dataclasses import dataclass
from typing import Any

from oodit.errors import counted
from oodit.report.page import Report

_MOST_LINES = 10


@dataclass(frozen=True, repr=False)
class CheckReport(Report):
    """It is true if the batch passed, and prints as its findings."""

    @property
    def passed(self) -> bool:
        """Whether the batch passed, and each of its groups too."""
        return bool(self._data["passed"])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        found = self._data
        lines = [finding["text"] for finding in found["findings"]]
        lines += [
            f"{g['name']}: {g['findings'][0]['text']}" for g in found["groups"] if g["findings"]
        ]
        lines = [f"{found['headline']}.", *_indented(lines), *_accuracy(found["accuracy"])]
        if found["tolerated"]:
            lines += ["These changed too:", *_indented([c["text"] for c in found["tolerated"]])]
        return "\n".join([*lines, *found["advice"]])


def _indented(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]


def _accuracy(found: dict[str, Any] | None) -> list[str]:
    lines = []
    if found and found["estimate"] is not None:
        lines.append(
            "Estimated accuracy: {estimate:.1%}, likely {low:.1%} to {high:.1%} "
            "(known: {reference:.1%}).".format_map(found)
        )
    if found and "actual" in found:
        inputs = counted(found["n_labelled"], "labelled input")
        lines.append(f"Real accuracy: {found['actual']:.1%} of {inputs}.")
    return lines
