"""A folder of an object store. An object appears whole, and is read from a copy on this machine."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from oodit import stores
from oodit.core import Source, runtime
from oodit.core.records import IMAGES_PER_CHUNK
from oodit.errors import InputError
from oodit.jobs.watch.state import State
from oodit.model.model import Model
from oodit.sources.file import File
from oodit.sources.folders import is_hidden, is_image
from oodit.watching.tails.base import Arrival, UnavailableError
from oodit.watching.tails.files import FolderTail


class BucketTail(FolderTail):
    """With a copy, a connection that drops cannot be taken for a damaged file."""

    def __init__(self, state: State, key: str, address: Path) -> None:
        self._address, self._scratch = address, tempfile.TemporaryDirectory()
        super().__init__(state, key, File(Path(self._scratch.name), stores.shown(address)), ())
        self._stamps: dict[str, list[int]] = {}
        self._copies: dict[str, list[int]] = {}
        if not self.places and (
            stores.is_file(address) or not stores.is_folder(Path(*address.parts[:2]))
        ):
            raise InputError(f"{self.root.name} is no folder in a bucket that exists.")

    def read(self, model: Model, most: int) -> Arrival | None:
        try:
            return super().read(model, most)
        except stores.StoreError as error:
            self._queue.clear()  # an object may have gone since it was listed
            raise UnavailableError(f"{str(error).rstrip('.')}.") from error

    def _present(self) -> list[str]:
        self._stamps = stores.stamps_under(self._address, deep=True)
        return [name for name in self._stamps if not any(map(is_hidden, name.split("/")))]

    def _stamp(self, name: str) -> list[int]:
        return self._stamps.get(name, [0, 0])

    def _has_lines(self, name: str) -> bool:
        return False

    def _unless_broken(self, model: Model, most: int) -> Arrival | None:
        if self._is_read(*(first := self._queue[0])):
            return None
        count = min(most, IMAGES_PER_CHUNK) if is_image(first[0]) else 1
        wanted = dict(itertools.islice(self._queue, count))
        for name in self._copies.keys() - wanted.keys():
            self._file(name).path.unlink()
            del self._copies[name]
        new = [name for name, stamp in wanted.items() if self._copies.get(name) != stamp]
        runtime.in_threads(self._copy, new, stores.requests_at_once(self._address))
        self._copies = wanted
        found = super()._unless_broken(model, most)
        if found is None or not isinstance(found.source, Source):
            return found
        return found._replace(source=_lying_in(found.source, (self._address / first[0]).parent))

    def _copy(self, name: str) -> None:
        (path := self._file(name).path).parent.mkdir(parents=True, exist_ok=True)
        stores.download(self._address / name, path)


def _lying_in(source: Source, folder: Path) -> Source:
    """The photos that a table names lie beside the object, and not beside its copy."""
    return source.read_by(
        lambda: (replace(each, form=replace(each.form, folder=folder)) for each in source.chunks())
    )
