"""From a model and some feedback to a model with `Additions`."""

from dataclasses import replace
from typing import Any

import numpy as np

from oodit.core import Array, Batch, Source, inputs_needed, is_flagged, pick
from oodit.errors import InputError, counted, listed, warn
from oodit.jobs.update.feedback import Known, read_inputs, read_known, refuse_if_shared
from oodit.methods.scorers.base import required
from oodit.methods.scorers.neighbours import MAX_REFERENCE
from oodit.model.additions.added_class import AddedClass, held_out_distances
from oodit.model.additions.additions import Additions
from oodit.model.additions.bad_examples import MOST_BAD_EXAMPLES, SHARE_OF_FLAGS, BadExamples
from oodit.model.additions.false_alarms import FalseAlarms
from oodit.model.additions.matching import score_at, widened
from oodit.model.additions.spaces import are_among, place
from oodit.model.model import Model
from oodit.numerics.sampling import sample_of
from oodit.sources.labels import (
    NO_LABEL,
)

_SMALLEST_CLASS, _SMALLEST_CLUSTER, _LARGEST_CLASS = 5, 20, 1000
#: A false alarm's own p-value becomes this many times alpha.
_CLEARED = 3
#: Past this share of the training inputs, the additions deserve a fit.
_MUCH = 0.25


def updated(
    model: Model, known: Source | None, labels: Any, unknown: Source | None, alpha: float
) -> Model:
    if not (spaces := model.spaces()):
        raise InputError(
            "This model keeps no training inputs to compare new ones with. To update it, fit it "
            "again without --no-examples, or with a view such as raw:knn."
        )
    model = replace(model, additions=replace(model.additions or Additions([]), spaces=spaces))
    bad = None if unknown is None else read_inputs(model, unknown, None)[0]
    good = None if known is None else read_known(model, known, labels)
    if bad is not None and good is not None:
        refuse_if_shared(good.batch, bad)
    if good is not None:
        model = _without_bad_examples(model, good)
    if bad is not None:
        model = _with_bad_examples(model, bad)
    if good is not None:
        model = _with_known(model, good, alpha)
    if bad is not None:
        _warn_if_like_known(model, bad, alpha)
    return model


def _without_bad_examples(model: Model, known: Known) -> Model:
    """Those that are now said to be known: the later word counts."""
    old = required(model.additions)
    if old.bad_examples is None:
        return model
    is_known = are_among(
        old.spaces[0], old.bad_examples.examples[0].reference, known.placed.points[0]
    )
    additions, calibrator = (
        replace(old, bad_examples=old.bad_examples.without(is_known)),
        model.calibrator,
    )
    if additions.bad_examples is None and old.narrow_calibration is not None:
        additions, calibrator = replace(additions, narrow_calibration=None), old.narrow_calibration
    return replace(model, additions=additions, calibrator=calibrator)


def _without_known(model: Model, points: Array) -> Model:
    """Those inputs are bad after all. An added class goes if most of its members do."""
    old = required(model.additions)
    space, alarms = old.spaces[0], old.false_alarms
    if alarms is not None:
        alarms = alarms.without(are_among(space, alarms.neighbours.reference, points))
    gone = [c for c in old.classes if are_among(space, c.members[0].reference, points).mean() > 0.5]
    labels = np.array([each.label for each in gone if each.label is not None], int)
    classes = [
        replace(each, label=each.label and each.label - int(np.sum(labels < each.label)))
        for each in old.classes
        if each not in gone
    ]
    profile, offsets = model.profile, model.fusion.class_offsets
    if gone and not classes and old.plain_profile is not None:
        profile = old.plain_profile
    elif len(profile.classes):
        profile = replace(profile, classes=np.delete(profile.classes, labels))
    names = [name for label, name in enumerate(model.classes.names) if label not in labels]
    return replace(
        model,
        additions=replace(old, false_alarms=alarms, classes=classes),
        classes=replace(model.classes, names=names),
        fusion=replace(
            model.fusion, class_offsets=None if offsets is None else np.delete(offsets, labels)
        ),
        profile=profile,
    )


def _with_bad_examples(model: Model, batch: Batch) -> Model:
    """The calibration makes room for their view once, however often examples are added."""
    points = place(required(model.additions).spaces, batch.encodings).points
    model = _without_known(model, points[0])
    old = required(model.additions)
    if old.bad_examples is not None:
        pairs = zip(old.bad_examples.examples, points, strict=True)
        points = [np.concatenate([earlier.reference, later]) for earlier, later in pairs]
    narrow = model.calibrator if old.narrow_calibration is None else old.narrow_calibration
    latest = [each[-MOST_BAD_EXAMPLES:] for each in points]
    view = BadExamples.fit(old.spaces, latest, narrow, model.held_out)
    calibrator = narrow.rescaled(widened(narrow, SHARE_OF_FLAGS))
    highest = calibrator.threshold(calibrator.levels[0])
    view.floor = highest + abs(highest) + 1
    additions = replace(old, bad_examples=view, narrow_calibration=narrow)
    return replace(model, additions=additions, calibrator=calibrator)


def _warn_if_like_known(model: Model, bad: Batch, alpha: float) -> None:
    additions = required(model.additions)
    view = replace(required(additions.bad_examples), radii=None)
    scores = replace(model, additions=replace(additions, bad_examples=view)).score(bad).scores
    missed = ~is_flagged(model.calibrator.p_values(scores[bad.rows]), alpha)
    if missed.mean() > 0.5:
        warn(
            f"To this model's views, {missed.sum():,} of the {counted(len(bad), 'bad example')} "
            "look like known inputs, so others like them are not flagged."
        )


def _with_known(model: Model, known: Known, alpha: float) -> Model:
    classes = {
        name: rows for name, rows in known.new_classes.items() if len(rows) >= _SMALLEST_CLASS
    }
    if few := [str(name) for name in known.new_classes if name not in classes]:
        warn(
            f"With under {_SMALLEST_CLASS} inputs, {listed(few, 'new label')} cannot be a class. "
            "Those inputs are taken for false alarms."
        )
    rest = np.setdiff1d(np.arange(len(known.batch)), np.concatenate([[], *classes.values()]))
    if len(cluster := _cluster(model, known, rest, alpha)):
        classes[None] = cluster
    if classes:
        model = _with_classes(model, known, classes, alpha)
    model = _with_false_alarms(model, known, np.setdiff1d(rest, cluster), alpha)
    additions = required(model.additions)
    additions = replace(additions, n_known=additions.n_known + len(known.batch))
    if additions.n_known > _MUCH * model.record.n_training:
        warn(
            f"Updates have added {additions.n_known:,} known inputs to the fit's "
            f"{model.record.n_training:,}. They are judged by distance alone, so a full refit "
            "on all the data would now detect more."
        )
    return replace(model, additions=additions)


def _cluster(model: Model, known: Known, rows: Array, alpha: float) -> Array:
    """Those that lie nearer to each other than to the training inputs: a new kind of input. False
    alarms lie scattered around the old kinds, and must not calibrate anything."""
    if known.batch.past is not None:  # rows in time lie near each other anyway
        return rows[:0]
    if len(rows) >= _SMALLEST_CLUSTER:
        batch = known.batch.take(rows)
        p_values = model.calibrator.p_values(model.score(batch).scores[batch.rows])
        # Hundreds of false alarms are near each other too, but few of them lie far out.
        far = max(alpha / 5, model.calibrator.resolution)
        if np.mean(is_flagged(p_values, alpha)) > 0.9 and np.median(p_values) > far:
            return rows[:0]
        spaces, placed = required(model.additions).spaces, known.placed.take(rows)
        held_out = held_out_distances(spaces, placed, pick(known.groups, rows))
        rows = rows[(held_out < 0.8 * placed.distances).mean(axis=1) > 0.5]
    return rows if len(rows) >= _SMALLEST_CLUSTER else rows[:0]


def _with_classes(model: Model, known: Known, classes: dict[Any, Array], alpha: float) -> Model:
    old, names, added, scattered = required(model.additions), list(model.classes.names), [], []
    room = (MAX_REFERENCE - sum(map(len, old.classes))) // len(classes)
    if room < min(inputs_needed(alpha), max(map(len, classes.values()))) or room < _SMALLEST_CLASS:
        raise InputError(
            f"Added classes may hold {MAX_REFERENCE:,} inputs in all, and this model has no room "
            f"for {len(classes):,} more. Fit it again on all the data."
        )
    for name, members in classes.items():
        rows = sample_of(members, min(room, _LARGEST_CLASS), model.record.seed)
        placed = known.placed.take(rows)
        held_out = held_out_distances(old.spaces, placed, pick(known.groups, rows))
        is_predicted = name is not None and bool(names) and not model.guards
        title, label = None if name is None else str(name), len(names) if is_predicted else None
        added.append(AddedClass.fit(title, label, old.spaces, placed, held_out, model.calibrator))
        names += [name] * is_predicted
        scattered += [str(name)] * bool(np.mean(held_out > 1.2 * placed.distances) > 0.5)
    _warn_of_classes(model, added, scattered, alpha)
    offsets = model.fusion.class_offsets
    offsets = None if offsets is None else np.pad(offsets, (0, len(names) - len(offsets)))
    model = replace(
        model,
        additions=replace(
            old,
            classes=old.classes + added,
            plain_profile=old.plain_profile if old.classes else model.profile,
        ),
        classes=replace(model.classes, names=names),
        fusion=replace(model.fusion, class_offsets=offsets),
        # The user's model is wrong about these inputs, which would now pass as familiar.
        accuracy=None if model.guards and any(each.name for each in added) else model.accuracy,
    )
    return _with_profile_of(model, known.batch.take(np.concatenate(list(classes.values()))))


def _warn_of_classes(
    model: Model, added: list[AddedClass], scattered: list[str], alpha: float
) -> None:
    if small := [str(each.name or NO_LABEL) for each in added if len(each) < inputs_needed(alpha)]:
        warn(
            f"With under {inputs_needed(alpha):,} inputs, the false-alarm rate of "
            f"{listed(small, 'new label')} is only a guess."
        )
    if scattered:
        warn(
            f"The inputs of {listed(scattered, 'new label')} lie farther from each other than from "
            "the training inputs. To let such a class pass, the model must let many unknown inputs "
            "pass too. If they are false alarms, give them their old labels, or none."
        )
    if model.guards and any(each.name for each in added):
        warn("The new classes are no longer flagged, but your network still cannot predict them.")


def _with_profile_of(model: Model, batch: Batch) -> Model:
    """A check now expects the new classes too, in the share that they have of all known inputs."""
    scored, tally = model.score(batch), model.new_tally()
    tally.add(model.observe(scored._replace(scores=scored.scores[batch.rows])))
    earlier = model.record.n_training + required(model.additions).n_known
    share = len(batch) / (earlier + len(batch))
    return replace(model, profile=model.profile.mixed(tally, share))


def _with_false_alarms(model: Model, known: Known, rows: Array, alpha: float) -> Model:
    old, calibration = required(model.additions), model.calibrator
    wanted = float(score_at(calibration, np.array(min(_CLEARED * alpha, (1 + alpha) / 2))))
    if len(rows):
        batch = known.batch.take(rows)
        rows = rows[model.score(batch).scores[batch.rows] > wanted]
    if not len(rows):
        return model
    batch, undiscounted = known.batch.take(rows), replace(old, classes=[], false_alarms=None)
    scores = replace(model, additions=undiscounted).score(batch).scores[batch.rows]
    points = known.placed.points[0][rows]
    alarms = old.false_alarms or FalseAlarms(
        old.spaces[0].search_of(points[:0]), np.zeros(0), floor=float(calibration.scores[0])
    )
    discounts = (scores - wanted) / np.maximum(scores - alarms.floor, scores - wanted)
    return replace(model, additions=replace(old, false_alarms=alarms.joined(points, discounts)))
