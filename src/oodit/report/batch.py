"""What the reports of a score and of a check share."""

import os
from dataclasses import dataclass
from pathlib import Path

from oodit.jobs.groups.groups import FlagGroups
from oodit.report.page import Report


@dataclass(frozen=True, repr=False)
class BatchReport(Report):
    """The report of a score or of a check."""

    _groups: FlagGroups

    def save_groups(self, folder: str | os.PathLike[str]) -> None:
        """Write each group of flags into a new folder, as a file that `update` takes."""
        self._groups.save(Path(folder))
