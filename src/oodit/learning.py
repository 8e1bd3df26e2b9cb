"""From a user's data and settings to a `Model`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.calibration import Calibration
from oodit.data.batch import Batch
from oodit.data.labels import number_classes, number_groups, read_labels
from oodit.data.reading import open_source
from oodit.data.schema import Prepared, Schema, prepared_chunks
from oodit.data.tables.reasons import ColumnProfile
from oodit.data.tables.schema import TableSchema
from oodit.data.training import Reading, load_all, open_training, too_few
from oodit.defaults import default_backbone, default_views
from oodit.encoding import Encoding
from oodit.errors import InputError, warn
from oodit.fitting import Fitting
from oodit.judge import Judge
from oodit.model import Model
from oodit.repeats import row_digests, sample_of_unique, without_copies
from oodit.views import Pair, PairBuilder


@dataclass(frozen=True)
class Settings:
    views: Any = None
    #: Set on every part that has them.
    shared_options: dict[str, Any] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    alpha: float = 0.05
    seed: int = 0
    calibration_method: str = "auto"


@dataclass
class TrainingSet:
    """Readable training inputs without copies, already encoded by each frozen representation."""

    schema: Schema
    batch: Batch
    ids: Array
    digests: Array
    labels: Array | None
    class_names: list[Any]
    groups: Array | None
    builder: PairBuilder
    #: The spec of the frozen representation that suits this data, if no views were given.
    backbone: str | None


def gather(
    data: Any, labels: Any, groups: Any, settings: Settings, calibration: Any = None
) -> TrainingSet:
    """Whatever can be refused is refused before the inputs are encoded."""
    opened = open_training(data, settings.reading)
    source, schema = opened.source, opened.schema
    if source.length is not None:
        labels = None if labels is None else read_labels(labels, source.length, "labels")
        groups = None if groups is None else read_labels(groups, source.length, "groups")
    if calibration is not None:
        next(prepared_chunks(open_source(calibration, schema.expected_columns()), schema), None)
    builder = PairBuilder(schema.kind, settings.shared_options)
    backbone = None
    if settings.views is not None:
        builder.pairs(settings.views, labelled=opened.labelled or labels is not None)
    else:
        sample = (
            next(prepared_chunks(source, schema)).batch.values if schema.kind == "images" else None
        )
        backbone = default_backbone(schema, "backbone" in settings.shared_options, sample)
        if backbone is not None:
            builder.representation(backbone)

    def encode_frozen(prepared: Prepared) -> dict[str, Encoding]:
        parts = builder.representations.items()
        return {key: part.encode(prepared.batch) for key, part in parts if part.frozen}

    loaded = load_all(source, schema, encode_frozen)
    digests = row_digests(loaded.batch.values)
    kept = without_copies(loaded.batch.values, digests)
    if len(kept) < len(digests):
        warn(
            f"The training data consists of copies. Keeping {len(kept):,} of its {len(digests):,} rows."
        )
    if len(kept) < 2:
        raise too_few(source, len(kept))
    rows = np.flatnonzero(loaded.readable)[kept]

    def beside(given: Any, read: Array | None, what: str) -> Array | None:
        values = read if given is None else given
        return None if values is None else read_labels(values, len(loaded.readable), what)[rows]

    names, members = (
        beside(labels, loaded.labels, "labels"),
        beside(groups, opened.groups, "groups"),
    )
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
        schema, batch, ids, digests, numbers, class_names, members, builder, backbone
    )


def checked_pairs(training: TrainingSet, views: Any) -> list[Pair]:
    """The views, checked against what the data turned out to hold."""
    pairs = training.builder.pairs(views, labelled=training.labels is not None)
    for pair in pairs:
        encoding = training.batch.encodings.get(pair.representation.key)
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


def learn(data: Any, labels: Any, groups: Any, calibration: Any, settings: Settings) -> Model:
    training = gather(data, labels, groups, settings, calibration)
    schema, batch = training.schema, training.batch
    choice, views = None, settings.views
    if views is None:
        choice, views = default_views(
            schema, training.backbone, batch.values, len(training.class_names)
        )
    pairs = checked_pairs(training, views)
    training.builder.warn_of_unused_options(pairs)
    runtime.say(f"Fitting on {len(batch):,} inputs: {schema.describe()}.")
    if calibration is None and any(pair.representation.may_know_training_data() for pair in pairs):
        warn(
            "If your network was trained on this data, it finds it more familiar than new inputs, "
            "and false alarms will exceed alpha. Pass calibration data that it has not seen."
        )
    fitting = Fitting(pairs, schema, batch, training.labels, training.groups, settings.seed)
    fitted = fitting.run(settings.calibration_method, settings.alpha, calibrate=calibration is None)
    judge = None
    if training.labels is not None and not any(pair.scorer.has_opinion for pair in pairs):
        key = pairs[0].representation.key
        judge = Judge.fit(*fitting.examples(fitted, key), settings.seed)
    model = Model(
        schema=schema,
        panel=fitted.panel,
        fusion=fitted.fusion,
        calibration=fitted.calibration or Calibration.fit(np.zeros(1), "given"),
        alpha=settings.alpha,
        seed=settings.seed,
        choice=choice,
        n_training=len(batch),
        grouped=training.groups is not None,
        training_digests=sample_of_unique(training.digests),
        class_names=training.class_names,
        judge=judge,
        profile=ColumnProfile.fit(batch.values, schema.columns)
        if isinstance(schema, TableSchema)
        else None,
    )
    return (
        model
        if calibration is None
        else replace(model, calibration=model.calibrated_on(calibration))
    )
