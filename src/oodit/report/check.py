"""What `Detector.check` returns."""

from dataclasses import dataclass
from typing import Any, Self

from oodit.errors import counted
from oodit.jobs.check.wording import finding_lines
from oodit.jobs.groups.groups import FlagGroups
from oodit.jobs.verdict import indented, reservations
from oodit.report.batch import BatchReport
from oodit.report.page import described


@dataclass(frozen=True, repr=False)
class CheckReport(BatchReport):
    """It is true if the batch passed, and prints as its findings."""

    @classmethod
    def of(cls, found: dict[str, Any], groups: FlagGroups) -> Self:
        charts = {"changes": found.pop("charts"), "preview_style": groups.preview_style}
        charts |= {"members": groups.members(), "findings": finding_lines(found)}
        return cls("check.html", found | {"model": described(groups.model)}, charts, groups)

    @property
    def passed(self) -> bool:
        """Whether the batch passed, and each of its groups too."""
        return bool(self._data["passed"])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        found = self._data
        lines = [f"{found['headline']}.", *indented(self._charts["findings"])]
        lines += _accuracy(found["accuracy"])
        if found["tolerated"]:
            lines += ["These changed too:", *indented([c["text"] for c in found["tolerated"]])]
        groups = enumerate(found["flag_groups"], 1)
        if named := [f"{n}. {each['name']} ({each['size']:,} inputs)" for n, each in groups]:
            lines += ["Flags in groups:", *indented(named)]
        return "\n".join([*lines, *reservations(found), *found["advice"]])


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
