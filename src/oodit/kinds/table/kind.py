"""Inputs that are the rows of a table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from oodit.core import (
    Array,
    Batch,
    DateOrder,
    DefaultViews,
    Kind,
    ReadPlan,
    Reason,
    Records,
    Source,
    Stateful,
    naming,
)
from oodit.core.cells import WORD, object_array
from oodit.errors import InputError, counted, warn
from oodit.kinds.abilities import FirstValues
from oodit.kinds.table.cache import CachedTable
from oodit.kinds.table.columns import COLUMN_TYPES
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import UNSEEN, CategoryColumn
from oodit.kinds.table.columns.content import ContentColumn
from oodit.kinds.table.columns.interval import IntervalColumn
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.ongoing import DriftingNumberColumn, OngoingDateColumn
from oodit.kinds.table.drift import DriftingRows
from oodit.kinds.table.explanations import TableExplainer
from oodit.kinds.table.features import TableFeatures
from oodit.kinds.table.inference import choose_columns, sole_content
from oodit.kinds.table.left_out import LeftOut
from oodit.kinds.table.matching import find_date_orders, match_columns, never_empty
from oodit.kinds.table.rows import Rows
from oodit.kinds.table.slips import misspellings, row_fingerprints, stray_words
from oodit.kinds.text.kind import TextKind
from oodit.kinds.vector import defaults, shifts
from oodit.kinds.vector.columns import FirstCells
from oodit.numerics.geometry.scaling import LARGEST
from oodit.options import Options, named_columns
from oodit.sources.parsing.dates import needs_order
from oodit.sources.parsing.numbers import RowMarks
from oodit.sources.roles import Roles, find_column, match_column

_MOST_EXAMPLES = 300


@dataclass(eq=False)
class TableKind(Rows, DriftingRows):
    name = "table"
    stored_types: ClassVar[dict[str, type[Stateful]]] = {
        "table/roles": Roles,
        "table/features": TableFeatures,
        "table/profile": TableExplainer,
        "table/interval": IntervalColumn,
        "table/ongoing-date": OngoingDateColumn,
        "table/drifting-number": DriftingNumberColumn,
        **{f"table/{name}": column for name, column in COLUMN_TYPES.items()},
    }

    columns: list[Column]
    #: By the column's name.
    left_out: dict[str, LeftOut]
    roles: Roles
    #: A column that was left out because it tells when each row was recorded.
    clock: Column | None = None
    #: The columns that had no empty cell in the fit.
    filled: list[str] = field(default_factory=list)

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        table = CachedTable(source)
        title, roles = source.title, Roles.of(options)
        for name in named_columns(options):
            find_column(table, name, title)
        if options.text is not None:
            text = find_column(table, options.text, title)
            return TextKind.in_table(text, roles), table.source
        with naming(source):
            choice = choose_columns(table, options, title)
            content = sole_content(choice, table, options)
        if content is not None:
            return replace(content.kind, column=content.name, roles=roles), table.source
        if options.kind == "images":
            raise InputError(f"{title} has no single column of images. Name one with --type.")
        if options.kind == TextKind.name and len(choice.columns) == 1 and not choice.spare:
            return TextKind.in_table(choice.columns[0].name, roles), table.source
        if not choice.columns or options.kind == TextKind.name:
            left = "; ".join(f"{name}: {why}" for name, why in list(choice.left_out.items())[:12])
            raise InputError(
                f"{title} has no column to fit on ({left}). Name a text column with --text, or "
                "say what a column holds with --type COLUMN=TYPE."
            )
        choice.warn_of_guesses()
        filled = never_empty(table)
        return cls(choice.columns, choice.left_out, roles, choice.clock, filled), table.source

    def after_load(self) -> None:
        self.left_out = {name: LeftOut(why) for name, why in self.left_out.items()}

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

    def fields(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self._contents}

    @cached_property
    def _contents(self) -> list[ContentColumn]:
        return [column for column in self.columns if isinstance(column, ContentColumn)]

    def read_plan(self) -> ReadPlan:
        numbers = [column for column in self._given if isinstance(column, NumberColumn)]
        are_plain = all(column.decimal != "," for column in numbers)
        return ReadPlan(
            kind=self.name,
            columns=self._names,
            roles=self.roles.names(),
            vectors=[column.name for column in self._contents],
            numbers=[column.name for column in numbers if are_plain and not column.unit],
            is_known_category=self._is_known_category,
        )

    def _is_known_category(self, name: str, cell: Any) -> bool:
        found = match_column(self._names, name)
        column = None if found is None else self._given[self._names.index(found)]
        if not isinstance(column, CategoryColumn):
            return False
        return column.key(cell) != "" and column.code(cell) != UNSEEN

    def adapt(self, source: Source, also: Sequence[Column] = ()) -> Source:
        """The records keep the cells of `also`, which are needed though they are no features."""
        is_numeric = all(column.type in ("number", "duration") for column in self.columns)
        if source.holds == "vectors" and is_numeric:
            source = self._with_names(source)
        if source.holds != "table":
            return super().adapt(source)
        most = min((column.kind.chunk_rows for column in self._contents), default=None)

        def chunks() -> Iterator[Records]:
            names = None
            orders: dict[str, DateOrder | None] = {}
            for chunk in source.chunks():
                if names is None:
                    wanted = [*self._given, *also]
                    names = match_columns(wanted, chunk, self.left_out, self.filled, source)
                find_date_orders([*self.columns, *also], orders, chunk, names, source)
                form = replace(chunk.form, date_orders=dict(orders))
                cells = {ours: chunk.items[theirs] for ours, theirs in names.items()}
                cells |= {column.name: column.cells_from(cells, form) for column in self._intervals}
                ours = replace(self.roles.apply(chunk, source.title), items=cells, form=form)
                yield from ours.in_pieces(most or len(ours))

        return source.read_by(chunks)

    def _with_names(self, source: Source) -> Source:
        def chunks() -> Iterator[Records]:
            for place, chunk in enumerate(source.chunks()):
                if chunk.items.shape[1:] != (len(self.columns),):
                    raise self.refusal(source)
                if not place:
                    warn(
                        "The data has no column names, so its columns are taken in the order of "
                        "the fit."
                    )
                yield replace(chunk, items=dict(zip(self._names, chunk.items.T, strict=True)))

        return source.read_by(chunks, "table")

    def prepare(self, records: Records) -> Batch:
        cells = records.items
        numbers = [cells[column.name] for column in self.columns if column.type == "number"]
        form = replace(records.form, row_marks=RowMarks(numbers))
        values = np.empty((len(records), len(self.columns)))
        fields = {}
        for place, column in enumerate(self.columns):
            given = cells[column.name]
            if isinstance(column, ContentColumn):
                values[:, place], fields[column.name] = column.read_field(given, form)
            elif self._are_plain[place] and given.dtype.kind in "iuf":
                values[:, place] = given
            else:
                values[:, place] = column.read(given, form)
        if not np.abs(values).max(initial=0) <= LARGEST:
            values = np.where(np.isinf(values), WORD, values.clip(-LARGEST, LARGEST))
        originals = values / self.factors if self._is_resized else values
        return Batch.of(records, values, originals=originals, fields=fields)

    @cached_property
    def _are_plain(self) -> list[bool]:
        """Whether each column would read numbers as they are."""
        return [type(column) is NumberColumn and column.factor == 1 for column in self.columns]

    @cached_property
    def _is_resized(self) -> bool:
        return bool(np.any(self.factors != 1))

    @cached_property
    def factors(self) -> Array:
        return np.array([c.factor if isinstance(c, NumberColumn) else 1.0 for c in self.columns])

    def without(self, columns: list[str], values: Array) -> Kind:
        kept, left_out = [], dict(self.left_out)
        for column, cells in zip(self.columns, values.T, strict=True):
            if column.name not in columns:
                kept.append(column)
            elif isinstance(column, NumberColumn):
                kept.append(DriftingNumberColumn.of(column, cells[np.isfinite(cells)]))
            else:
                left_out[column.name] = LeftOut.DRIFTS
        return replace(self, columns=kept, left_out=left_out)

    def first_values(self) -> FirstValues | None:
        if self._contents:  # they would all have to be decoded
            return None
        return FirstCells(len(self.columns), self.category_columns())

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        numeric = all(column.type == "number" for column in self.columns)
        if numeric and defaults.looks_like_embeddings(values):
            reason, views, _ = defaults.given_embedding_views(classes)
            # Columns that have names may be measurements all the same.
            return DefaultViews(reason, [*views, "relations:extremes(trust=0.5)"])
        if len(self._contents) == len(self.columns):  # only their gaps are left to see
            return DefaultViews("a table", ["raw:range(graded=false)"], leads=False)
        # The usual fault is one wrong cell. Among categories, no distance shows it.
        relations = 2 if self.category_columns() else 1
        return DefaultViews("a table", defaults.column_views("raw", classes, relations))

    def input_views(self, values: Array) -> list[str]:
        return defaults.light_views("raw")

    def summary(self) -> dict[str, Any]:
        types = {column.name: column.shown_type for column in self.columns}
        return {
            "columns": types,
            "left_out": {name: why.value for name, why in self.left_out.items()},
            "reveals": ["every category, and the range and a histogram of every column"],
        }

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
        unnamed = (LeftOut.EMPTY, LeftOut.IGNORED, LeftOut.LABEL, LeftOut.GROUP)
        others = [name for name, why in self.left_out.items() if why not in unnamed]
        return row_fingerprints(source, [name for name in self._names if name in given], others)

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Reason]:
        found: dict[int, Reason] = {}
        words = (batch.values == WORD) & [column.is_measure for column in self.columns]
        places = np.flatnonzero(words.any(axis=1))
        chunks = list(self.adapt(source.only(batch.rows[places])).chunks())
        for at, column in enumerate(self.columns):
            if words[:, at].any() and column not in self._intervals:
                cells = np.concatenate([chunk.items[column.name] for chunk in chunks], dtype=object)
                here = words[places, at]
                strays = stray_words(column, cells[here], len(batch))
                found |= {int(places[here][place]): fault for place, fault in strays}
            elif column.vocabulary:
                found |= misspellings(column, batch.values[:, at])
        return found

    def json_schema(self, also: Sequence[Column] = ()) -> dict[str, Any]:
        """Any cell may be null, and a number may come as text."""
        properties = {} if self.roles.id is None else {self.roles.id: {"description": "the id"}}
        properties |= {column.name: _cell_schema(column) for column in [*also, *self._given]}
        return {"type": "object", "properties": properties, "required": list(properties)}

    def batching_key(self, given: Any) -> Hashable | None:
        """A file's keys, and the order of its days and months, are judged over all its rows."""
        if not isinstance(given, dict) or any(isinstance(cell, dict) for cell in given.values()):
            return None
        return None if needs_order(object_array(given.values())) else tuple(given)

    def as_record(self, records: Records, row: int) -> dict[str, Any]:
        cells = {name: records.items[name][row] for name in self._names}
        cells |= {c.name: c.as_cell(cells[c.name], records.form) for c in self._contents}
        return self.roles.cells(records, row) | cells

    def example(self) -> Batch:
        return self.prepare(Records({column.name: object_array([None]) for column in self.columns}))


def _cell_schema(column: Column) -> dict[str, Any]:
    found: dict[str, Any] = {"type": "number" if column.type == "number" else "string"}
    if isinstance(column, ContentColumn):
        found = column.kind.json_schema()
    if column.vocabulary:  # no enum, since a new category is a fair input
        found["examples"] = [name for name in column.variable.categories if name][:_MOST_EXAMPLES]
    return found | {"type": [found["type"], "null"], "description": column.shown_type}
