"""The groups of a batch's flags, as plain data and as files for an update."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from oodit.core import Array, Batch, Source, is_flagged
from oodit.core.cells import as_json, as_text
from oodit.errors import InputError, without_warnings
from oodit.files import new_folder
from oodit.jobs.groups.finding import Group, find_groups
from oodit.jobs.groups.flags import FlagSample
from oodit.jobs.groups.naming import name_of
from oodit.kinds.abilities import JsonForm, Preview, Previews
from oodit.model.model import Model

_EXAMPLES = 4


@dataclass(frozen=True)
class FlagGroups:
    model: Model
    sources: Sequence[Source]
    groups: list[Group]
    names: list[str]
    #: How many flags each one of the sample stands for.
    scale: float

    @classmethod
    def of(
        cls,
        model: Model,
        sources: Sequence[Source],
        sample: FlagSample,
        counts: tuple[int, int],
        alpha: float,
    ) -> Self:
        """`counts` are of the readable inputs, and of those that `alpha` flags."""
        p_values = np.array([flag.p_value for flag in sample.flags])
        flags = list(compress(sample.flags, is_flagged(p_values, alpha)))
        scale = max(counts[1] / max(len(flags), 1), 1)
        groups = find_groups(model, flags, counts[0] / scale, alpha)
        return cls(model, sources, groups, [name_of(each, model) for each in groups], scale)

    @property
    def preview_style(self) -> str:
        return Previews.of(self.model.kind).preview_style

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "size": round(self.scale * len(group.flags)),
                "name": name,
                "ids": [_plain_id(flag.id) for flag in group.flags],
                "examples": [
                    {"id": as_text(flag.id), "line": flag.line, "preview": flag.preview}
                    for flag in group.flags[:_EXAMPLES]
                ],
            }
            for group, name in zip(self.groups, self.names, strict=True)
        ]

    def members(self) -> dict[str, list[Any]]:
        """By column: each grouped flag of the sample."""
        found = [(n, flag) for n, group in enumerate(self.groups, 1) for flag in group.flags]
        plain = _plain_id if self.model.kind.id_column() is None else as_text
        return {
            "group": [f"{number}. {self.names[number - 1]}" for number, _ in found],
            "id": [plain(flag.id) for _, flag in found],
            "source": [flag.source for _, flag in found],
            "line": [flag.line for _, flag in found],
            "p_value": [flag.p_value for _, flag in found],
            "reason": [flag.reason.sentence() for _, flag in found],
        }

    def save(self, folder: Path) -> None:
        """The inputs are read again, since a sample holds too little of each."""
        wanted = {f.position: (n, f) for n, group in enumerate(self.groups) for f in group.flags}
        form, outside = JsonForm.of(self.model.kind), self.model.outside
        with new_folder(folder) as temporary, without_warnings():
            for position, batch, preview in self._read(np.array(sorted(wanted), int)):
                (number, flag), records, row = wanted[position], batch.records, batch.rows[0]
                names = np.broadcast_to(np.array(self.names[number], object), len(records))
                if (record := form.as_record(replace(records, labels=names), row)) is None:
                    raise InputError(
                        "No group is saved: an update cannot read these inputs alone, as it "
                        "cannot read rows of a series without their past."
                    )
                for name, cells in (outside.cells(batch) if outside else {}).items():
                    record.setdefault(name, cells[0])
                if preview == flag.preview:
                    del wanted[position]
                with (temporary / f"group-{number + 1}.jsonl").open("a", encoding="utf-8") as file:
                    file.write(as_json(record) + "\n")
            if wanted:
                raise InputError("The batch has changed since it was scored. Score it again.")

    def _read(self, positions: Array) -> Iterator[tuple[int, Batch, Preview]]:
        """A batch of one for each."""
        start, kind = 0, self.model.kind
        for source in self.sources if len(positions) else ():
            for records in kind.adapt(source).chunks_with_ids():
                if np.any((start <= positions) & (positions < start + len(records))):
                    batch = kind.prepare(records)
                    batch = batch.take(np.flatnonzero(np.isin(start + batch.rows, positions)))
                    previews = Previews.of(kind).previews(batch) if len(batch) else []
                    for place, preview in enumerate(previews):
                        yield start + int(batch.rows[place]), batch.take(np.array([place])), preview
                start += len(records)


def _plain_id(id_: Any) -> int | str:
    return id_ if isinstance(id_, int) else as_text(id_)
