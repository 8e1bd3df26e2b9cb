"""The steps of a formula that NumPy's own functions do not cover.

A formula that keeps to NumPy and to these, and assigns to no element, also runs on the tensors of
an ONNX graph: export/ registers a version of each for those. So it is written once.
"""

from functools import singledispatch

from scipy import special

from oodit.core import Array
from oodit.numerics.geometry import scaling
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.subspace import Subspace, Whitening

as_latent = singledispatch(scaling.as_latent)


@singledispatch
def log_sum_exp(logits: Array) -> Array:
    sums: Array = special.logsumexp(logits, axis=1)
    return sums


@singledispatch
def softmax(logits: Array) -> Array:
    shares: Array = special.softmax(logits, axis=1)
    return shares


@singledispatch
def looked_up(places: Array, table: Array) -> Array:
    return table.take(places, axis=0)


@singledispatch
def nearest(queries: Array, among: Neighbours, k: int) -> tuple[Array, Array]:
    return among.nearest(queries, k)


@singledispatch
def split(values: Array, subspace: Subspace) -> tuple[Array, Array]:
    return subspace.split(values)


@singledispatch
def whitened(values: Array, whitening: Whitening) -> Array:
    return whitening.apply(values)
