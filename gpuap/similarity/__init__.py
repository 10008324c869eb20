"""Measures of similarity, for `affinity=`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuap.arrays import Array, array_module, is_sparse
from gpuap.similarity.measure import Measure
from gpuap.sources import Points, Source, SparsePoints


@dataclass(frozen=True)
class Euclidean(Measure):
    def source(self, X: Any) -> Source:
        return SparsePoints(X.astype(float)) if is_sparse(X) else Points(X)

    def __call__(self, X: Any, Y: Any = None) -> Array:
        Y = X if Y is None else Y
        X, Y = (Z.toarray() if is_sparse(Z) else Z for Z in (X, Y))
        both = self.source(array_module(X).concatenate([X, Y]))
        return both.block(np.arange(len(X)), np.arange(len(X), both.n))


def resolve(affinity: Any) -> Measure:
    """The measure that `affinity=` names."""
    if affinity == "euclidean":
        return Euclidean()
    raise ValueError(f"affinity must be 'euclidean' or 'precomputed', not {affinity!r}.")
