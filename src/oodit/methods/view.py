"""A view pairs a representation with a scorer."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oodit.core import Batch, Encoding, Kind
from oodit.errors import InputError
from oodit.methods.own_parts import OwnRepresentation, OwnScorer
from oodit.methods.part import PartRegistry
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.representations.base import Representation
from oodit.methods.representations.outside.base import OutsideModel, outside_among
from oodit.methods.representations.user_network import NetworkLayer, UserNetwork
from oodit.methods.scorers import SCORERS
from oodit.methods.scorers.base import Scorer
from oodit.methods.spec import parse_part, split_view

_GIVERS = {
    "logits": "classifier",
    "reconstruction": "autoencoder or pca",
    "patches": "pretrained(crop=false)",
}


@dataclass(frozen=True)
class View:
    """Each side is a spec such as `"knn(k=5)"`, or an object such as a `TorchModule`."""

    representation: Any
    scorer: Any


class ViewParts(NamedTuple):
    """A view whose parts are built, checked and not yet fitted."""

    representation: Representation
    scorer: Scorer

    @property
    def name(self) -> str:
        return f"{self.representation.spec}:{self.scorer.spec}"


def are_slow(views: Sequence[ViewParts]) -> bool:
    return any(part.slow for view in views for part in view)


def as_views(given: Any) -> list[View]:
    """From `Detector`'s argument `views`."""
    listed = [given] if isinstance(given, str | View) else given
    if not isinstance(listed, Sequence) or not listed:
        raise InputError('views must be a list such as ["pca:knn"], or None for the default.')
    if wrong := [item for item in listed if not isinstance(item, str | View)]:
        raise InputError(f"A view is a text or an oodit.View, not {wrong[0]!r}.")
    return [View(*split_view(item)) if isinstance(item, str) else item for item in listed]


def reads_frozen_network(view: View) -> bool:
    side = view.representation
    part = REPRESENTATIONS[parse_part(side)[0]] if isinstance(side, str) else side
    return bool(getattr(part, "frozen", False))


@dataclass
class ViewBuilder:
    """Builds the parts that views name. Equal representations become one object."""

    kind: Kind
    shared_options: dict[str, Any]
    network: UserNetwork | None = None
    representations: dict[str, Representation] = field(default_factory=dict)
    _own: list[Any] = field(default_factory=list)

    @property
    def outside(self) -> OutsideModel | None:
        return outside_among(self.representations)

    def representation(self, given: Any) -> Representation:
        built: Representation = _build(given, REPRESENTATIONS, self.shared_options, self._own)
        built.adopt(self.kind.of_field(built.column))
        if isinstance(built, NetworkLayer):
            built.use(self.network)
        others = list(self.representations.values())
        for other in others:
            if other.identity == built.identity:
                return other
        built.distinguish_from(others)
        self.representations[built.spec] = built
        return built

    def add_frozen(self, spec: str, needs: frozenset[str]) -> None:
        """Take on a frozen representation, unless it cannot be loaded."""
        part = self.representation(spec)
        try:
            part.load()
        except InputError:
            del self.representations[part.spec]
            raise
        part.provide(needs)

    def build(self, given: Any, labelled: bool) -> list[ViewParts]:
        """Refuses an impossible view with the reason."""
        views: dict[str, ViewParts] = {}
        for sides in as_views(given):
            representation = self.representation(sides.representation)
            scorer = _build(sides.scorer, SCORERS, self.shared_options, self._own)
            view = ViewParts(representation, scorer)
            _check_needs(view, labelled)
            representation.provide(scorer.needs)
            views.setdefault(view.name, view)
        return list(views.values())

    def encode_frozen(self, batch: Batch) -> dict[str, Encoding]:
        parts = self.representations.items()
        return {key: part.encode(batch.of_field(part.column)) for key, part in parts if part.frozen}

    def options_taken_by(self, views: list[ViewParts]) -> dict[str, Any]:
        """Those of the shared options that some part has."""
        names = {entry.name for view in views for part in view for entry in part.options()}
        return {name: value for name, value in self.shared_options.items() if name in names}


def _build(
    given: Any, registry: PartRegistry[Any], shared_options: dict[str, Any], own: list[Any]
) -> Any:
    if isinstance(given, str):
        return registry.build(given, shared_options)
    is_scorer = registry is SCORERS
    if isinstance(given, Scorer if is_scorer else Representation):
        return copy.copy(given)
    methods = ("outlier_score", "score_samples") if is_scorer else ("transform",)
    if not any(hasattr(given, method) for method in methods):
        torch_hint = (
            " Wrap a torch module in oodit.TorchModule." if hasattr(given, "forward") else ""
        )
        raise InputError(
            f"{type(given).__name__} is no {registry.role}: it has no method "
            f"{methods[0]}.{torch_hint}"
        )
    if not any(given is other for other in own):
        own.append(given)
    alike = [id(other) for other in own if type(other).__name__ == type(given).__name__]
    part = OwnScorer() if is_scorer else OwnRepresentation()
    part.wrap(given, alike.index(id(given)))
    return part


def _check_needs(view: ViewParts, labelled: bool) -> None:
    for part in view:
        if "labels" in part.needs and not labelled:
            raise InputError(
                f"The view {view.name} needs labels, for its {part.name}. Give them with --label, "
                "--label-file or y, or choose a view that needs none, such as pca:knn."
            )
    for need, givers in _GIVERS.items():
        if need in view.scorer.needs - view.representation.gives:
            raise InputError(
                f"The view {view.name} is impossible: {view.scorer.name} needs {need}, which "
                f"{view.representation.name} does not give. Use {givers}, or another scorer."
            )
