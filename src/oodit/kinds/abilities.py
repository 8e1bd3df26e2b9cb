"""What a kind may be able to do, beyond reading. It derives from each ability that it has.

Each method here is what a kind without the ability gets, so every job works on every kind.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from oodit.core import Array, Batch, Encoding, Endings, Kind, Reason, Records, Source, Stateful
from oodit.errors import InputError
from oodit.kinds.embedding_views import embedding_views
from oodit.numerics.backbones.base import Backbone, BackboneSpec
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.series.channels import Channels
from oodit.options import Options

#: An image's data URL, a row's cells by column, or else a short text. It says where it is cut.
Preview = str | dict[str, str]

CELLS_SHOWN, _LARGEST_SHOWN = 60, 5
#: A user's function from one input to what their torch module takes.
Transform = Callable[[Any], Any]


class Ability:
    @classmethod
    def of(cls, kind: Kind) -> Self:
        return kind if isinstance(kind, cls) else cls()


class Previews(Ability):
    """Showing an input in a report."""

    preview_style: ClassVar[Literal["picture", "cells", "excerpt"]] = "excerpt"
    #: Whether its previews read well as quotations in a reason.
    quotable: ClassVar[bool] = False

    def previews(self, batch: Batch) -> list[Preview]:
        """Small enough for a model to keep hundreds."""
        return [_described(row) for row in batch.flat]

    def in_full(self, batch: Batch) -> Sequence[Preview | list[float]]:
        """For the inputs that a page is about."""
        return self.previews(batch)

    def as_judged(self, quotation: str) -> str:
        """A preview that is `quotable`, without what no score depends on."""
        return quotation


def _described(values: Array) -> str:
    """The first values of a long vector may all be 0, as an image's corner is."""
    if len(values) <= CELLS_SHOWN:
        return ", ".join(f"{value:.3g}" for value in values)
    places = np.sort(np.argsort(-np.abs(values), kind="stable")[:_LARGEST_SHOWN])
    largest = ", ".join(f"[{place}] = {values[place]:.3g}" for place in places)
    return (
        f"{len(values):,} values from {values.min():.3g} to {values.max():.3g}, of which "
        f"{np.count_nonzero(values):,} are not 0. The largest: {largest}"
    )


@dataclass(eq=False)
class Explainer(Stateful):
    """Says why inputs are strange, in the data's own terms. It has no part in any score."""

    def explain(self, batch: Batch, relations: RelationModel | None = None) -> list[Reason]:
        """`relations` is there if a view predicts each column from the others."""
        raise NotImplementedError


class Explains(Ability):
    def fit_explainer(self, values: Array) -> Explainer | None:
        """Without one, a flag's reason is that of the view that raised it."""
        return None


class Variable(NamedTuple):
    """A column whose distribution a check compares."""

    name: str
    #: What each of its codes stands for. Empty for a quantity.
    categories: Sequence[str] = ()
    show: Callable[[float], str] = "{:.4g}".format
    #: If its cells hide how it moves: the most known inputs in a row that held one value.
    longest_run: float | None = None


class FirstValues:
    """Watches the inputs of a set that is too large to fit on whole."""

    def among(self, cells: Array) -> Array:
        """The places of the inputs in this chunk that a sample should not lack."""
        raise NotImplementedError


class Columns(Ability):
    """Its inputs have columns, which can be counted, compared and watched one by one."""

    def n_features(self) -> int | None:
        """scikit-learn's `n_features_in_`, where that means something."""
        return None

    def category_columns(self) -> list[int]:
        """The places in `Batch.cells` that hold codes, rather than quantities."""
        return []

    def variables(self) -> list[Variable]:
        return []

    def variable_cells(self, batch: Batch) -> Array:
        """(inputs, variables): NaN for an empty cell, and infinite for one of the wrong type."""
        return np.zeros((len(batch), 0))

    def moving_cells(self, batch: Batch, cells: Array) -> Array:
        """Those `variable_cells`, with the real values of any variable that has a `longest_run`."""
        return cells

    def distinct_cells(self, batch: Batch) -> Array:
        """Those `variable_cells`, with a negative code of its own for each new category."""
        return self.variable_cells(batch)

    def first_values(self) -> FirstValues | None:
        return None


class Drifts(Ability):
    """Its inputs may say when they were recorded, so that a fit can test itself forward in time.

    `earlier` and `later` are the `Batch.values` of two sets of training inputs. The later
    are in the order of time.
    """

    def recording_times(self, source: Source) -> Array | None:
        """One for each training record. The other methods are called only if there are some."""
        return None

    def drifting_columns(self, earlier: Array, later: Array) -> list[str]:
        """The most changed first."""
        return []

    def runaway_columns(self, earlier: Array, later: Array, options: Options) -> list[str]:
        """Those whose later values are new, and that may be left out."""
        return []

    def without(self, columns: list[str], values: Array) -> Kind:
        """It sees no more than gross faults in those. `values` are all the training inputs'."""
        raise NotImplementedError

    def time_of_series(self, values: Array, times: Array, drifting: list[str]) -> str | None:
        """The column of the time, if the inputs are readings of which each follows the last."""
        return None


class Networks(Ability):
    """Feeding its inputs to a network that was trained elsewhere."""

    #: What `pretrained` loads unless it is told otherwise.
    usual_backbone: ClassVar[str | None] = None
    #: Whether a backbone takes so long on each input that reading should run ahead of it.
    slow_to_embed: ClassVar[bool] = False
    #: A cheaper form of the default backbone, which is read even beside the user's network.
    light_backbone: ClassVar[str | None] = None

    @classmethod
    def of_type(cls, kind: type[Kind]) -> type["Networks"]:
        return kind if issubclass(kind, Networks) else cls

    def default_backbone(self, given: bool, sample: Array) -> str | None:
        """The spec of the frozen representation that the default views read, if any.

        `given` says that the user named a backbone, and `sample` holds some `Batch.values`.
        """
        return "pretrained" if given or self.usual_backbone else None

    def backbone_needs(self) -> frozenset[str]:
        """What the default views read of a backbone, beyond its latent."""
        return frozenset()

    def closer_look(self, backbone: Backbone, sample: Callable[[], Encoding]) -> dict[str, Any]:
        """Further options for the default backbone, if what it made of a sample calls for them."""
        return {}

    def keep_detail(self, size: list[int]) -> None:
        """From now on, prepare inputs for a backbone that reads them at that height and width."""
        raise InputError("pretrained: only images can be read in detail.")

    def backbone_views(self, backbone: str, encoding: Encoding, classes: int) -> list[str]:
        """`encoding` is what the backbone made of the training inputs."""
        # The backbone discards what its training did not need. The input itself is the safeguard.
        return [*embedding_views(backbone, classes), "pca:residual(trust=0.4)"]

    @classmethod
    def takes_backbone(cls, location: str) -> bool:
        return cls.usual_backbone is not None

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        """Only if it `takes_backbone`."""
        raise NotImplementedError

    @classmethod
    def check_transform(cls, transform: Transform | None) -> None:
        """Raise InputError if a user's module cannot be fed with this."""

    @classmethod
    def module_inputs(cls, originals: Any, transform: Transform | None) -> Array | list[Any]:
        """What a user's module takes: one array, or what `transform` made of each input."""
        if transform is None:
            return np.ascontiguousarray(originals)
        return [transform(item) for item in originals]


class Shifts(Ability):
    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        """Known inputs made unknown on purpose, for an audit. `batch` has its originals."""
        return {}


class Slips(Ability):
    """Finding, for a scan, what went wrong as the data was put together."""

    #: Whether a scan may take many inputs a block at a time. Not if it must see them side by side.
    scans_in_blocks: ClassVar[bool] = True

    def fingerprints(self, source: Source) -> Array | None:
        """For each record, a number that only its copies share, however common its values are."""
        return None

    def near_copies(self, batch: Batch) -> Array:
        """(pairs, 2): the places of inputs that are the same, though their values differ."""
        return np.zeros((0, 2), np.int64)

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Reason]:
        """By place in `batch`, which holds all the inputs of `source`."""
        return {}


class JsonForm(Ability):
    """Its inputs as JSON, for the service."""

    def json_schema(self) -> dict[str, Any]:
        """Of one input."""
        return {}

    def from_json(self, inputs: list[Any]) -> list[Any]:
        """In a form that `open_source` takes."""
        return inputs

    def batching_key(self, given: Any) -> Hashable | None:
        """Inputs from JSON that have one key are read alike, whether together or apart."""
        return None

    def as_record(self, records: Records, row: int) -> dict[str, Any] | None:
        """One of the records that `adapt` gave, as an update can read it back from JSON."""
        return None


class Maps:
    """Its `Batch.values` are pictures, over which a map can show where an input is strange."""

    def map_sizes(self, batch: Batch) -> list[tuple[int, int]]:
        """Each input's own height and width, upright."""
        raise NotImplementedError

    def map_previews(self, batch: Batch, maps: list[Array]) -> list[list[str]]:
        """For each input, itself and then its map laid over it."""
        raise NotImplementedError

    def reconstruction_previews(self, batch: Batch, decoded: Array) -> list[list[str]]:
        """For each input, pictures of what a decoder made of it, and of the error."""
        raise NotImplementedError


class Blame(NamedTuple):
    """What a representation finds strange in one of `Batch.cells`."""

    place: int
    symptom: str
    expected: float = math.nan


class InTime:
    """Its batches have a `past`."""

    def time_channels(self) -> Channels:
        raise NotImplementedError

    def continued(self, endings: Endings) -> Kind:
        """As if its training data had gone on to there."""
        raise NotImplementedError

    def stale_series(self, endings: Endings) -> list[str]:
        """Those that a stream must forget, to keep its state bounded."""
        raise NotImplementedError

    def rows_per_second(self) -> float | None:
        """Of all the fit's series together. None if their times are no dates."""
        raise NotImplementedError

    def show_time(self, time: float, local: float = math.nan) -> str:
        """`local` is the row's time on the wall's clock, where that is known."""
        raise NotImplementedError

    def explain_blame(self, batch: Batch, blames: list[Blame]) -> list[Reason]:
        raise NotImplementedError
