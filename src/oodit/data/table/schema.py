"""Inputs that are the rows of a table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data.batch import Batch, GraphBatch
from oodit.data.cells import ABSENT, map_distinct, object_array
from oodit.data.options import ReadingOptions
from oodit.data.parsing.dates import Order
from oodit.data.parsing.numbers import RowMarks
from oodit.data.previews import Preview
from oodit.data.readers.hints import Hints
from oodit.data.roles import Roles, find_column, match_column
from oodit.data.schema import (
    DefaultViews,
    Explainer,
    Explanation,
    Features,
    FirstValues,
    Schema,
    Variable,
)
from oodit.data.source import Records, Source, naming
from oodit.data.table import graph as table_graph
from oodit.data.table import json_form, typing_errors
from oodit.data.table.cache import CachedTable
from oodit.data.table.columns import COLUMN_TYPES
from oodit.data.table.columns.base import Column
from oodit.data.table.columns.category import UNSEEN, CategoryColumn
from oodit.data.table.columns.content import ContentColumn
from oodit.data.table.columns.interval import IntervalColumn
from oodit.data.table.drift import drifting_columns
from oodit.data.table.explanations import TableExplainer
from oodit.data.table.features import TableFeatures
from oodit.data.table.fingerprints import row_fingerprints
from oodit.data.table.inference import choose_columns, sole_content
from oodit.data.table.matching import find_date_orders, match_columns
from oodit.data.table.previews import row_previews
from oodit.data.table.profile import ColumnProfile
from oodit.data.text.schema import TextSchema
from oodit.data.vector import defaults, shifts
from oodit.data.vector.first_values import FirstCells
from oodit.data.vector.wild_values import warn_of_wild_values
from oodit.errors import InputError, counted, listed, warn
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
        "table/features": TableFeatures,
        "table/profile": TableExplainer,
        "table/interval": IntervalColumn,
        **{f"table/{name}": column for name, column in COLUMN_TYPES.items()},
    }

    columns: list[Column]
    #: Column name to the reason.
    left_out: dict[str, str]
    roles: Roles
    #: Gives an optional column, where new data lacks it, the value that its row suggests.
    stand_ins: ColumnProfile | None = None
    #: A column that was left out because it tells when each row was recorded.
    clock: Column | None = None

    @classmethod
    def infer(cls, source: Source, options: ReadingOptions) -> tuple[Schema, Source]:
        table = CachedTable(source)
        title = source.title
        for name in options.named_columns():
            find_column(table, name, title)
        if options.text is not None:
            text = find_column(table, options.text, title)
            return TextSchema(column=text, roles=options.roles), table.source
        with naming(source):
            choice = choose_columns(table, options, title)
            content = sole_content(choice, table, options)
        if content is not None:
            return replace(content.schema, column=content.name, roles=options.roles), table.source
        if options.kind == "images":
            raise InputError(f"{title} has no single column of images. Name one with --type.")
        if options.kind == TextSchema.kind and len(choice.columns) == 1 and not choice.spare:
            return TextSchema(column=choice.columns[0].name, roles=options.roles), table.source
        if not choice.columns or options.kind == TextSchema.kind:
            left = "; ".join(f"{name}: {why}" for name, why in list(choice.left_out.items())[:12])
            raise InputError(
                f"{title} has no column to fit on ({left}). Name a text column with --text, or "
                "say what a column holds with --type COLUMN=TYPE."
            )
        choice.warn_of_guesses()
        return cls(choice.columns, choice.left_out, options.roles, clock=choice.clock), table.source

    @cached_property
    def _intervals(self) -> list[IntervalColumn]:
        return [column for column in self.columns if isinstance(column, IntervalColumn)]

    @cached_property
    def _given(self) -> list[Column]:
        """The columns that are read from the data: each interval's ends in place of itself."""
        own = {column.name: column for column in self.columns if column not in self._intervals}
        ends = {end.name: end for column in self._intervals for end in column.ends}
        return list((own | ends).values())

    @property
    def _names(self) -> list[str]:
        return [column.name for column in self._given]

    def describe(self) -> str:
        return f"a table of {counted(len(self.columns), 'column')}"

    def blank(self) -> Array:
        return np.zeros((1, len(self.columns)))

    def fields(self) -> dict[str, Schema]:
        return {column.name: column.schema for column in self._contents}

    def has_values(self) -> bool:
        return len(self._contents) < len(self.columns)

    def category_columns(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.vocabulary]

    @cached_property
    def _contents(self) -> list[ContentColumn]:
        return [column for column in self.columns if isinstance(column, ContentColumn)]

    def hints(self) -> Hints:
        return Hints(
            kind=self.kind,
            columns=self._names,
            roles=self.roles.names(),
            vectors=[column.name for column in self._contents],
            is_known_category=self._is_known_category,
        )

    def _is_known_category(self, name: str, cell: Any) -> bool:
        found = match_column(self._names, name)
        column = None if found is None else self._given[self._names.index(found)]
        if not isinstance(column, CategoryColumn):
            return False
        return column.key(cell) != "" and column.code(cell) != UNSEEN

    def id_column(self) -> str | None:
        return self.roles.id

    def adapt(self, source: Source, also: Sequence[Column] = ()) -> Source:
        """The records keep the cells of `also`, which are needed though they are no features."""
        if source.holds == "vectors" and self._positional():
            source = self._with_names(source)
        if source.holds != "table":
            return super().adapt(source)
        most = min((column.schema.chunk_rows for column in self._contents), default=None)

        def chunks() -> Iterator[Records]:
            names = None
            orders: dict[str, Order | None] = {}
            for chunk in source.chunks():
                if names is None:
                    given = [*chunk.items, *chunk.form.unread]
                    names = match_columns([*self._given, *also], given, self.left_out, source.title)
                    self._warn_of_absent_keys(chunk, source.title)
                find_date_orders([*self.columns, *also], orders, chunk, names, source)
                ours = self._with_our_columns(self.roles.apply(chunk, source.title), names, orders)
                yield from ours.in_pieces(most or len(ours))

        return replace(source, chunks=chunks)

    def _positional(self) -> list[list[str]]:
        """The columns that an array may stand for: all of them, or all but the optional ones."""
        choices = (self.columns, [column for column in self.columns if not column.optional])
        return [
            [column.name for column in columns]
            for columns in choices
            if columns and all(column.type in ("number", "duration") for column in columns)
        ]

    def _with_names(self, source: Source) -> Source:
        def chunks() -> Iterator[Records]:
            for place, chunk in enumerate(source.chunks()):
                shape = chunk.items.shape[1:]
                names = next((n for n in self._positional() if shape == (len(n),)), None)
                if names is None:
                    raise self.refusal(source)
                if not place:
                    warn(
                        "The data has no column names, so its columns are taken in the order of "
                        "the fit."
                    )
                yield replace(chunk, items=dict(zip(names, chunk.items.T, strict=True)))

        return replace(source, holds="table", chunks=chunks)

    def _warn_of_absent_keys(self, chunk: Records, title: str) -> None:
        if chunk.form.absent:
            warn(f"{title}: no record has {listed(chunk.form.absent, 'key')}, which the fit had.")

    def _with_our_columns(
        self, chunk: Records, names: dict[str, str], orders: dict[str, Order | None]
    ) -> Records:
        cells = {ours: chunk.items[theirs] for ours, theirs in names.items()}
        for name in self._names:
            if name not in cells:
                cells[name] = object_array([ABSENT] * len(chunk))
        found = {name: order for name, order in orders.items() if order is not None}
        form = replace(chunk.form, date_orders=found)
        cells |= {column.name: column.cells_from(cells, form) for column in self._intervals}
        return replace(chunk, items=cells, form=form)

    def prepare(self, records: Records) -> Batch:
        cells = records.items
        numbers = [cells[column.name] for column in self.columns if column.type == "number"]
        form = replace(records.form, row_marks=RowMarks(numbers))
        values = np.empty((len(records), len(self.columns)))
        fields = {}
        for place, column in enumerate(self.columns):
            if isinstance(column, ContentColumn):
                values[:, place], fields[column.name] = column.read_field(cells[column.name], form)
            else:
                values[:, place] = column.read(cells[column.name], form)
        np.clip(values, -LARGEST, LARGEST, out=values, where=np.isfinite(values))
        if self.stand_ins is not None:
            values = self.stand_ins.filled(values, self._absent(records, self.stand_ins))
        return Batch.of(records, values, originals=values, fields=fields)

    def _absent(self, records: Records, profile: ColumnProfile) -> Array:
        """The cells of optional columns that were not passed at all."""
        absent = np.zeros((len(records), len(self.columns)), bool)
        for place, column in enumerate(self.columns):
            cells = records.items[column.name]
            # Where known records leave out the key too, doing so is an ordinary gap.
            is_gap = records.form.keyed and profile.missing_share[place] > 0
            if column.optional and cells.dtype == object and not is_gap:
                absent[:, place] = [cell is ABSENT for cell in cells]
        return absent

    def recording_times(self, source: Source) -> Array | None:
        if self.clock is None:
            return None
        clock = self.clock
        pieces = (clock.read(chunk.items[clock.name], chunk.form) for chunk in source.chunks())
        try:
            return np.concatenate(list(pieces))
        except InputError:  # the day and the month are in doubt, so the rows' order must serve
            return np.arange(source.counted(), dtype=float)

    def drifting_columns(self, earlier: Array, later: Array) -> list[str]:
        return drifting_columns(self.columns, earlier, later)

    def first_values(self) -> FirstValues | None:
        if self._contents:  # they would all have to be decoded
            return None
        return FirstCells(len(self.columns), self.category_columns())

    def learn_values(self, values: Array) -> None:
        measures = [column for column in self.columns if column.is_measure]
        warn_of_wild_values(
            values[:, [column.is_measure for column in self.columns]],
            lambda place, value: f"{measures[place].name} = {measures[place].show(value)}",
        )
        if any(column.optional for column in self.columns):
            self.stand_ins = TableExplainer.fit(values, self.columns)

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        numeric = all(column.type == "number" for column in self.columns)
        if numeric and defaults.looks_like_embeddings(values):
            reason, views = defaults.given_embedding_views(classes)
            # Columns that have names may be measurements all the same.
            return DefaultViews(reason, [*views, "relations:extremes(trust=0.5)"])
        if not self.has_values():  # only their gaps are left to see
            return DefaultViews("a table", ["raw:range(graded=false)"])
        # With classes, the likely unknown is a new class, whose columns relate as usual.
        return DefaultViews("a table", defaults.column_views("raw", 0.5 if classes > 1 else 1.5))

    def input_views(self, values: Array) -> list[str]:
        return defaults.light_views("raw")

    def fit_features(self, values: Array) -> Features:
        return TableFeatures.fit(values, [len(column.vocabulary) for column in self.columns])

    def fit_explainer(self, values: Array) -> Explainer:
        return TableExplainer.fit(values, self.columns)

    def summary(self) -> dict[str, Any]:
        types = {column.name: column.shown_type for column in self.columns}
        return {"columns": types, "left_out": dict(self.left_out)}

    def reveals(self) -> list[str]:
        return ["every category, and the range and a histogram of every column"]

    def n_features(self) -> int:
        return len(self.columns) - len(self._intervals)

    def previews(self, batch: Batch) -> list[Preview]:
        return row_previews(self.columns, batch)

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        # A category's code is no quantity, so categories can only be shuffled.
        ordered = np.array([column.is_measure for column in self.columns])
        found = {}
        for name, moved in shifts.shifted_rows(batch.values, random).items():
            movable = ordered | (name == shifts.SHUFFLED)
            if movable.any():
                values = np.where(movable, moved, batch.values)
                found[name] = Batch(values, values, fields=batch.fields)
        return found

    def fingerprints(self, source: Source) -> Array | None:
        given = next(source.chunks()).items
        unnamed = ("empty", "ignored", "the label", "the group")
        others = [name for name, why in self.left_out.items() if why not in unnamed]
        return row_fingerprints(source, [name for name in self._names if name in given], others)

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Explanation]:
        found: dict[int, Explanation] = {}
        words = typing_errors.has_words(self.columns, batch.values)
        places = np.flatnonzero(words.any(axis=1))
        chunks = list(self.adapt(source.only(batch.rows[places])).chunks())
        for at, column in enumerate(self.columns):
            if words[:, at].any() and column not in self._intervals:
                cells = np.concatenate([chunk.items[column.name] for chunk in chunks], dtype=object)
                here = words[places, at]
                strays = typing_errors.stray_words(column, cells[here], len(batch))
                found |= {int(places[here][place]): fault for place, fault in strays}
            elif column.vocabulary:
                found |= typing_errors.misspellings(column, batch.values[:, at])
        return found

    def variables(self) -> list[Variable]:
        return [column.variable for column in self.columns]

    def variable_cells(self, batch: Batch) -> Array:
        empty = [c.vocabulary.index("") if "" in c.vocabulary else np.nan for c in self.columns]
        is_empty, cells = batch.values == empty, batch.records.items
        if not isinstance(cells, dict):  # a fit has let them go, and has met all that they hold
            return np.where(is_empty, np.nan, batch.values)
        for place, column in enumerate(self.columns):
            if isinstance(column, CategoryColumn):  # a first gap has the code of any new value
                rows = np.flatnonzero(batch.values[:, place] == UNSEEN)
                keys = map_distinct(cells[column.name][batch.rows[rows]], column.key, object)
                is_empty[rows, place] = keys == ""
        if self.stand_ins is not None:
            is_empty |= self._absent(batch.records, self.stand_ins)[batch.rows]
        return np.where(is_empty, np.nan, batch.values)

    def json_schema(self, also: Sequence[Column] = ()) -> dict[str, Any]:
        return json_form.row_schema([*also, *self._given], self.roles)

    def batching_key(self, given: Any) -> Hashable | None:
        return json_form.row_key(given)

    def as_record(self, records: Records, row: int) -> dict[str, Any]:
        cells = {name: records.items[name][row] for name in self._names}
        return self.roles.cells(records, row) | {n: c for n, c in cells.items() if c is not ABSENT}

    def example_batch(self) -> Batch:
        return self.prepare(Records({column.name: object_array([None]) for column in self.columns}))

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        assert isinstance(features, TableFeatures)
        return table_graph.table_inputs(graph, self.columns, features)

    def graph_probes(
        self, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
    ) -> tuple[dict[str, Array], Records]:
        assert scaling is not None
        return table_graph.probe_rows(self.columns, ports, scaling, count, random)
