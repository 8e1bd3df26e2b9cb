"""Converters for the scorers that read a classifier's logits or its last layer."""

from oodit.core import LinearHead
from oodit.export.converters import GraphEncoding, score_graph
from oodit.export.graphs import geometry as graphs
from oodit.export.graphs.builder import DOUBLE, Value
from oodit.methods.scorers.base import required
from oodit.methods.scorers.head import Fdbd, NnGuide
from oodit.methods.scorers.logits import Energy, Gen, Logistic, MaxLogit, Msp
from oodit.methods.scorers.shaping import LARGEST_EXPONENT, Ash, React, Scale, SharpeningScorer


def _features(head: LinearHead, latent: Value) -> Value:
    return latent.clip(0) if head.rectified else latent


def _logits(head: LinearHead, features: Value) -> Value:
    graph = features.graph
    return features @ graph.double(head.weights) + graph.double(head.bias)


@score_graph.register
def _msp(scorer: Msp, encoding: GraphEncoding) -> Value:
    logits = required(encoding.logits)
    falling = logits.graph.several(2, "TopK", logits, logits.op("Shape", start=1))[0]
    return graphs.log_sum_exp(falling.columns(1, 2**31)) - logits.reduce("Max")


@score_graph.register
def _max_logit(scorer: MaxLogit, encoding: GraphEncoding) -> Value:
    return 0.0 - required(encoding.logits).reduce("Max")


@score_graph.register
def _energy(scorer: Energy, encoding: GraphEncoding) -> Value:
    temperature = float(scorer.temperature)
    return graphs.log_sum_exp(required(encoding.logits) / temperature) * -temperature


@score_graph.register
def _gen(scorer: Gen, encoding: GraphEncoding) -> Value:
    shares = required(encoding.logits).op("Softmax")
    falling = shares.graph.several(2, "TopK", shares, shares.op("Shape", start=1))[0]
    others = falling.columns(1, 2**31)
    rest = others.reduce("Sum", keep=True).op("Concat", 1.0 - others, axis=1)
    return (falling * rest).columns(0, scorer.top).op("Pow", float(scorer.gamma)).reduce("Sum")


@score_graph.register
def _fdbd(scorer: Fdbd, encoding: GraphEncoding) -> Value:
    features = _features(scorer.head, encoding.latent)
    logits = _logits(scorer.head, features)
    slopes = logits.graph.op("Gather", scorer.slopes, logits.op("ArgMax", axis=1, keepdims=0))
    margins = (logits - logits.reduce("Max", keep=True)) * slopes
    spread = (features - scorer.centre).reduce("SumSquare").op("Sqrt").clip(1e-8)
    return margins.reduce("Sum") / spread


@score_graph.register
def _nn_guide(scorer: NnGuide, encoding: GraphEncoding) -> Value:
    features = _features(scorer.head, encoding.latent)
    directions = graphs.unit_rows(features)
    confidence = graphs.log_sum_exp(_logits(scorer.head, features))
    distances = graphs.nearest(scorer.bank, directions.op("Pad", [0, 0, 0, 1]), scorer.k)[0]
    both = directions.reduce("SumSquare") + scorer.length**2
    return confidence * ((distances * distances).reduce("Mean") - both) / 2.0


def _largest(scorer: SharpeningScorer, features: Value) -> tuple[Value, Value, Value]:
    values, places = features.graph.several(2, "TopK", features, [scorer.large])
    ratio = features.reduce("Sum", keep=True) / values.reduce("Sum", keep=True).clip(1e-30)
    return values, places, ratio.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT).op("Exp")


@score_graph.register
def _logistic(scorer: Logistic, encoding: GraphEncoding) -> Value:
    head, origin = scorer.classifier.head, scorer.classifier.origin
    features = _features(head, encoding.latent)
    if origin is not None:
        features = graphs.unit_rows(features - origin)
    return 0.0 - _logits(head, features).reduce("Max")


def _energy_of(head: LinearHead, shaped: Value) -> Value:
    return 0.0 - graphs.log_sum_exp(_logits(head, shaped))


@score_graph.register
def _react(scorer: React, encoding: GraphEncoding) -> Value:
    features = _features(scorer.head, encoding.latent)
    return _energy_of(scorer.head, features.op("Min", scorer.ceiling))


@score_graph.register
def _ash(scorer: Ash, encoding: GraphEncoding) -> Value:
    features = _features(scorer.head, encoding.latent)
    values, places, factor = _largest(scorer, features)
    pruned = features.zeros(DOUBLE).op("ScatterElements", places, values * factor, axis=1)
    return _energy_of(scorer.head, pruned)


@score_graph.register
def _scale(scorer: Scale, encoding: GraphEncoding) -> Value:
    features = _features(scorer.head, encoding.latent)
    return _energy_of(scorer.head, features * _largest(scorer, features)[2])
