"""Which views read which field, and which frozen networks encode inputs as they are read."""

from contextlib import suppress
from typing import Any

import numpy as np

from oodit.core import Batch, Encoding, Kind, Source
from oodit.errors import InputError, warn
from oodit.fitting.network import DEFAULT_LAYERS, layer_spec
from oodit.fitting.outside import is_estimator, outside_model
from oodit.fitting.settings import Settings
from oodit.kinds.abilities import Networks
from oodit.kinds.loading import read_again
from oodit.methods.representations.outside.base import OUTSIDE
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.representations.user_network import UserNetwork
from oodit.methods.spec import format_part, parse_part, split_view
from oodit.methods.view import View, ViewBuilder, ViewParts, as_views
from oodit.numerics.sampling import sample_of

_LOOKED_AT = 48


def reading_field(representation: str, name: str | None) -> str:
    """The spec of the same representation, reading that field."""
    if name is None:
        return representation
    part, options = parse_part(representation)
    return format_part(part, {"column": name} | options)


def on_field(view: str, name: str | None) -> str:
    representation, scorer = split_view(view)
    return f"{reading_field(representation, name)}:{scorer}"


def spread_over_fields(given: Any, builder: ViewBuilder) -> list[View]:
    """A user's views, each repeated for every field that it can read, so that none goes unseen.

    Once a view names a column, the user has said what reads what.
    """
    views = as_views(given)
    specs = [view.representation for view in views if isinstance(view.representation, str)]
    if not builder.kind.fields() or any("column" in parse_part(spec)[1] for spec in specs):
        return views
    return [View(each, v.scorer) for v in views for each in _readers(v.representation, builder)]


def _readers(representation: Any, builder: ViewBuilder) -> list[Any]:
    trial, readers = ViewBuilder(builder.kind, builder.shared_options, builder.network), []
    for name in (None, *builder.kind.fields()) if isinstance(representation, str) else ():
        with suppress(InputError):
            trial.representation(spec := reading_field(representation, name))
            readers.append(spec)
    return readers or [representation]


def builder_with_network(
    first: Batch, kind: Kind, settings: Settings, with_defaults: bool
) -> ViewBuilder:
    """It knows the layers to read of the user's network, if there is one."""
    outside = outside_model(first, settings) if settings.predicts else None
    if settings.network is None or is_estimator(settings.network):
        return ViewBuilder(
            kind, settings.shared_options, None, {OUTSIDE: outside} if outside else {}
        )
    if not len(first):
        raise InputError(f"The first inputs are unreadable: {first.records.problems[0]}.")
    network = UserNetwork.of(settings.network, kind, first)
    builder = ViewBuilder(kind, settings.shared_options, network)
    counts = (DEFAULT_LAYERS, settings.network_layers) if with_defaults else ()
    for layer in [None, *(layer for count in counts for layer in network.spread_layers(count))]:
        builder.representation(layer_spec(layer))
    return builder


def add_chosen_views(builder: ViewBuilder, first: Batch, settings: Settings) -> list[ViewParts]:
    """Those that the user chose, checked and with their networks loaded."""
    if settings.views is None:
        return []
    given = (first.records.labels, settings.labels, builder.network, builder.outside)
    labelled = any(each is not None for each in given)
    views = builder.build(spread_over_fields(settings.views, builder), labelled)
    for part, _ in views:
        if isinstance(part, Pretrained) and part.detail and settings.network is not None:
            raise InputError(
                f"{part.spec} resizes each photo as it is read, which would change what your "
                "network sees. Fit a detector of its own for defects."
            )
        part.load()
    return views


def add_backbones(
    builder: ViewBuilder, first: Batch, settings: Settings, as_reference: bool
) -> dict[str | None, str]:
    """Those that suit the data and its fields: see `TrainingSet.backbones`.

    With `as_reference` they are wanted even if no default view reads them.
    """
    if settings.forgoes_backbone or not (settings.views is None or as_reference):
        return {}
    suited, light = _default_backbones(builder.kind, first, settings), None
    has_layers = settings.network is not None and not is_estimator(settings.network)
    is_optional = has_layers and "backbone" not in settings.shared_options
    if is_optional:  # the user's network takes its place
        light = Networks.of(builder.kind).light_backbone if None in suited else None
        if not light and not as_reference:
            return {}
        if light and settings.image_size is None:
            suited = {None: light}
    backbones = {}
    for name, backbone in suited.items():
        needs = frozenset() if light else Networks.of(builder.kind.of_field(name)).backbone_needs()
        try:
            builder.add_frozen(reading_field(backbone, name), needs)
        except InputError as error:
            if settings.views is None and not is_optional:
                raise
            warn(f"{str(error).splitlines()[0]} The raw input is read instead.")
        else:
            backbones[name] = backbone
    return backbones


def looking_closer(
    backbones: dict[str | None, str], builder: ViewBuilder, source: Source, settings: Settings
) -> dict[str | None, str]:
    """With the input's own backbone replaced, if a sample shows that it should read in detail."""
    # A scan holds every input's patches at once, and a guard asks another question.
    if None not in backbones or settings.keeps_all or settings.network is not None:
        return backbones
    part, kind = builder.representation(backbones[None]), builder.kind
    if not isinstance(part, Pretrained):
        return backbones

    def sample() -> Encoding:
        rows = sample_of(np.arange(source.counted()), _LOOKED_AT, settings.seed)
        found = [part.encode(batch) for _, batch in read_again(source, kind, rows) if len(batch)]
        return Encoding.join(found) if found else Encoding(np.zeros((0, 0)))

    if not (options := Networks.of(kind).closer_look(part.network, sample)):
        return backbones
    name, usual = parse_part(backbones[None])
    del builder.representations[part.spec]
    builder.add_frozen(spec := format_part(name, usual | options), frozenset({"patches"}))
    return backbones | {None: spec}


def _default_backbones(kind: Kind, first: Batch, settings: Settings) -> dict[str | None, str]:
    named = settings.shared_options.get("backbone")
    fields = kind.fields()
    # A backbone that the user named is for the fields that can use it, or else for the whole input.
    takers = [n for n, each in fields.items() if named and Networks.of(each).takes_backbone(named)]
    found = {
        name: Networks.of(kind.of_field(name)).default_backbone(
            named is not None and (name in takers if takers else name is None),
            first.of_field(name).values,
        )
        for name in (None, *fields)
    }
    return {name: spec for name, spec in found.items() if spec is not None}
