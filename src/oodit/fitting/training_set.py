"""From a user's data and settings to inputs that views can be fitted on."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit.core import Array, Batch, DefaultViews, Kind, Source, Splitter, too_few
from oodit.core.cells import as_text
from oodit.errors import InputError, warn, without_warnings
from oodit.fitting.copies import find_copies
from oodit.fitting.frozen_parts import (
    add_backbones,
    add_chosen_views,
    builder_with_network,
    looking_closer,
    on_field,
    reading_field,
    spread_over_fields,
)
from oodit.fitting.network import network_classes, network_views
from oodit.fitting.sampling import Sample, affordable, sample_size
from oodit.fitting.settings import Settings
from oodit.fitting.splitters import ForwardSplitter, RandomSplitter
from oodit.kinds.abilities import Networks, Preview
from oodit.kinds.loading import batches, load_all, open_checked, plan_for, previews_of
from oodit.methods.representations.outside.base import OUTSIDE
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.representations.user_network import NetworkLayer
from oodit.methods.scorers.base import required
from oodit.methods.view import ViewBuilder, ViewParts
from oodit.model.digests import batch_digests
from oodit.sources.labels import number_classes, number_groups, read_labels, warn_of_outlier_class


@dataclass
class TrainingSet:
    """Readable training inputs, already encoded by each frozen representation."""

    source: Source
    kind: Kind
    batch: Batch
    digests: Array
    seed: int
    #: Numbers from 0, for each input of `batch`.
    labels: Array | None
    class_names: list[Any]
    splitter: Splitter
    builder: ViewBuilder
    #: The spec of the frozen representation that suits the data (under None) and each of its
    #: fields, where one does and was wanted.
    backbones: dict[str | None, str]
    #: For each input, the place of the one that it copies, or its own.
    originals: Array
    #: How many inputs there were, if these are a sample, and `Sample.is_extra` for each.
    sampled_from: int | None
    is_extra: Array
    #: The user's calibration data, opened once: it may be an iterator.
    calibration: Source | None
    #: Whether new inputs will be compared with ones that the user's network may have learnt.
    may_be_flattered: bool

    @property
    def backbone(self) -> str | None:
        return self.backbones.get(None)

    def default_views(self) -> DefaultViews:
        if self.builder.network is not None:
            of_input = self.kind.input_views(self.batch.values)
            is_named = "backbone" in self.builder.shared_options
            if self.backbone is not None and (is_named or Networks.of(self.kind).light_backbone):
                of_input = self._views_of(None).views
            return network_views(self.builder.network, of_input, self.may_be_flattered)
        chosen = {name: self._views_of(name) for name in (None, *self.kind.fields())}
        views = [on_field(view, name) for name, default in chosen.items() for view in default.views]
        if not chosen[None].leads:  # the first view serves for classes and examples
            count = len(chosen[None].views)
            views = views[count:] + views[:count]
        reasons = [
            default.reason if name is None else f"its column {name!r}, as {default.reason}"
            for name, default in chosen.items()
        ]
        return DefaultViews("; ".join(reasons), views)

    def _views_of(self, field: str | None) -> DefaultViews:
        classes = len(self.class_names)
        kind = self.kind.of_field(field)
        if field in self.backbones:
            part = self.builder.representation(reading_field(self.backbones[field], field))
            encoding = self.batch.encodings[part.spec]
            views = Networks.of(kind).backbone_views(self.backbones[field], encoding, classes)
            return DefaultViews(f"{kind.name} seen through a pretrained network", views)
        return kind.default_views(self.batch.of_field(field).values, classes)

    def views_for(self, given: Any) -> tuple[list[ViewParts], str | None]:
        """Those that the user gave, or else the default ones with the reason for them."""
        default = self.default_views() if given is None else None
        specs = spread_over_fields(given, self.builder) if default is None else default.views
        views = self.build_views(specs)
        taken = self.builder.options_taken_by(views)
        for unused in sorted(self.builder.shared_options.keys() - taken.keys()):
            warn(f"None of the views has the option {unused}, so it has no effect.")
        return views, None if default is None else default.reason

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
            if "patches" in view.scorer.needs and encoding is not None and encoding.patches is None:
                raise InputError(
                    f"The view {view.name} is impossible: {view.scorer.name} needs patches, which "
                    "only a Hugging Face image model gives, and only with crop=false."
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
        return previews_of(self.source, self.kind, self.batch.rows[places])


def read_training_set(
    kind: Kind, source: Source, settings: Settings, with_backbone: bool = False
) -> TrainingSet:
    """Whatever can be refused is refused before the inputs are encoded.

    The backbone that suits the data encodes them too if there are no views, or `with_backbone`.
    """
    if source.length is not None:
        settings = with_labels_read(settings, source.length)
    with without_warnings():  # the full reading gives them
        first = next(batches(source, kind))
    builder = builder_with_network(first, kind, settings, settings.views is None or with_backbone)
    calibration, outside = settings.calibration, builder.outside
    if calibration is not None:
        also = [settings.calibration_labels, *(outside.reads if outside else ())]
        calibration = open_checked(calibration, kind, plan_for(kind, settings.sheet, also=also))
    chosen = add_chosen_views(builder, first, settings)
    backbones = add_backbones(builder, first, settings, with_backbone)
    backbones = looking_closer(backbones, builder, source, settings)
    for part in builder.representations.values():
        part.warn_of_inputs(first.of_field(part.column))
    sample = None if settings.keeps_all else _sample(source, kind, settings, chosen, builder)
    if sample is not None:
        source = source.only(sample.rows)
        settings = with_labels_read(settings, sample.out_of, sample.rows)

    batch = load_all(source, kind, builder.encode_frozen)
    digests = batch_digests(batch)
    copies = find_copies(batch, digests, settings.keeps_all, settings.blocks)
    if not settings.keeps_all:
        copies.warn(len(batch))
    if len(copies.kept) < len(batch):
        batch, digests = batch.take(copies.kept), digests[copies.kept]
    if len(batch) < 2:
        raise too_few(source, len(batch))

    names = _for_each_input(batch, settings.labels, batch.records.labels, "labels")
    members = _for_each_input(batch, settings.groups, batch.records.groups, "groups")
    classes = None if names is None else number_classes(names, settings.label)
    # These warn of what a fit takes for known, and a scan takes nothing for known.
    with without_warnings() if settings.keeps_all else nullcontext():
        for name in (None, *kind.fields()):
            kind.of_field(name).learn_values(batch.of_field(name).values)
        if classes is not None:
            warn_of_outlier_class(*classes)
    if builder.network is None:
        _drop_foreign_logits(batch, 0 if classes is None else len(classes[1]))
    else:
        logits = required(batch.encodings[NetworkLayer.name].logits)
        classes = network_classes(logits, builder.network.source.class_names(), classes)
    if outside is not None:
        classes = network_classes(batch.encodings[OUTSIDE].latent, outside.classes, classes)
    labels, class_names = classes or (None, [])
    is_extra = np.zeros(len(batch), bool) if sample is None else sample.is_extra[batch.rows]
    groups = None if members is None else number_groups(members)
    splitter: Splitter = RandomSplitter(copies.originals, groups, labels, is_extra, settings.seed)
    if batch.past is not None:
        splitter = ForwardSplitter.of_series(batch.past, settings.seed)
    return TrainingSet(
        source=source,
        kind=kind,
        batch=batch,
        digests=digests,
        seed=settings.seed,
        labels=labels,
        splitter=splitter,
        originals=copies.originals,
        is_extra=is_extra,
        sampled_from=None if sample is None else sample.out_of,
        class_names=class_names,
        builder=builder,
        backbones=backbones,
        calibration=calibration,
        may_be_flattered=calibration is None and settings.expects_later,
    )


def with_labels_read(settings: Settings, count: int, rows: Array | slice = slice(None)) -> Settings:
    """With the labels and groups that the user gave as arrays, of only those rows."""
    labels, groups = (
        None if given is None else read_labels(given, count, what)[rows]
        for what, given in (("labels", settings.labels), ("groups", settings.groups))
    )
    return replace(settings, labels=labels, groups=groups)


def _sample(
    source: Source,
    kind: Kind,
    settings: Settings,
    chosen: list[ViewParts],
    builder: ViewBuilder,
) -> Sample | None:
    """None if every input is to be used."""
    parts = builder.representations.values()
    brief = settings.most_embedded if any(part.frozen for part in parts) else None
    patch_bytes = sum(part.patch_bytes() for part in parts if isinstance(part, Pretrained))
    most = (
        affordable(brief, patch_bytes)
        if brief
        else sample_size(chosen, settings.alpha, patch_bytes)
    )
    if most is None or (count := source.counted()) <= most:
        return None
    sample = Sample.drawn(count, most, kind, settings.seed)
    if brief:
        return sample
    return sample.with_notable(source, kind, with_labels_read(settings, count).labels)


def _for_each_input(batch: Batch, given: Any, found: Array | None, what: str) -> Array | None:
    """Labels or groups: those that the user gave, or else those that came with the records."""
    values = found if given is None else given
    return None if values is None else read_labels(values, len(batch.records), what)[batch.rows]


def _drop_foreign_logits(batch: Batch, classes: int) -> None:
    """An embedding's last layer is no classifier of these labels."""
    for encoding in batch.encodings.values():
        if encoding.logits is not None and classes not in (0, encoding.logits.shape[1]):
            encoding.logits = None
