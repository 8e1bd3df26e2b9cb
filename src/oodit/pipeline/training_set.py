"""From a user's data and settings to inputs that views can be fitted on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.components.view import ViewBuilder, ViewParts
from oodit.data.batch import Batch
from oodit.data.cells import as_text
from oodit.data.labels import number_classes, number_groups, read_labels
from oodit.data.loading import batches, load_all, open_checked, open_training, previews_of, too_few
from oodit.data.previews import Preview
from oodit.data.schema import DefaultViews, Schema
from oodit.data.source import Source
from oodit.errors import InputError, warn
from oodit.pipeline.duplicates import row_digests, without_copies
from oodit.pipeline.settings import Settings
from oodit.pipeline.splitting import sample_of


@dataclass
class TrainingSet:
    """Readable training inputs without copies, already encoded by each frozen representation."""

    source: Source
    schema: Schema
    batch: Batch
    digests: Array
    #: Numbers from 0, for each input of `batch`.
    labels: Array | None
    groups: Array | None
    class_names: list[Any]
    builder: ViewBuilder
    #: The spec of the frozen representation that suits this data, if it was wanted.
    backbone: str | None
    #: The user's calibration data, opened once: it may be an iterator.
    calibration: Source | None

    def default_views(self) -> DefaultViews:
        labelled = len(self.class_names) > 1
        if self.backbone is not None:
            return self.schema.backbone_views(self.backbone, labelled)
        return self.schema.default_views(self.batch.values, labelled)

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


def read_training_set(data: Any, settings: Settings, with_backbone: bool = False) -> TrainingSet:
    """Whatever can be refused is refused before the inputs are encoded.

    The backbone that suits the data encodes them too if there are no views, or `with_backbone`.
    """
    schema, source = open_training(data, settings.reading)
    if source.length is not None:
        settings = _with_labels_read(settings, source.length)
    calibration = settings.calibration
    if calibration is not None:
        calibration = open_checked(calibration, schema)
    builder, backbone = _builder_and_backbone(source, schema, settings, with_backbone)
    if builder.has_frozen and settings.most_embedded:
        source, settings = _sampled(source, settings, settings.most_embedded)

    batch = load_all(source, schema, builder.encode_frozen)
    batch, digests = _without_copies(batch)
    if len(batch) < 2:
        raise too_few(source, len(batch))
    schema.learn_range(batch.values)

    names = _for_each_input(batch, settings.labels, batch.records.labels, "labels")
    members = _for_each_input(batch, settings.groups, batch.records.groups, "groups")
    classes = None if names is None else number_classes(names)
    labels, class_names = classes or (None, [])
    _drop_foreign_logits(batch, len(class_names))
    return TrainingSet(
        source=source,
        schema=schema,
        batch=batch,
        digests=digests,
        labels=labels,
        groups=None if members is None else number_groups(members),
        class_names=class_names,
        builder=builder,
        backbone=backbone,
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


def _builder_and_backbone(
    source: Source, schema: Schema, settings: Settings, with_backbone: bool
) -> tuple[ViewBuilder, str | None]:
    """A builder that knows every frozen representation that the inputs must pass through."""
    builder = ViewBuilder(schema, settings.shared_options)
    first = next(batches(source, schema))
    chosen_by_user = settings.views is not None
    if chosen_by_user:
        labelled = first.records.labels is not None or settings.labels is not None
        builder.build(settings.views, labelled)
        builder.load_frozen()
    if chosen_by_user and not with_backbone:
        return builder, None
    backbone = schema.default_backbone("backbone" in settings.shared_options, first.values)
    if backbone is None:
        return builder, None
    part = builder.representation(backbone)
    try:
        part.load()
    except InputError as error:
        if not chosen_by_user:
            raise
        cause = str(error).splitlines()[0]
        warn(f"{cause} The raw input is the reference instead.")
        del builder.representations[part.spec]
        return builder, None
    return builder, backbone


def _without_copies(batch: Batch) -> tuple[Batch, Array]:
    """Also the digest of each input that is kept."""
    digests = row_digests(batch.values)
    kept = without_copies(batch.values, digests)
    if len(kept) == len(batch):
        return batch, digests
    warn(f"The training data consists of copies. Keeping {len(kept):,} of its {len(batch):,} rows.")
    return batch.take(kept), digests[kept]


def _for_each_input(batch: Batch, given: Any, found: Array | None, what: str) -> Array | None:
    """Labels or groups: those that the user gave, or else those that came with the records."""
    values = found if given is None else given
    return None if values is None else read_labels(values, len(batch.records), what)[batch.rows]


def _drop_foreign_logits(batch: Batch, classes: int) -> None:
    """An embedding's last layer is no classifier of these labels."""
    for encoding in batch.encodings.values():
        if encoding.logits is not None and classes not in (0, encoding.logits.shape[1]):
            encoding.logits = None
