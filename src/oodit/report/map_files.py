"""Writing each image's map as a PNG file."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from oodit.core.cells import as_text
from oodit.errors import InputError
from oodit.files import output_folder, replacing
from oodit.jobs.score.results import Findings
from oodit.jobs.score.stream import ResultStream
from oodit.numerics.heat import coloured

_LONGEST_NAME = 200


class MapWriter:
    """Watches a stream's findings go by. A map is named after its image's id."""

    def __init__(self, stream: ResultStream, folder: Path) -> None:
        stream.model.check_maps()
        for source in stream.given:
            _check_apart(folder, source.path)
        stream.with_maps = True
        stream.observers.append(self._write)
        self.folder = output_folder(folder)
        names = list(dict.fromkeys(source.name for source in stream.given))
        self.subfolders = dict(zip(names, _subfolders(names), strict=True))
        #: Hashes, which keep the memory small. In lower case, as some file systems compare names.
        self._taken: set[int] = set()

    def _write(self, found: Findings) -> None:
        for id_, source, heat_map in zip(found["id"], found["source"], found["map"], strict=True):
            if heat_map is not None:
                path = self._unused(self.folder / self.subfolders[source] / _relative(as_text(id_)))
                output_folder(path.parent)
                with replacing(path) as temporary:
                    coloured(heat_map.pixels()).save(temporary, "png", compress_level=3)

    def _unused(self, path: Path) -> Path:
        """a.jpg gets a.png, and then a.png gets a-2.png."""
        stem = path.name if path.suffix[1:].isdigit() else path.stem
        chosen, count = path.with_name(f"{stem}.png"), 1
        while hash(str(chosen).lower()) in self._taken:
            count += 1
            chosen = path.with_name(f"{stem}-{count}.png")
        self._taken.add(hash(str(chosen).lower()))
        return chosen


def _check_apart(folder: Path, data: Path | None) -> None:
    """Maps among the images could replace some, or be scored the next time."""
    if data is None:
        return
    ours, theirs = folder.resolve(), data.resolve()
    if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
        raise InputError(f"The maps would mix with the images of {data}. Choose another folder.")


def _subfolders(sources: Sequence[str]) -> list[str]:
    if len(sources) == 1:
        return [""]
    names = [Path(os.path.abspath(source)).stem for source in sources]
    return [n if names.count(n) == 1 else f"{n}-{place}" for place, n in enumerate(names, 1)]


def _relative(id_: str) -> Path:
    """An id is the user's text, so it must not lead out of the folder."""
    parts = PurePosixPath(id_.replace("\\", "/").replace("\0", "").replace(":", "_")).parts
    kept = [part.encode()[:_LONGEST_NAME].decode(errors="ignore") for part in parts]
    return Path(*[part for part in kept if part.strip("/. ")] or ["image"])
