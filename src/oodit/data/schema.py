"""The contract of a kind of data.

A kind is a subclass of `Schema`, in a folder of its own, with one line in `kinds.py`. Code outside
that folder never asks which kind it has: it asks the schema for what it needs.
"""

import math
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from oodit.arrays import Array
from oodit.data.batch import Batch, GraphBatch
from oodit.data.embedding_views import embedding_views
from oodit.data.encoding import Encoding
from oodit.data.options import ReadingOptions
from oodit.data.previews import Preview
from oodit.data.readers.hints import Hints
from oodit.data.source import Records, Source
from oodit.errors import InputError, suggest
from oodit.numerics.backbones.base import Backbone, BackboneSpec
from oodit.numerics.geometry.scaling import Scaling
from oodit.numerics.graphs.builder import Graph, Port
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.series.channels import Channels
from oodit.state import Stateful

#: A user's function from one input to what their torch module takes.
Transform = Callable[[Any], Any]


class DefaultViews(NamedTuple):
    #: Completes "Chosen for ...".
    reason: str
    views: list[str]


@dataclass(eq=False)
class Features(Stateful):
    """Makes `Batch.values` fit for distances. It is fitted with the views, and so in each fold."""

    def apply(self, values: Array) -> Array:
        raise NotImplementedError

    def scaling(self) -> Scaling:
        """Of the numbers that it standardises."""
        raise NotImplementedError


class FirstValues:
    """Watches the inputs of a set that is too large to fit on whole."""

    def among(self, cells: Array) -> Array:
        """The places of the inputs in this chunk that a sample should not lack."""
        raise NotImplementedError


class Explanation(NamedTuple):
    #: None leaves it to the view that raised the flag.
    reason: str | None = None
    #: The column most to blame, its cell as a person would write it, and what was expected there.
    column: str = ""
    cell: str = ""
    expected: float | str | None = None


class Variable(NamedTuple):
    """A column whose distribution a check compares."""

    name: str
    #: What each of its codes stands for. Empty for a quantity.
    categories: Sequence[str] = ()
    show: Callable[[float], str] = "{:.4g}".format


class Blame(NamedTuple):
    """What a representation finds strange in one of `Batch.cells`."""

    place: int
    symptom: str
    expected: float = math.nan


@dataclass(eq=False)
class Explainer(Stateful):
    """Says why inputs are strange, in the data's own terms. It has no part in any score."""

    def explain(self, batch: Batch, relations: RelationModel | None = None) -> list[Explanation]:
        """`relations` is there if a view predicts each column from the others."""
        raise NotImplementedError


@dataclass(eq=False)
class Schema(Stateful):
    """What the fit fixed about the form of its inputs, and all else that depends on their kind.

    A kind must write the methods that raise NotImplementedError. The others have a fair default.
    """

    kind: ClassVar[str]
    #: How a report lays out this kind's previews.
    preview_style: ClassVar[Literal["picture", "cells", "excerpt"]] = "excerpt"
    #: Whether its previews read well as quotations in a reason.
    quotable: ClassVar[bool] = False
    #: What `pretrained` loads unless it is told otherwise.
    usual_backbone: ClassVar[str | None] = None
    #: Whether a backbone takes so long on each input that an audit should use fewer.
    slow_to_embed: ClassVar[bool] = False
    #: Whether `Batch.values` are pictures, over which a map can show where an input is strange.
    has_maps: ClassVar[bool] = False
    #: Its classes, beside the schema, that a model file may name.
    stored_types: ClassVar[dict[str, type[Stateful]]] = {}

    # Reading

    @classmethod
    def infer(cls, source: Source, options: ReadingOptions) -> tuple["Schema", Source]:
        """The schema of training data that holds this kind, and the source to read from now on.

        A kind may hand the data to another, as a table of one column of text does.
        """
        if options.named_columns():
            raise InputError(f"{source.title} holds {cls.kind}, not a table, so it has no columns.")
        if options.kind not in (None, cls.kind):
            raise InputError(
                f"{source.title} holds {cls.kind}, which cannot be read as {options.kind}."
            )
        return cls.fit(source), source

    @classmethod
    def fit(cls, source: Source) -> Self:
        raise NotImplementedError

    def adapt(self, source: Source) -> Source:
        """The source, in a form that `prepare` takes."""
        if source.holds != self.kind and source.length != 0:
            raise self.refusal(source)
        return source

    def prepare(self, records: Records) -> Batch:
        """No input's values may depend on the others in its chunk."""
        raise NotImplementedError

    def blank(self) -> Array:
        """One plausible row of `Batch.values`."""
        raise NotImplementedError

    def fields(self) -> dict[str, "Schema"]:
        """The parts of an input that are of another kind, such as the text in a row, by name.

        `prepare` gives each a batch of its own in `Batch.fields`, and each gets its own views.
        """
        return {}

    def has_values(self) -> bool:
        """Whether an input is more than its fields."""
        return True

    def category_columns(self) -> list[int]:
        """The places in `Batch.cells` that hold codes, rather than quantities."""
        return []

    def of_field(self, name: str | None) -> "Schema":
        fields = self.fields()
        if name is not None and name not in fields:
            raise InputError(
                f"A view reads {name!r}, which is no column of text, vectors or images here. "
                f"{suggest(name, fields)} Give a column its type with --type."
            )
        return self if name is None else fields[name]

    def blank_batch(self) -> Batch:
        fields = {name: schema.blank_batch() for name, schema in self.fields().items()}
        return Batch(self.blank(), fields=fields)

    def hints(self) -> Hints:
        """For the reader of new data."""
        return Hints(kind=self.kind)

    def hints_with(self, usual_sheet: str | None, sheet: str | None = None) -> Hints:
        return replace(self.hints(), usual_sheet=usual_sheet, sheet=sheet)

    def id_column(self) -> str | None:
        return None

    def is_whole_set(self, item: Any) -> bool:
        """Whether a path or an array in a list is a set of inputs, rather than one input."""
        return isinstance(item, str | os.PathLike) or len(getattr(item, "shape", ())) == 2

    def refusal(self, source: Source) -> InputError:
        return InputError(
            f"{source.title} holds {source.describe()}, but the model takes {self.describe()}."
        )

    # Inputs in time

    def time_channels(self) -> Channels | None:
        """None unless its batches have a `past`."""
        return None

    def after(self, source: Source) -> Self:
        """For reading what follows that source."""
        return self

    def within_bounds(self) -> tuple[Self, list[str]]:
        """If `after` has added too many series: without the stalest, and their names."""
        return self, []

    def recording_times(self, source: Source) -> Array | None:
        """When each training record was made, if they say so and are taken to be independent."""
        return None

    def drifting_columns(self, earlier: Array, later: Array) -> list[str]:
        """Between two sets of `Batch.values`, the most changed first."""
        return []

    def show_time(self, time: float) -> str:
        """Only if it has `time_channels`."""
        raise NotImplementedError

    def explain_blame(self, batch: Batch, blames: list[Blame]) -> list[Explanation]:
        """Only if it has `time_channels`."""
        raise NotImplementedError

    # Fitting

    def first_values(self) -> FirstValues | None:
        return None

    def learn_values(self, values: Array) -> None:
        """See the prepared training values, as for recognising data on another scale later."""

    def default_backbone(self, given: bool, sample: Array) -> str | None:
        """The spec of the frozen representation that the default views read, if any.

        `given` says that the user named a backbone, and `sample` holds some `Batch.values`.
        """
        return "pretrained" if given or self.usual_backbone else None

    def backbone_needs(self) -> frozenset[str]:
        """What the default views read of a backbone, beyond its latent."""
        return frozenset()

    def backbone_views(self, backbone: str, encoding: Encoding, classes: int) -> DefaultViews:
        """`encoding` is what the backbone made of the training inputs."""
        # The backbone discards what its training did not need. The input itself is the safeguard.
        views = [*embedding_views(backbone, classes), "pca:residual(trust=0.4)"]
        return DefaultViews(f"{self.kind} seen through a pretrained network", views)

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        """For when there is no backbone. docs/defaults.md gives the reasons and measurements."""
        raise NotImplementedError

    def input_views(self, values: Array) -> list[str]:
        """Beside the user's network: light views that still see what it has discarded."""
        return ["pca:residual(trust=0.4)"]

    def fit_features(self, values: Array) -> Features | None:
        return None

    def fit_explainer(self, values: Array) -> Explainer | None:
        """Without one, a flag's reason is that of the view that raised it."""
        return None

    # Networks that were trained elsewhere

    @classmethod
    def takes_backbone(cls, location: str) -> bool:
        return False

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

    # Showing

    def describe(self) -> str:
        """As in "images of 28 x 28"."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """What it adds to `Detector.info`."""
        return {}

    def reveals(self) -> list[str]:
        """What its part of a model file tells of the training data."""
        return []

    def n_features(self) -> int | None:
        """scikit-learn's `n_features_in_`, where that means something."""
        return None

    def previews(self, batch: Batch) -> list[Preview]:
        raise NotImplementedError

    def reconstruction_previews(
        self, batch: Batch, reconstruct: Callable[[Batch], Array]
    ) -> list[list[str]]:
        """For each input, any pictures of what a decoder made of it."""
        return [[]] * len(batch)

    def map_sizes(self, batch: Batch) -> list[tuple[int, int]]:
        """Each input's own height and width, upright. Only if it `has_maps`."""
        raise NotImplementedError

    def map_previews(self, batch: Batch, maps: list[Array]) -> list[list[str]]:
        """For each input, itself and then its map laid over it. Only if it `has_maps`."""
        raise NotImplementedError

    # Auditing

    def audit_reference(self, values: Array) -> str:
        """The spec of the representation that best stands for the input itself."""
        return "raw"

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        """Known inputs made unknown on purpose, in several ways. `batch` has its originals."""
        raise NotImplementedError

    # Scanning

    def fingerprints(self, source: Source) -> Array | None:
        """For each record, a number that only its copies share, however common its values are."""
        return None

    def near_copies(self, batch: Batch) -> Array:
        """(pairs, 2): the places of inputs that are the same, though their values differ."""
        return np.zeros((0, 2), np.int64)

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Explanation]:
        """By place in `batch`, which holds all the inputs of `source`."""
        return {}

    # Checking a batch

    def variables(self) -> list[Variable]:
        return []

    def variable_cells(self, batch: Batch) -> Array:
        """(inputs, variables): NaN for an empty cell, and infinite for one of the wrong type."""
        return np.zeros((len(batch), 0))

    # Serving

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

    def example_batch(self) -> Batch:
        """One made-up input that every part can read."""
        return self.prepare(Records(self.blank()))

    # Exporting to ONNX

    def graph_inputs(self, graph: Graph, features: Features | None) -> GraphBatch:
        """Declare the graph's inputs, and do to them what `prepare` and `features` do."""
        raise InputError(f"Cannot export a model of {self.kind}: ONNX cannot read that input.")

    def graph_description(self) -> str:
        return self.describe()

    def graph_probes(
        self, ports: Sequence[Port], scaling: Scaling | None, count: int, random: Generator
    ) -> tuple[dict[str, Array], Records]:
        """Made-up inputs to check a graph on: as the graph takes them, and as `prepare` does."""
        raise NotImplementedError
