"""A Hugging Face `Dataset`, read through its Arrow table."""

import sys
from collections.abc import Iterator
from typing import Any

from oodit.core import Partition, ReadPlan, Records, Source, TableForm
from oodit.errors import InputError
from oodit.sources.arrow_files import table_chunks

_ROWS_AT_ONCE = 1000


def dataset_source(dataset: Any, plan: ReadPlan) -> Source | None:
    datasets = sys.modules.get("datasets")  # data can only be its own if the caller imported it
    types = (getattr(datasets, name, None) for name in ("Dataset", "DatasetDict"))
    if not any(isinstance(type_, type) and isinstance(dataset, type_) for type_ in types):
        return None
    if isinstance(dataset, dict):
        raise InputError(
            f"The dataset has the splits {', '.join(map(str, dataset))}. Pass one of them."
        )
    if dataset.format["type"] == "custom":
        raise InputError(
            "The dataset has a transform, which its stored columns have not been through. Pass it "
            "in a DataLoader, or without the transform."
        )

    def chunks() -> Iterator[Records]:
        for table in dataset.with_format("arrow", dataset.format["columns"]).iter(_ROWS_AT_ONCE):
            yield from table_chunks(table, "The dataset", plan, TableForm())

    return Source("", "table", [Partition(chunks, len(dataset))])
