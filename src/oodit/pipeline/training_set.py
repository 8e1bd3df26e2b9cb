"""From a user's data and settings to inputs that views can be fitted on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.components.view import ViewBuilder, ViewParts
from oodit.data.batch import Batch
from oodit.data.cells import as_text
from oodit.data.labels import number_classes, number_groups, read_labels
from oodit.data.previews import Preview, previews_of
from oodit.data.schema import Schema, prepared_chunks
from oodit.data.source import Source
from oodit.data.training import Reading, load_all, open_checked, open_training, too_few
from oodit.errors import InputError, warn
from oodit.pipeline.defaults import default_backbone
from oodit.pipeline.duplicates import row_digests, without_copies
from oodit.pipeline.splitting import sample_of


@dataclass(frozen=True)
class Settings:
    views: Any = None
    #: Set on every part that has them.
    shared_options: dict[str, Any] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    alpha: float = 0.05
    seed: int = 0
    calibration_method: str = "auto"
    examples: bool = True
    #: Frozen networks, which are slow, encode a random sample of at most this many inputs.
    most_embedded: int | None = None


@dataclass
class TrainingSet:
    """Readable training inputs without copies, already encoded by each frozen representation."""

    source: Source
    schema: Schema
    batch: Batch
    #: Each input's position in the source, and its id.
    rows: Array
    ids: Array
    digests: Array
    labels: Array | None
    class_names: list[Any]
    groups: Array | None
    builder: ViewBuilder
    #: The spec of the frozen representation that suits this data, if it was wanted.
    backbone: str | None
    #: The user's calibration data, opened once: it may be an iterator.
    calibration: Source | None

    def captions(self, places: Array) -> list[str]:
        """Each input's class name, or else its id."""
        if self.labels is None:
            return [as_text(id_) for id_ in self.ids[places]]
        return [str(self.class_names[label]) for label in self.labels[places]]

    def previews(self, places: Array) -> list[Preview]:
        return previews_of(self.source, self.schema, self.rows[places])


def gather(
    data: Any,
    labels: Any,
    groups: Any,
    settings: Settings,
    calibration: Any = None,
    with_backbone: bool = False,
) -> TrainingSet:
    """Whatever can be refused is refused before the inputs are encoded. The backbone that suits
    the data encodes them too if there are no views, or `with_backbone`."""
    opened = open_training(data, settings.reading)
    source, schema = opened.source, opened.schema
    if source.length is not None:
        labels = None if labels is None else read_labels(labels, source.length, "labels")
        groups = None if groups is None else read_labels(groups, source.length, "groups")
    calibration = None if calibration is None else open_checked(calibration, schema)
    builder = ViewBuilder(schema.kind, settings.shared_options)
    backbone = None
    if settings.views is not None:
        builder.pairs(settings.views, labelled=opened.labelled or labels is not None)
    if settings.views is None or with_backbone:
        sample = (
            next(prepared_chunks(source, schema)).batch.values if schema.kind == "images" else None
        )
        backbone = default_backbone(schema, "backbone" in settings.shared_options, sample)
        if backbone is not None and settings.views is not None and not _loads(builder, backbone):
            backbone = None
        if backbone is not None:
            builder.representation(backbone)
    groups = opened.groups if groups is None else groups
    if (
        builder.has_frozen
        and (most := settings.most_embedded)
        and (count := source.counted()) > most
    ):
        chosen = sample_of(np.arange(count), most, settings.seed)
        labels = None if labels is None else read_labels(labels, count, "labels")[chosen]
        groups = None if groups is None else read_labels(groups, count, "groups")[chosen]
        source = source.only(chosen)
    loaded = load_all(source, schema, builder.encode_frozen)
    digests = row_digests(loaded.batch.values)
    kept = without_copies(loaded.batch.values, digests)
    if len(kept) < len(digests):
        warn(
            f"The training data consists of copies. Keeping {len(kept):,} of its "
            f"{len(digests):,} rows."
        )
    if len(kept) < 2:
        raise too_few(source, len(kept))
    rows = np.flatnonzero(loaded.readable)[kept]

    def beside(values: Any, what: str) -> Array | None:
        return None if values is None else read_labels(values, len(loaded.readable), what)[rows]

    names = beside(loaded.labels if labels is None else labels, "labels")
    members = beside(groups, "groups")
    numbers, class_names = (None if names is None else number_classes(names)) or (None, [])
    batch = loaded.batch if len(kept) == len(digests) else loaded.batch.take(kept)
    schema.learn_range(batch.values)
    for encoding in batch.encodings.values():
        # An embedding's last layer is no classifier of these labels.
        if encoding.logits is not None and len(class_names) not in (0, encoding.logits.shape[1]):
            encoding.logits = None
    members = None if members is None else number_groups(members)
    ids, digests = loaded.ids[rows], digests[kept]
    return TrainingSet(
        source,
        schema,
        batch,
        rows,
        ids,
        digests,
        numbers,
        class_names,
        members,
        builder,
        backbone,
        calibration,
    )


def _loads(builder: ViewBuilder, backbone: str) -> bool:
    """For a backbone that the user did not ask for, and that the work can do without."""
    part: Any = builder.representation(backbone)
    try:
        return part.network is not None
    except InputError:
        warn(f"Cannot load {part.location}, so the raw input is the reference instead.")
        del builder.representations[part.spec]
        return False


def checked_pairs(training: TrainingSet, views: Any) -> list[ViewParts]:
    """The views, checked against what the data turned out to hold."""
    pairs = training.builder.pairs(views, labelled=training.labels is not None)
    for pair in pairs:
        encoding = training.batch.encodings.get(pair.representation.spec)
        if "logits" in pair.scorer.needs and encoding is not None and encoding.logits is None:
            classes = len(training.class_names)
            raise InputError(
                f"The view {pair.name} is impossible: {pair.scorer.name} needs logits, but the "
                f"network does not output one value for each of the {f'{classes} ' * bool(classes)}"
                "classes. Use a scorer of the latent, such as knn."
            )
        if len(training.class_names) == 1 and any("labels" in part.needs for part in pair):
            warn(f"The view {pair.name} tells classes apart, but there is only one: it is blind.")
    return pairs
