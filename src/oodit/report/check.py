"""What `Detector.check` returns."""

from dataclasses import dataclass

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
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more"]
        return "\n".join(
            [f"{found['headline']}.", *(f"  {line}" for line in lines), *found["advice"]]
        )
