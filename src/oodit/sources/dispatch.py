"""Anything that a user may pass as data, turned into a `Source`."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import entry_points
from typing import Any

from oodit.core import ReadPlan, Source
from oodit.errors import InputError
from oodit.sources.databases.source import database_source
from oodit.sources.files import path_source
from oodit.sources.frames import frame_source
from oodit.sources.hub_dataset import dataset_source
from oodit.sources.iterators import iterator_source
from oodit.sources.memory import object_source

#: Gives None for data that is not of its form.
Opener = Callable[[Any, ReadPlan], Source | None]


def is_loader(data: Any) -> bool:
    """A torch Dataset or DataLoader."""
    torch = sys.modules.get("torch")  # data can only be torch's if the caller imported it
    return torch is not None and isinstance(
        data, torch.utils.data.Dataset | torch.utils.data.DataLoader
    )


def _loader_source(data: Any, plan: ReadPlan) -> Source | None:
    if not is_loader(data):
        return None
    from oodit.sources.torch_data import loader_source

    return loader_source(data, plan)


#: A new source is a module and a line here, or else an `Opener` that another package names in the
#: entry point group `oodit.sources`. The first that takes the data has it.
OPENERS: list[Opener] = [
    database_source,
    path_source,
    dataset_source,
    frame_source,
    _loader_source,
    iterator_source,
    object_source,
]


def open_source(data: Any, plan: ReadPlan | None = None) -> Source:
    if isinstance(data, Source):
        return data
    for opener in itertools.chain(OPENERS, _installed()):
        if (source := opener(data, plan or ReadPlan())) is not None:
            return source
    raise no_such_data(data)


def _installed() -> Iterator[Opener]:
    for entry in entry_points(group="oodit.sources"):
        yield entry.load()


def no_such_data(data: Any) -> InputError:
    if not isinstance(data, str | os.PathLike):
        return InputError(
            f"Cannot read data from {type(data).__name__}. Pass a path, an array, a tensor, a "
            "data frame, a list of strings, images or dicts, or a torch Dataset or DataLoader."
        )
    name = os.fspath(data)
    hint = " To pass one text, put it in a list." if " " in name else " Check the path."
    if name.lower().startswith(("http://", "https://")):
        hint = " Download it first."
    return InputError(f"There is no file or folder {name[:300]!r}.{hint}")
