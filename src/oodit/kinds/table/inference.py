"""What to make of each column of the training data."""

import re
from dataclasses import dataclass, field

import numpy as np

from oodit.core import Array, TableForm
from oodit.core.cells import map_distinct, sample_of_filled
from oodit.errors import InputError, joined, listed, suggest, warn
from oodit.kinds.table import clocks, counters
from oodit.kinds.table.cache import CachedTable
from oodit.kinds.table.columns import COLUMN_TYPES
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import CategoryColumn
from oodit.kinds.table.columns.content import ContentColumn
from oodit.kinds.table.columns.interval import IntervalColumn, find_intervals
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.ongoing import OngoingDateColumn
from oodit.kinds.table.columns.time import DateColumn
from oodit.kinds.table.left_out import LeftOut
from oodit.options import Options
from oodit.sources.roles import find_column

_OPTIONS = "--type COLUMN=TYPE (types= in Python)"
_LABEL_NAME = re.compile(r"(^|[\W_])(labels?|class|target|split|y)($|[\W_])", re.I)


@dataclass
class Choice:
    """The columns to use, and why the others are not."""

    columns: list[Column] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    #: Texts and images that were left out, though they could be all that there is to fit on.
    spare: dict[str, type[Column]] = field(default_factory=dict)
    #: Measures that keep growing, as counters do.
    in_order: list[str] = field(default_factory=list)
    #: The columns that were left out as timestamps.
    timestamps: list[Column] = field(default_factory=list)
    #: The first that was left out for telling the time, in whatever way.
    clock: Column | None = None
    #: Those that number a period, such as a year or a batch. They serve if there is no clock.
    periods: list[Column] = field(default_factory=list)

    def warn_of_guesses(self) -> None:
        guessed = [f"{name!r} ({why})" for name, why in self.left_out.items() if why.is_guess]
        intervals = [column.name for column in self.columns if isinstance(column, IntervalColumn)]
        if guessed:
            more = f" and {len(guessed) - 8:,} more" if len(guessed) > 8 else ""
            used = f" Using the time between two: {joined(intervals)}." if intervals else ""
            warn(
                f"Leaving out {', '.join(guessed[:8])}{more}.{used} To use a column, pass "
                f"{_OPTIONS}."
            )
        if ongoing := [c.name for c in self.columns if isinstance(c, OngoingDateColumn)]:
            warn(
                f"Later rows will have later dates in {listed(ongoing)}, so only a date that is "
                "far too early or too late is flagged. To compare the dates in full, pass --keep."
            )
        if self.in_order:
            warn(
                f"The rows are in the order of {listed(self.in_order)}, which the fit takes for a "
                "measurement. If it only counts rows or time, leave it out with --ignore."
            )


def choose_columns(table: CachedTable, options: Options, title: str) -> Choice:
    choice = Choice()
    fixed = {find_column(table, name, title): LeftOut.IGNORED for name in options.ignore or ()}
    fixed |= {find_column(table, n, title): LeftOut.OUTPUT for n in options.probabilities or ()}
    for role in ("label", "id", "group", "time"):
        if (name := getattr(options, role)) is not None:
            fixed[find_column(table, name, title)] = LeftOut[role.upper()]
    fixed |= {find_column(table, name, title): LeftOut.SERIES for name in options.series or ()}
    types = (options.types or {}).items()
    given = {find_column(table, name, title): _type_named(type_) for name, type_ in types}
    if clash := [name for name in given if name in fixed]:
        raise InputError(f"The column {clash[0]!r} is {fixed[clash[0]]}, so it can have no --type.")
    # Asked for vectors, the user means every column.
    keep = list(table) if options.kind == "vectors" else options.keep or ()
    kept = {find_column(table, name, title) for name in keep}
    choice.left_out |= fixed
    for name in table:
        if name in given:
            choice.columns.append(_as_given(given[name], name, table[name], table.form))
        elif name not in fixed:
            _guess(choice, name, table[name], table.form, name in kept)
    for name in (name for name, why in fixed.items() if why in (LeftOut.ID, LeftOut.IGNORED)):
        choice.clock = choice.clock or clocks.clock_in(name, table)
    as_they_are = {*given, *kept} if options.expects_later else set(table)
    _leave_out_periods(choice, table, as_they_are, options.time is not None)
    for column in choice.columns:
        if isinstance(column, NumberColumn):
            column.fit_size(table[column.name], table.form)
    for column in choice.columns if table.is_long else ():
        column.learn_more(table.pieces(column.name))
    dates = [column for column in choice.columns if isinstance(column, DateColumn)]
    if len(choice.timestamps + dates) > 1:
        choice.columns += find_intervals(choice.timestamps + dates, table, table.form)
    for column in (each for each in dates if each.name not in as_they_are):
        choice.columns[choice.columns.index(column)] = clocks.as_ongoing(column, table)
    return choice


def _leave_out_periods(
    choice: Choice, table: CachedTable, asked: set[str], in_series: bool
) -> None:
    """In a series, a column that changes once and for all is a setting, unless its name says no."""
    plain = [c for c in choice.columns if c.type in ("number", "category") and c.name not in asked]
    clock, others = None if in_series else choice.clock, [*choice.timestamps, *choice.columns]
    for column, rises in clocks.periods_among(plain, clock, others, table):
        if len(choice.columns) > 1:
            choice.columns.remove(column)
            choice.left_out[column.name] = LeftOut.PERIOD
            choice.periods += [column] if rises else []
    choice.clock = choice.clock or next(iter(choice.periods), None)
    choice.in_order = [name for name in choice.in_order if name not in choice.left_out]


def _type_named(name: str) -> type[Column]:
    if name not in COLUMN_TYPES:
        raise InputError(f"There is no column type {name!r}. {suggest(str(name), COLUMN_TYPES)}")
    return COLUMN_TYPES[name]


def _as_given(type_: type[Column], name: str, cells: Array, form: TableForm) -> Column:
    if not len(sample_of_filled(cells)):
        raise InputError(f"the column {name!r} is empty, so it cannot be of the type {type_.type}.")
    column = type_.fit(name, cells, form)
    if column.is_measure and not np.isfinite(column.read(cells, form)).any():
        example = str(sample_of_filled(cells)[0])[:40]
        raise InputError(
            f"no cell of the column {name!r}, such as {example!r}, can be read as a {type_.type}."
        )
    return column


def _guess(choice: Choice, name: str, cells: Array, form: TableForm, keep: bool) -> None:
    """Add the column to the choice. With `keep`, only one that has no values is left out."""
    sample = sample_of_filled(cells)
    if not len(sample):
        choice.left_out[name] = LeftOut.EMPTY
        return
    is_declared = name in form.categorical
    type_ = CategoryColumn if is_declared else recognised_type(sample, form)
    if issubclass(type_, ContentColumn) and type_.left_out_as is not None:
        if not keep or not isinstance(sample[0], str):
            choice.left_out[name] = type_.left_out_as
            choice.spare[name] = type_
            return
        type_ = CategoryColumn
    if type_ is CategoryColumn and any(map(_has_no_text, sample)):
        choice.left_out[name] = LeftOut.OBJECTS
        return
    column = type_.fit(name, cells, form)
    reason = _why_left_out(column, cells, form)
    if reason is not None and not (keep or is_declared):
        choice.left_out[name] = reason
        if reason.tells_time or (column.is_measure and counters.is_named_as_time(name)):
            choice.clock = choice.clock or column
        elif column.is_measure and reason is LeftOut.SERIAL and counters.is_named_as_period(name):
            choice.periods.append(column)
        if reason.tells_time and clocks.is_instant(column, sample, form):
            choice.timestamps.append(column)
        return
    choice.columns.append(column)
    if not keep and column.is_measure and counters.is_in_order(column.read(cells, form)):
        choice.in_order.append(name)


def recognised_type(sample: Array, form: TableForm) -> type[Column]:
    return next(type_ for type_ in COLUMN_TYPES.values() if type_.recognises(sample, form))


def _has_no_text(cell: object) -> bool:
    """Such an object prints as its address in memory, which no two runs share."""
    return not isinstance(cell, str) and re.search(r" at 0x[0-9a-fA-F]+>", str(cell)) is not None


def _why_left_out(column: Column, cells: Array, form: TableForm) -> LeftOut | None:
    if isinstance(column, ContentColumn):
        return None
    if isinstance(column, CategoryColumn):
        keys = map_distinct(cells, column.key, object)
        return counters.why_names_count(column.name, keys[keys != ""])
    if isinstance(column, DateColumn):
        return clocks.why_dates_are_left_out(column, cells)
    values = counters.finite(column.read(cells, form))
    if isinstance(column, NumberColumn):
        return counters.why_numbers_count(column.name, values)
    grows = column.type == "time" and counters.keeps_growing(values)
    is_elapsed = counters.keeps_growing(values) and counters.why_numbers_count(column.name, values)
    return LeftOut.GROWING_TIME if grows or is_elapsed else None


def sole_content(choice: Choice, table: CachedTable, options: Options) -> ContentColumn | None:
    """The column of texts, vectors or images that is the input itself, if there is one.

    That is so where `kind` asks for it, or where the rest of a row is only its label and its id.
    """
    types = choice.spare | {c.name: type(c) for c in choice.columns if isinstance(c, ContentColumn)}
    contents = {name: t for name, t in types.items() if issubclass(t, ContentColumn)}
    kind = options.kind
    asked = [name for name, type_ in contents.items() if type_.kind_type.name == kind]
    others = [c for c in choice.columns if c.name not in contents and c.name in table]
    if asked and (kind != "vectors" or len(asked) == 1):
        contents = {name: contents[name] for name in asked}
    elif (
        not contents
        or (others and (kind == "table" or options.types or options.keep))
        or not _only_describe(others, table)
    ):
        return None
    in_use = {column.name for column in choice.columns}
    if len(contents) > 1 and not asked:  # such as a caption beside its picture, or its embedding
        preferred = in_use.intersection(contents) or {
            name for name, type_ in contents.items() if type_.type == "image"
        }
        contents = {name: contents[name] for name in preferred}
    if len(contents) != 1:
        return None
    ((name, type_),) = contents.items()
    if others and not asked:
        warn(
            f"Fitting on {name!r} alone, and taking {listed([c.name for c in others])} for a label "
            f"or an id. Use --label for classes, or {_OPTIONS} to judge it too."
        )
    if unused := [other for other in choice.spare if other != name]:
        warn(
            f"Fitting on {name!r}, and leaving out {listed(unused)}. To use more, pass {_OPTIONS}."
        )
    return type_.fit(name, table[name], table.form)


def _only_describe(columns: list[Column], table: CachedTable) -> bool:
    """Whether these are ids and labels. Beside a text, a lone category is its label."""
    unnamed = 0
    for column in columns:
        values = counters.finite(column.read(table[column.name], table.form))
        distinct = len(np.unique(values))
        if column.type not in ("number", "category") or np.any(values % 1):
            return False
        is_id = distinct == len(values) and column.name.lower().endswith("id")
        is_label = column.type == "category" or distinct <= max(2, len(values) / 20)
        if not (is_id or _LABEL_NAME.search(column.name)):
            unnamed += 1 if is_label else 2
    return unnamed <= 1
