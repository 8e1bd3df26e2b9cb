"""Which frozen networks the training inputs must pass through while they are being read."""

from oodit.components.representations.user_network import NetworkLayer, UserNetwork
from oodit.components.view import ViewBuilder, ViewParts
from oodit.data.batch import Batch
from oodit.data.schema import Schema
from oodit.errors import InputError, warn
from oodit.pipeline.field_views import reading_field, spread_over_fields
from oodit.pipeline.network_views import network_representations
from oodit.pipeline.settings import Settings


def builder_with_network(
    first: Batch, schema: Schema, settings: Settings, with_defaults: bool
) -> ViewBuilder:
    """It knows the layers to read of the user's network, if there is one."""
    if settings.network is None:
        return ViewBuilder(schema, settings.shared_options)
    if not len(first):
        raise InputError(f"The first inputs are unreadable: {first.records.problems[0]}.")
    network = UserNetwork.of(settings.network, schema, first)
    builder = ViewBuilder(schema, settings.shared_options, network)
    wanted = network_representations(network, settings.network_layers) if with_defaults else []
    for spec in [NetworkLayer.name, *wanted]:
        builder.representation(spec)
    return builder


def add_chosen_views(builder: ViewBuilder, first: Batch, settings: Settings) -> list[ViewParts]:
    """Those that the user chose, checked and with their networks loaded."""
    if settings.views is None:
        return []
    given = (first.records.labels, settings.labels, builder.network)
    labelled = any(each is not None for each in given)
    views = builder.build(spread_over_fields(settings.views, builder), labelled)
    builder.load_frozen()
    return views


def needs_backbones(settings: Settings) -> bool:
    # The user's network takes the place of the usual backbone, which would be a download.
    is_replaced = settings.network is not None and "backbone" not in settings.shared_options
    return settings.views is None and not is_replaced


def add_backbones(builder: ViewBuilder, first: Batch, settings: Settings) -> dict[str | None, str]:
    """Those that suit the data and its fields: see `TrainingSet.backbones`."""
    backbones = {}
    for name, backbone in _default_backbones(builder.schema, first, settings).items():
        try:
            builder.add_frozen(
                reading_field(backbone, name), builder.schema.of_field(name).backbone_needs()
            )
        except InputError as error:
            if needs_backbones(settings):
                raise
            warn(f"{str(error).splitlines()[0]} The raw input is the reference instead.")
        else:
            backbones[name] = backbone
    return backbones


def _default_backbones(schema: Schema, first: Batch, settings: Settings) -> dict[str | None, str]:
    named = settings.shared_options.get("backbone")
    fields = schema.fields()
    # A backbone that the user named is for the fields that can use it, or else for the whole input.
    takers = [name for name, kind in fields.items() if named and kind.takes_backbone(named)]
    found = {
        name: schema.of_field(name).default_backbone(
            named is not None and (name in takers if takers else name is None),
            first.of_field(name).values,
        )
        for name in (None, *fields)
    }
    return {name: spec for name, spec in found.items() if spec is not None}
