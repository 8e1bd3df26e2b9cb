"""Where in an image the strangeness lies."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, Kind, Stateful
from oodit.kinds.abilities import Maps
from oodit.methods.representations.base import Representation
from oodit.methods.scorers.patches import PatchKnn
from oodit.model.ensemble import ViewEnsemble
from oodit.numerics.pixels import interpolated

#: This share of known images stay under 1 everywhere.
_CALM_SHARE = 0.9
#: If more of an image than this is over 1, there is no one place to look.
_LOCAL_SHARE = 0.4
_PLACES = [
    ["top left", "top", "top right"],
    ["left", "centre", "right"],
    ["bottom left", "bottom", "bottom right"],
]


@dataclass(eq=False)
class MapScale(Stateful):
    """Held-out images fix it, so that maps can be compared, and a good image looks calm."""

    #: The raw values that become 0 and 1.
    usual: float
    high: float

    @classmethod
    def fit(cls, levels: Array) -> "MapScale | None":
        """From the `map_levels` of held-out images."""
        if not levels.size:
            return None
        usual, high = np.median(levels[:, 0]), np.quantile(levels[:, 1], _CALM_SHARE)
        return cls(float(usual), float(max(high, usual + 1e-4)))

    def apply(self, raw: Array) -> Array:
        return np.maximum((raw - self.usual) / (self.high - self.usual), 0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class HeatMap:
    #: On the `MapScale`, at the resolution of the view that made it.
    grid: Array
    #: The image's own height and width.
    size: tuple[int, int]

    def pixels(self) -> Array:
        return interpolated(self.grid, self.size)

    def hottest_place(self) -> str | None:
        """In words, if one area stands out."""
        if not 0 < np.mean(self.grid > 1) <= _LOCAL_SHARE:
            return None
        peak = np.array(np.unravel_index(self.grid.argmax(), self.grid.shape))
        row, column = (3 * (peak + 0.5) / self.grid.shape).astype(int)
        return str(_PLACES[row][column])


def patch_view(ensemble: ViewEnsemble) -> tuple[str, PatchKnn] | None:
    """Its representation's key, and its scorer."""
    whole = (v for v in ensemble.views if ensemble.representations[v.key].column is None)
    return next(((v.key, v.scorer) for v in whole if isinstance(v.scorer, PatchKnn)), None)


def decoder(ensemble: ViewEnsemble) -> Representation | None:
    """A network's rather than a linear one."""
    parts = ensemble.representations.values()
    decoders = (part for part in parts if "reconstruction" in part.gives and part.column is None)
    return max(decoders, key=lambda part: part.slow, default=None)


def raw_maps(
    kind: Kind, ensemble: ViewEnsemble, batch: Batch, encodings: dict[str, Encoding]
) -> Array | None:
    """(images, rows, columns): the distances of patches, or else what a decoder missed."""
    if not isinstance(kind, Maps):
        return None
    if (view := patch_view(ensemble)) is not None:
        return view[1].distances(encodings[view[0]])
    if (part := decoder(ensemble)) is None:
        return None
    from scipy.ndimage import uniform_filter

    squares = np.square(part.reconstruct(batch) - batch.values).mean(axis=1)
    return np.asarray(np.sqrt(uniform_filter(squares, (1, 3, 3)).clip(0)))  # one pixel is noise


def map_levels(maps: Array | None, count: int) -> Array:
    """Each of that many images' median and highest value. Without maps, it has no columns."""
    if maps is None:
        return np.zeros((count, 0))
    return np.column_stack([np.median(maps, axis=(1, 2)), maps.max(axis=(1, 2))])
