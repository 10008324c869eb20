"""The matrix of a measure that backends cannot compute for themselves."""

from dataclasses import replace

import numpy as np

from gpuap import inputs
from gpuap.arrays import spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.similarity.measure import Blocks
from gpuap.sources import Matrix, Source

# The most rows of a block, when only one triangle is wanted: few, since its corner is wasted.
TRIANGLE_ROWS = 32


def filled(block: Blocks, n: int, symmetric: bool) -> np.ndarray:
    """All n x n similarities, none of them evaluated twice."""
    require_memory(
        8 * n * n,
        f"This measure stores its matrix of {n:,} x {n:,} similarities. Use gpuap.leveraged, or "
        "cluster a gpuap.similarity.neighbor_graph.",
    )
    S, points = np.empty((n, n)), np.arange(n)
    cells = min(2**21, n * max(TRIANGLE_ROWS, n // 16)) if symmetric else 2**21
    for span in spans(n, n, cells):
        first = span.start if symmetric else 0
        S[span, first:] = to_host(block(points[span], points[first:]))
        if symmetric:
            S[span.stop :, span] = S[span, span.stop :].T
    return S


def stored(S: np.ndarray) -> Source:
    """The source for a measure's matrix, whose diagonal holds its own s(i,i)."""
    source = inputs.precomputed_source(S)
    assert isinstance(source, Matrix)
    known = S.diagonal() > inputs.ABYSS
    inputs.require_similarities(S.diagonal())
    return replace(source, diagonal=np.where(known, S.diagonal(), source.own()))
