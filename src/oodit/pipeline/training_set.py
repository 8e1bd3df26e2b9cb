"""From a user's data and settings to inputs that views can be fitted on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.components.representations.user_network import NetworkLayer, UserNetwork
from oodit.components.scorers.base import required
from oodit.components.view import ViewBuilder, ViewParts
from oodit.data.batch import Batch
from oodit.data.cells import as_text
from oodit.data.labels import number_classes, number_groups, read_labels
from oodit.data.loading import batches, load_all, open_checked, previews_of, too_few
from oodit.data.previews import Preview
from oodit.data.schema import DefaultViews, Schema
from oodit.data.source import Source
from oodit.errors import InputError, warn, without_warnings
from oodit.pipeline.copies import find_copies
from oodit.pipeline.digests import batch_digests
from oodit.pipeline.field_views import on_field, reading_field, spread_over_fields
from oodit.pipeline.network_classes import network_classes
from oodit.pipeline.network_views import network_representations, network_views
from oodit.pipeline.settings import Settings
from oodit.pipeline.splitting import sample_of


@dataclass
class TrainingSet:
    """Readable training inputs, already encoded by each frozen representation."""

    source: Source
    schema: Schema
    batch: Batch
    digests: Array
    #: Numbers from 0, for each input of `batch`.
    labels: Array | None
    groups: Array | None
    class_names: list[Any]
    builder: ViewBuilder
    #: The spec of the frozen representation that suits the data (under None) and each of its
    #: fields, where one does and was wanted.
    backbones: dict[str | None, str]
    #: For each input, whether it is a copy of an earlier one. They share one of the `groups`.
    is_copy: Array
    #: Whether the user gave groups.
    grouped: bool
    #: The user's calibration data, opened once: it may be an iterator.
    calibration: Source | None

    @property
    def backbone(self) -> str | None:
        return self.backbones.get(None)

    def default_views(self) -> DefaultViews:
        if self.builder.network is not None:
            of_input = self.schema.input_views(self.batch.values)
            if self.backbone is not None and "backbone" in self.builder.shared_options:
                of_input = self._views_of(None).views
            return network_views(self.builder.network, of_input)
        chosen = {name: self._views_of(name) for name in (None, *self.schema.fields())}
        views = [on_field(view, name) for name, default in chosen.items() for view in default.views]
        if not self.schema.has_values():  # the first view serves for classes and examples
            count = len(chosen[None].views)
            views = views[count:] + views[:count]
        reasons = [
            default.reason if name is None else f"its column {name!r}, as {default.reason}"
            for name, default in chosen.items()
        ]
        return DefaultViews("; ".join(reasons), views)

    def _views_of(self, field: str | None) -> DefaultViews:
        classes = len(self.class_names)
        schema = self.schema.of_field(field)
        if field in self.backbones:
            return schema.backbone_views(self.backbones[field], classes)
        return schema.default_views(self.batch.of_field(field).values, classes)

    def build_views(self, given: Any) -> list[ViewParts]:
        """The views, checked against what the data turned out to hold."""
        views = self.builder.build(given, labelled=self.labels is not None)
        classes = len(self.class_names)
        for view in views:
            encoding = self.batch.encodings.get(view.representation.spec)
            if "logits" in view.scorer.needs and encoding is not None and encoding.logits is None:
                count = f"{classes} " if classes else ""
                raise InputError(
                    f"The view {view.name} is impossible: {view.scorer.name} needs logits, but the "
                    f"network does not output one value for each of the {count}classes. Use a "
                    "scorer of the latent, such as knn."
                )
            if classes == 1 and any("labels" in part.needs for part in view):
                warn(
                    f"The view {view.name} tells classes apart, but there is only one: it is blind."
                )
        return views

    def captions(self, places: Array) -> list[str]:
        """Each input's class name, or else its id."""
        if self.labels is None:
            return [as_text(id_) for id_ in self.batch.ids[places]]
        return [str(self.class_names[label]) for label in self.labels[places]]

    def previews(self, places: Array) -> list[Preview]:
        return previews_of(self.source, self.schema, self.batch.rows[places])


def read_training_set(
    schema: Schema, source: Source, settings: Settings, with_backbone: bool = False
) -> TrainingSet:
    """Whatever can be refused is refused before the inputs are encoded.

    The backbone that suits the data encodes them too if there are no views, or `with_backbone`.
    """
    if source.length is not None:
        settings = _with_labels_read(settings, source.length)
    calibration = settings.calibration
    if calibration is not None:
        calibration = open_checked(calibration, schema, schema.hints_with(settings.reading.sheet))
    with without_warnings():  # the full reading gives them
        first = next(batches(source, schema))
    builder, backbones = _builder_and_backbones(first, schema, settings, with_backbone)
    builder.warn_of_inputs(first)
    if builder.has_frozen and settings.most_embedded:
        source, settings = _sampled(source, settings, settings.most_embedded)

    batch = load_all(source, schema, builder.encode_frozen)
    digests = batch_digests(batch)
    copies = find_copies(batch, digests)
    copies.warn(len(batch))
    if len(copies.kept) < len(batch):
        batch, digests = batch.take(copies.kept), digests[copies.kept]
    if len(batch) < 2:
        raise too_few(source, len(batch))
    for name in (None, *schema.fields()):
        schema.of_field(name).learn_values(batch.of_field(name).values)

    names = _for_each_input(batch, settings.labels, batch.records.labels, "labels")
    members = _for_each_input(batch, settings.groups, batch.records.groups, "groups")
    classes = None if names is None else number_classes(names)
    if builder.network is None:
        _drop_foreign_logits(batch, 0 if classes is None else len(classes[1]))
    else:
        logits = required(batch.encodings[NetworkLayer.name].logits)
        classes = network_classes(logits, builder.network.source.class_names(), classes)
    labels, class_names = classes or (None, [])
    return TrainingSet(
        source=source,
        schema=schema,
        batch=batch,
        digests=digests,
        labels=labels,
        groups=copies.held_together(None if members is None else number_groups(members)),
        is_copy=copies.is_copy,
        grouped=members is not None,
        class_names=class_names,
        builder=builder,
        backbones=backbones,
        calibration=calibration,
    )


def _with_labels_read(
    settings: Settings, count: int, rows: Array | slice = slice(None)
) -> Settings:
    """With the labels and groups that the user gave as arrays, of only those rows."""
    read = {
        what: read_labels(given, count, what)[rows]
        for what in ("labels", "groups")
        if (given := getattr(settings, what)) is not None
    }
    return replace(settings, labels=read.get("labels"), groups=read.get("groups"))


def _sampled(source: Source, settings: Settings, most: int) -> tuple[Source, Settings]:
    count = source.counted()
    if count <= most:
        return source, settings
    chosen = sample_of(np.arange(count), most, settings.seed)
    return source.only(chosen), _with_labels_read(settings, count, chosen)


def _builder_and_backbones(
    first: Batch, schema: Schema, settings: Settings, with_backbone: bool
) -> tuple[ViewBuilder, dict[str | None, str]]:
    """A builder that knows every frozen representation that the inputs must pass through."""
    network = None
    if settings.network is not None:
        if not len(first):
            raise InputError(f"The first inputs are unreadable: {first.records.problems[0]}.")
        network = UserNetwork.of(settings.network, schema, first)
    builder = ViewBuilder(schema, settings.shared_options, network)
    if network is not None:
        is_default = settings.views is None or with_backbone
        wanted = network_representations(network, settings.network_layers) if is_default else []
        for spec in [NetworkLayer.name, *wanted]:
            builder.representation(spec)
    chosen_by_user = settings.views is not None
    if chosen_by_user:
        labelled = any(
            given is not None for given in (first.records.labels, settings.labels, network)
        )
        builder.build(spread_over_fields(settings.views, builder), labelled)
        builder.load_frozen()
    # The user's network takes the place of the usual backbone, which would be a download.
    is_replaced = network is not None and "backbone" not in settings.shared_options
    if (chosen_by_user or is_replaced) and not with_backbone:
        return builder, {}
    backbones = {}
    for name, backbone in _default_backbones(schema, first, settings).items():
        try:
            builder.add_frozen(reading_field(backbone, name))
        except InputError as error:
            if not chosen_by_user and not is_replaced:
                raise
            warn(f"{str(error).splitlines()[0]} The raw input is the reference instead.")
        else:
            backbones[name] = backbone
    return builder, backbones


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


def _for_each_input(batch: Batch, given: Any, found: Array | None, what: str) -> Array | None:
    """Labels or groups: those that the user gave, or else those that came with the records."""
    values = found if given is None else given
    return None if values is None else read_labels(values, len(batch.records), what)[batch.rows]


def _drop_foreign_logits(batch: Batch, classes: int) -> None:
    """An embedding's last layer is no classifier of these labels."""
    for encoding in batch.encodings.values():
        if encoding.logits is not None and classes not in (0, encoding.logits.shape[1]):
            encoding.logits = None
