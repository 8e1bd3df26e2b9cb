"""Inputs that are the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data.batch import Batch, GraphBatch
from oodit.data.options import ReadingOptions
from oodit.data.previews import Preview
from oodit.data.roles import Roles, find_column, match_column
from oodit.data.schema import DefaultViews, Explainer, Features, Schema
from oodit.data.source import Records, Source, naming
from oodit.data.table import graph as table_graph
from oodit.data.table.cache import CachedTable
from oodit.data.table.columns import Column
from oodit.data.table.explanations import ColumnProfile
from oodit.data.table.features import TableFeatures
from oodit.data.table.inference import FREE_TEXT, infer_column
from oodit.data.table.previews import row_previews
from oodit.data.text.schema import TextSchema
from oodit.data.vector import defaults, shifts
from oodit.errors import InputError, warn
from oodit.numerics.geometry.scaling import LARGEST, Scaling
from oodit.numerics.graphs.builder import Graph, Port
from oodit.state import Stateful


@dataclass(eq=False)
class TableSchema(Schema):
    """`Batch.values` hold one number for each column: its value, or its category's code."""

    kind = "table"
    preview_style = "cells"
    stored_types: ClassVar[dict[str, type[Stateful]]] = {
        "table/roles": Roles,
        "table/column": Column,
        "table/features": TableFeatures,
        "table/profile": ColumnProfile,
    }

    columns: list[Column]
    #: Column name to the reason.
    left_out: dict[str, str]
    roles: Roles

    @classmethod
    def infer(cls, source: Source, options: ReadingOptions) -> tuple[Schema, Source]:
        if options.kind == "images":
            raise InputError(f"{source.title} holds a table, which cannot be read as images.")
        cells = CachedTable(source)
        for name in options.named_columns():
            find_column(cells, name, source.title)
        text = options.text
        if text is None:
            with naming(source):
                table = cls._of_cells(cells, source.title, options)
            text = table._text_column(source.title, options.kind == TextSchema.kind)
            if text is None:
                return table, cells.source
        return TextSchema(find_column(cells, text, source.title), options.roles), cells.source

    def _text_column(self, title: str, wanted: bool) -> str | None:
        """The column to fit on as text, if that is wanted or nothing else is left."""
        texts = [name for name, why in self.left_out.items() if why == FREE_TEXT]
        if self.columns and not wanted:
            if texts and len(self.columns) <= 2:
                warn(f"Leaving out the free text in {texts[0]!r}. To fit on it, use --text.")
            return None
        candidates = texts or self.expected_columns()
        if len(candidates) != 1:
            left = "; ".join(f"{name}: {why}" for name, why in list(self.left_out.items())[:12])
            raise InputError(
                f"{title} has no column to fit on ({left}). Name a text column with --text, or "
                "use a column that was left out with --keep."
            )
        return candidates[0]

    @classmethod
    def _of_cells(cls, cells: CachedTable, title: str, options: ReadingOptions) -> Self:
        roles = options.roles
        # Asked for vectors, the user means every column as a number.
        keep = list(cells) if options.kind == "vectors" else options.keep
        left_out = {find_column(cells, name, title): "ignored" for name in options.ignore}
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
        if source.holds != "table" and not (source.holds == "vectors" and numeric):
            return super().adapt(source)

        def chunks() -> Iterator[Records]:
            names = None
            for chunk in source.chunks():
                if source.holds == "vectors":
                    chunk = self._by_position(chunk, source, first=names is None)
                names = names or self._match(list(chunk.items), source.title)
                features = {ours: chunk.items[theirs] for ours, theirs in names.items()}
                yield replace(self.roles.apply(chunk, source.title), items=features)

        return replace(source, holds="table", chunks=chunks)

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

    def prepare(self, records: Records) -> Batch:
        read = [column.read(records.items[column.name], records.decimal) for column in self.columns]
        values = np.column_stack(read)
        np.clip(values, -LARGEST, LARGEST, out=values, where=np.isfinite(values))
        return Batch.of(records, values, originals=values)

    def default_views(self, values: Array, labelled: bool) -> DefaultViews:
        numeric = all(column.type == "number" for column in self.columns)
        if numeric and defaults.looks_like_embeddings(values):
            return defaults.given_embedding_views(labelled)
        return DefaultViews("a table", defaults.column_views("raw"))

    def fit_features(self, values: Array) -> Features:
        return TableFeatures.fit(values, [len(column.categories) for column in self.columns])

    def fit_explainer(self, values: Array) -> Explainer:
        return ColumnProfile.fit(values, self.columns)

    def summary(self) -> dict[str, Any]:
        types = {column.name: column.type for column in self.columns}
        return {"columns": types, "left_out": dict(self.left_out)}

    def reveals(self) -> list[str]:
        return ["every category, and the range of every column"]

    def n_features(self) -> int:
        return len(self.columns)

    def previews(self, batch: Batch) -> list[Preview]:
        return row_previews(self.columns, batch)

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        # A category's code is no quantity, so categories can only be shuffled.
        ordered = np.array([column.is_ordered for column in self.columns])
        found = {}
        for name, moved in shifts.shifted_rows(batch.values, random).items():
            movable = ordered | (name == shifts.SHUFFLED)
            if movable.any():
                values = np.where(movable, moved, batch.values)
                found[name] = Batch(values, values)
        return found

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        assert isinstance(features, TableFeatures)
        return table_graph.table_inputs(graph, self.columns, features)

    def graph_probes(
        self, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
    ) -> tuple[dict[str, Array], Records]:
        assert scaling is not None
        return table_graph.probe_rows(self.columns, ports, scaling, count, random)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:8]))}{more}"
