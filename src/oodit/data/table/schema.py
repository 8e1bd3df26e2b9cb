"""Inputs that are the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oodit.arrays import Array
from oodit.data.roles import Roles, find_column, match_column
from oodit.data.schema import Prepared, Schema
from oodit.data.source import Records, Source
from oodit.data.table.cache import CachedTable
from oodit.data.table.columns import Column
from oodit.data.table.inference import infer_column
from oodit.errors import InputError, warn
from oodit.numerics.geometry.scaling import LARGEST


@dataclass(eq=False)
class TableSchema(Schema):
    """`Batch.values` hold one number for each column: its value, or its category's code."""

    kind = "table"

    columns: list[Column]
    #: Column name to the reason.
    left_out: dict[str, str]
    roles: Roles

    @classmethod
    def fit(
        cls,
        cells: CachedTable,
        title: str,
        roles: Roles,
        ignore: Sequence[str],
        keep: Sequence[str],
    ) -> "TableSchema":
        left_out = {find_column(cells, name, title): "ignored" for name in ignore}
        for role, name in roles.state().items():
            if name is not None:
                left_out[find_column(cells, name, title)] = f"the {role}"
        kept = {find_column(cells, name, title) for name in keep}
        columns = []
        for name in cells:
            found = left_out.get(name) or infer_column(
                name, cells[name], cells.decimal, name in kept
            )
            if isinstance(found, Column):
                columns.append(found)
            else:
                left_out[name] = found
        return cls(columns, left_out, roles)

    def describe(self) -> str:
        return f"a table of {len(self.columns)} column{'s' * (len(self.columns) != 1)}"

    def blank(self) -> Array:
        return np.zeros((1, len(self.columns)))

    def expected_columns(self) -> Sequence[str]:
        return [column.name for column in self.columns]

    def id_column(self) -> str | None:
        return self.roles.id

    def adapt(self, source: Source) -> Source:
        numeric = all(column.type == "number" for column in self.columns)
        if source.kind != "table" and not (source.kind == "vectors" and numeric):
            return super().adapt(source)

        def chunks() -> Iterator[Records]:
            names = None
            for chunk in source.chunks():
                if source.kind == "vectors":
                    chunk = self._by_position(chunk, source, first=names is None)
                names = names or self._match(list(chunk.items), source.title)
                features = {ours: chunk.items[theirs] for ours, theirs in names.items()}
                yield replace(self.roles.apply(chunk, source.title), items=features)

        return replace(source, kind="table", chunks=chunks)

    def _by_position(self, chunk: Records, source: Source, first: bool) -> Records:
        if chunk.items.shape[1:] != (len(self.columns),):
            raise self.refusal(source)
        if first:
            warn("The data has no column names, so its columns are taken in the order of the fit.")
        return replace(chunk, items=dict(zip(self.expected_columns(), chunk.items.T, strict=True)))

    def _match(self, given: list[str], title: str) -> dict[str, str]:
        exact = set(given)
        found = {n: n if n in exact else match_column(given, n) for n in self.expected_columns()}
        names = {ours: theirs for ours, theirs in found.items() if theirs is not None}
        unused = exact - set(names.values())
        extra = [n for n in given if n in unused and match_column(self.left_out, n) is None]
        if missing := [name for name in found if name not in names]:
            instead = f" It has {_listed(extra)}, which the fit did not." if extra else ""
            raise InputError(f"{title} lacks {_listed(missing)}, which the model needs.{instead}")
        if extra:
            warn(f"{title}: ignoring {_listed(extra)}, which the fit did not have.")
        return names

    def prepare(self, chunk: Records) -> Prepared:
        read = [column.read(chunk.items[column.name], chunk.decimal) for column in self.columns]
        values = np.column_stack(read)
        np.clip(values, -LARGEST, LARGEST, out=values, where=np.isfinite(values))
        return Prepared.of(chunk, values, originals=values)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:8]))}{more}"
