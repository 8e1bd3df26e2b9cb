"""Converters for the scorers that read a latent alone."""

from oodit.export.converters import GraphEncoding, score_graph
from oodit.export.graphs import geometry as graphs
from oodit.export.graphs.builder import DOUBLE, FLOAT, Value
from oodit.export.graphs.trees import forest_measures
from oodit.methods.scorers.base import required
from oodit.methods.scorers.extremes import CHANGED_CONSTANT, Extremes, Range
from oodit.methods.scorers.forest import ForestScorer
from oodit.methods.scorers.mahalanobis import Mahalanobis, RelativeMahalanobis
from oodit.methods.scorers.neighbours import (
    LEAST_WEIGHT,
    TIE_MARGIN,
    Knn,
    LocalKnn,
    NeighbourScorer,
    Reference,
)
from oodit.methods.scorers.patches import PatchKnn, blurring
from oodit.methods.scorers.reconstruction import Reconstruction, Residual
from oodit.numerics.geometry.coreset import UNIT_LENGTH


def placed(reference: Reference, latent: Value) -> Value:
    points = latent if reference.whitening is None else graphs.whiten(reference.whitening, latent)
    points = points if reference.origin is None else points - reference.origin
    return graphs.as_latent(graphs.unit_rows(points) if reference.cosine else points)


def nearest_known(reference: Reference, encoding: GraphEncoding, k: int) -> tuple[Value, Value]:
    def search() -> tuple[Value, Value]:
        return graphs.nearest(
            reference.neighbours, placed(reference, encoding.latent), reference.depth
        )

    distances, indices = encoding.latent.graph.shared(reference, search)
    return distances.columns(0, k), indices.columns(0, k)


def nearest_classes(scorer: NeighbourScorer, encoding: GraphEncoding) -> Value:
    nearest = nearest_known(scorer.reference, encoding, 1)[1].last_column()
    return nearest.graph.op("Gather", scorer.reference.labels, nearest)


@score_graph.register
def _knn(scorer: Knn, encoding: GraphEncoding) -> Value:
    distances = nearest_known(scorer.reference, encoding, scorer.k)[0]
    return distances.reduce("Mean") if scorer.average else distances.last_column()


@score_graph.register
def _local_knn(scorer: LocalKnn, encoding: GraphEncoding) -> Value:
    distances, indices = nearest_known(scorer.reference, encoding, scorer.k + 1)
    near, beyond = distances.columns(0, scorer.k), distances.last_column().widened()
    weights = ((beyond - near) / (beyond * TIE_MARGIN + 1e-30)).clip(LEAST_WEIGHT, 1)
    spacing = near.graph.double(scorer.spacing).op("Gather", indices.columns(0, scorer.k))
    return near.reduce("Mean") * weights.reduce("Sum") / (spacing * weights).reduce("Sum")


@score_graph.register
def _mahalanobis(scorer: Mahalanobis, encoding: GraphEncoding) -> Value:
    points = graphs.as_latent(graphs.whiten(scorer.whitening, encoding.latent))
    return graphs.nearest(scorer.means, points, 1)[0].last_column()


@score_graph.register
def _relative_mahalanobis(scorer: RelativeMahalanobis, encoding: GraphEncoding) -> Value:
    points = graphs.as_latent(graphs.whiten(scorer.whitening, encoding.latent))
    nearest = graphs.nearest(scorer.means, points, 1)[0].last_column()
    return nearest * nearest - graphs.whiten(scorer.background, points).reduce("SumSquare")


@score_graph.register
def _reconstruction(scorer: Reconstruction, encoding: GraphEncoding) -> Value:
    return required(encoding.error)


@score_graph.register
def _residual(scorer: Residual, encoding: GraphEncoding) -> Value:
    if scorer.subspace is None:
        return required(encoding.residual)
    return graphs.split(scorer.subspace, encoding.latent)[1]


@score_graph.register
def _range(scorer: Range, encoding: GraphEncoding) -> Value:
    latent = encoding.latent
    excess = (
        latent.graph.op("Sub", scorer.low, latent).op("Max", latent - scorer.high) / scorer.span
    )
    constant = latent.graph.constant(scorer.low == scorer.high)
    changed = (constant & (excess > 1.0)).cast(DOUBLE).reduce("Sum")
    excess = constant.where(-0.5, excess)
    worst = excess.reduce("Max")
    inside = excess.reduce("Mean") if scorer.graded else 0.0
    ranged = (worst > 0.0).where((worst.clip(0) + 1.0).op("Log"), inside)
    at_least = changed.clip(1).op("Log") + CHANGED_CONSTANT
    return (changed > 0.0).where(ranged.op("Max", at_least), ranged)


@score_graph.register
def _extremes(scorer: Extremes, encoding: GraphEncoding) -> Value:
    return (encoding.latent * encoding.latent).reduce("SumSquare").op("Sqrt").op("Sqrt")


@score_graph.register
def _forest_scorer(scorer: ForestScorer, encoding: GraphEncoding) -> Value:
    latent, trees = encoding.latent, scorer.forest.trees_
    return latent.graph.shared(trees, lambda: forest_measures(trees, latent))[scorer.measure]


def patch_distances(scorer: PatchKnn, encoding: GraphEncoding) -> Value:
    def search() -> Value:
        patches = required(encoding.patches).cast(FLOAT)  # whole numbers, so this is exact
        bank = patches.graph.constant(scorer.bank.T).cast(FLOAT)
        nearest = (patches @ (bank + bank) - bank.reduce("SumSquare", 0)).reduce("Max", 3)
        squares = (patches.reduce("SumSquare", 3) - nearest).cast(DOUBLE)
        rows, columns = (patches.graph.double(blurring(side)) for side in scorer.grid)
        return rows @ (squares / (2.0 * UNIT_LENGTH**2)) @ columns

    return encoding.latent.graph.shared(scorer, search)


@score_graph.register
def _patch_knn(scorer: PatchKnn, encoding: GraphEncoding) -> Value:
    negated = 0.0 - patch_distances(scorer, encoding).op("Flatten")
    return 0.0 - negated.smallest(scorer.top)[0].reduce("Mean", 1)
