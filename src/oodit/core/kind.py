"""How records become a `Batch`, and which views suit it.

A kind is a subclass of `Kind`, in a folder of `kinds/` or in another package. Code outside that
folder never asks which kind it has. What only some kinds can do is in `kinds/abilities.py`.
"""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from oodit.core.arrays import Array
from oodit.core.batch import Batch
from oodit.core.records import Records
from oodit.core.source import ReadPlan, Source
from oodit.core.stored import Stateful
from oodit.errors import InputError, counted, suggest
from oodit.options import Options, named_columns


class DefaultViews(NamedTuple):
    #: Completes "Chosen for ...".
    reason: str
    views: list[str]
    #: False if an input is nothing but its fields. Their views then come first.
    leads: bool = True


@dataclass(eq=False)
class Features(Stateful):
    """Makes `Batch.values` fit for distances. It is fitted with the views, and so in each fold."""

    def apply(self, values: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class Kind(Stateful):
    """What the fit fixed about the form of its inputs. Its fields are stored in the model file.

    A subclass must write `fit`, `prepare`, `example` and `default_views`.
    """

    name: ClassVar[str]
    #: Beside its own name, what a source may hold when the user asks for this kind.
    reads: ClassVar[tuple[str, ...]] = ()
    #: Its other classes that a model file may hold, under names that begin with `NAME/`.
    stored_types: ClassVar[dict[str, type[Stateful]]] = {}

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple["Kind", Source]:
        """The kind of some training data, and the source to read from now on.

        A kind may hand the data to another, as a table of one column of text does.
        """
        if source.first() is None:
            raise too_few(source, 0)
        if named_columns(options):
            raise InputError(f"{source.title} holds {cls.name}, not a table, so it has no columns.")
        if options.kind not in (None, cls.name):
            raise InputError(
                f"{source.title} holds {cls.name}, which cannot be read as {options.kind}."
            )
        return cls.fit(source), source

    @classmethod
    def fit(cls, source: Source) -> Self:
        """Fix the form of the inputs, such as their width, and learn nothing of their values."""
        raise NotImplementedError

    def read_plan(self) -> ReadPlan:
        """For the source of new data."""
        return ReadPlan(kind=self.name)

    def adapt(self, source: Source) -> Source:
        """The source, in a form that `prepare` takes."""
        if source.holds not in (self.name, *self.reads) and source.length != 0:
            raise self.refusal(source)
        return source

    def prepare(self, records: Records) -> Batch:
        """No input's values may depend on the others in its chunk."""
        raise NotImplementedError

    def example(self) -> Batch:
        """One made-up input that every part can read."""
        raise NotImplementedError

    def fields(self) -> dict[str, "Kind"]:
        """The parts of an input that are of another kind, such as the text in a row, by name.

        `prepare` gives each a batch of its own in `Batch.fields`, and each gets its own views.
        """
        return {}

    def learn_values(self, values: Array) -> None:
        """See the prepared training values, as for recognising data on another scale later."""

    def fit_features(self, values: Array) -> Features | None:
        return None

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        """For when there is no backbone. docs/defaults.md gives the reasons and measurements."""
        raise NotImplementedError

    def input_views(self, values: Array) -> list[str]:
        """Beside the user's network: light views that still see what it has discarded."""
        return ["pca:residual(trust=0.4)"]

    def plain_representation(self, values: Array) -> str:
        """The spec of the one that best stands for the input itself."""
        return "raw"

    def id_column(self) -> str | None:
        return None

    def describe(self) -> str:
        """As in "images of 28 x 28"."""
        return self.name

    def summary(self) -> dict[str, Any]:
        """What it adds to `Detector.info`. Under `reveals` it may list what it stores."""
        return {}

    def is_whole_set(self, item: Any) -> bool:
        """Whether a path or an array in a list is a set of inputs, rather than one input."""
        return isinstance(item, str | os.PathLike) or len(getattr(item, "shape", ())) == 2

    def of_field(self, name: str | None) -> "Kind":
        fields = self.fields()
        if name is not None and name not in fields:
            raise InputError(
                f"A view reads {name!r}, which is no column of text, vectors or images here. "
                f"{suggest(name, fields)} Give a column its type with --type."
            )
        return self if name is None else fields[name]

    def refusal(self, source: Source) -> InputError:
        return InputError(
            f"{source.title} holds {source.describe()}, but the model takes {self.describe()}."
        )


def too_few(source: Source, count: int) -> InputError:
    or_fewer = ", or 3 if they are photos of one product" * (source.holds == "images")
    return InputError(
        f"{source.title} has {counted(count, 'sample')} to learn from. A fit needs at "
        f"least 2 readable inputs, and 19 to flag anything at alpha = 0.05{or_fewer}."
    )
