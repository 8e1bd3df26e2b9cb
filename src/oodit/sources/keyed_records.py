"""Records that name their own keys, as dicts and JSON objects do, turned into columns.

The values of a nested object become columns such as `sensor.temperature`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from oodit.core import Array, ReadPlan, Records, TableForm
from oodit.core.cells import fold, is_missing, object_array, valid_text
from oodit.core.records import in_blocks, rows_per_chunk
from oodit.errors import InputError, counted, warn

#: None stands for a record that could not be read.
Record = Mapping[Any, Any] | None

_DEEPEST = 8
#: Past this many keys, rare ones are left out: a column for each would be nearly all gaps.
_MANY_KEYS, _RARE = 200, 0.01


def is_object(cell: Any) -> bool:
    """A Hugging Face image, {bytes, path}, is one value."""
    return isinstance(cell, dict) and cell.keys() != {"bytes", "path"}


class Flattener:
    """Names keys as the model spells them. One that the model reads is never taken apart."""

    def __init__(self, plan: ReadPlan) -> None:
        self.plan = plan
        wanted = [*plan.columns, *plan.roles] if plan.has_model_columns else []
        self.wanted = dict.fromkeys(wanted)
        self._folded = {fold(name): name for name in wanted}
        #: The keys whose objects were taken apart.
        self.opened: set[str] = set()
        #: How many records have each key.
        self.counts: Counter[str] = Counter()
        self._name = lru_cache(maxsize=4096)(self._spelt)

    def _spelt(self, prefix: str, key: Any) -> str:
        name = prefix + valid_text(str(key).strip())
        return name if name in self.wanted else self._folded.get(fold(name), name)

    def flat(self, record: Record, prefix: str = "", depth: int = 0) -> dict[str, Any]:
        cells: dict[str, Any] = {}
        for key, value in (record or {}).items():
            name = self._name(prefix, key)
            if is_object(value) and not self.plan.names_column(name) and depth < _DEEPEST:
                self.opened.add(name)
                cells |= self.flat(value, f"{name}.", depth + 1)
            else:
                cells[name] = value
        return cells

    def keys(self, flat_records: Iterable[Mapping[str, Any]]) -> tuple[list[str], list[str]]:
        """Those to make columns of, and those that are not read."""
        counts = self.counts
        total = 0
        for record in flat_records:
            counts.update(record.keys())
            total += 1
        if self.wanted and not self.wanted.keys().isdisjoint(counts):
            used = [name for name in self.wanted if name in counts or name in self.plan.columns]
            return used, [name for name in counts if name not in self.wanted]
        # A null where other records have an object is no column of its own.
        names = [name for name in counts if name not in self.opened]
        if len(names) <= _MANY_KEYS:
            return names, []
        common = [name for name in names if counts[name] > _RARE * total]
        if len(common) < len(names):
            rare = counted(len(names) - len(common), "key")
            warn(f"Leaving out {rare} that at most {_RARE:.0%} of the records have.")
        return common, []


def keyed_chunks(
    records: Callable[[], Iterable[tuple[Record, int]]], plan: ReadPlan, form: TableForm
) -> Iterator[Records]:
    """`records` gives each one with its size in characters, and is called twice: a record may
    leave out a key, so the columns are known only after a whole pass."""
    flattener = Flattener(plan)
    keys = flattener.keys(flattener.flat(record) for record, _ in records())
    if flattener.opened and not keys[0]:
        raise InputError("The records hold nothing but empty objects.")
    yield from chunks_with_keys(records(), flattener, *keys, form)


def chunks_with_keys(
    records: Iterable[tuple[Record, int]],
    flattener: Flattener,
    names: list[str],
    unread: list[str],
    form: TableForm,
) -> Iterator[Records]:
    absent = tuple(name for name in names if name not in flattener.counts)
    form = replace(form, absent=absent, unread=tuple(unread))
    for sized in in_blocks(records, rows_per_chunk(8 * len(names)), lambda pair: pair[1]):
        block = [record for record, _ in sized]
        flat = [flattener.flat(record) for record in block]
        columns = {name: object_array([cells.get(name) for cells in flat]) for name in names}
        broken = (row for row, record in enumerate(block) if record is None)
        problems = dict.fromkeys(broken, "the record is not a JSON object")
        yield Records(columns, problems=problems, form=form)


def opened_objects(name: str, cells: Array, plan: ReadPlan) -> dict[str, Array]:
    """A frame's column as it is, or else a column for each key of the objects in it."""
    prefix = f"{fold(name)}."
    inside = [wanted for wanted in (*plan.columns, *plan.roles) if fold(wanted).startswith(prefix)]
    if plan.has_model_columns:
        is_opened = bool(inside) and (any(map(is_object, cells)) or all(map(is_missing, cells)))
        is_opened &= not plan.names_column(name)
    else:
        is_opened = not plan.names_column(name) and any(map(is_object, cells))
    if not is_opened:
        return {name: cells}
    flattener = Flattener(plan)
    flat = [flattener.flat({name: cell}) if is_object(cell) else {} for cell in cells]
    names = inside if plan.has_model_columns else flattener.keys(flat)[0]
    return {key: object_array([record.get(key) for record in flat]) for key in names}
