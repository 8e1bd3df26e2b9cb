"""Values that wait on disk until they are wanted."""

import pickle
import tempfile
import threading
import weakref
from typing import Any

_BYTES_IN_MEMORY = 16 * 2**20
#: Where a value starts in the file, and its length.
Place = tuple[int, int]


class Shelf:
    """Pickled values in a temporary file, which goes when the shelf does."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, value: Any) -> Place:
        start = self._file.seek(0, 2)
        return start, self._file.write(pickle.dumps(value))

    def get(self, place: Place) -> Any:
        with self._lock:
            self._file.seek(place[0])
            return pickle.loads(self._file.read(place[1]))
