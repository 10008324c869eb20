"""Sparse graphs of the strongest similarities, for `affinity="precomputed"`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial import KDTree

from gpuap import inputs
from gpuap.arrays import spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.parameters import RULES
from gpuap.similarity.features import FeatureMeasure
from gpuap.similarity.measure import Blocks
from gpuap.similarity.names import resolve
from gpuap.similarity.overlap import aligned_pairs
from gpuap.sources import Links, Points, Source, SparsePoints

# Rows, columns and similarities of some pairs. Given n_neighbors, a row's come in one batch.
type Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]

TREE_FEATURES = 10  # with more, a tree is slower than comparing all pairs
CROWDED = 0.05  # a block is quicker than a larger share of its pairs, taken singly
BYTES_A_LINK = 40  # while the graph is assembled
ADVICE = "Raise min_similarity, or set a smaller n_neighbors."


def neighbor_graph(
    X: Any,
    n_neighbors: int | None = None,
    *,
    min_similarity: float | None = None,
    affinity: Any = "euclidean",
) -> scipy.sparse.csr_array:
    """The links from each point to its most similar ones, found without an n x n matrix.

    Parameters
    ----------
    X : features, objects or a matrix, as in `AffinityPropagation.fit`
    n_neighbors : int, default=None
        Keep at most this many links of each point.
    min_similarity : float, default=None
        Keep no weaker link. Give this, `n_neighbors`, or both.
    affinity : str, measure or callable, default="euclidean"
        As in `AffinityPropagation`.

    Returns
    -------
    A directed graph with no diagonal, whose entry (i, k) is s(i,k). A stored 0 is a link.
    """
    for name, value, rule in (
        ("n_neighbors", n_neighbors, "n_clusters"),
        ("min_similarity", min_similarity, "min_similarity"),
    ):
        expected, accepts = RULES[rule]
        if not accepts(value):
            raise ValueError(f"{name} must be {expected}, not {value!r}.")
    if n_neighbors is None and min_similarity is None:
        raise ValueError("Give n_neighbors, min_similarity, or both.")
    least = inputs.ABYSS if min_similarity is None else max(min_similarity, inputs.ABYSS)
    n, candidates = _candidates(X, affinity, n_neighbors, least)
    if min_similarity is None and n_neighbors is not None:
        require_memory(BYTES_A_LINK * n * min(n, n_neighbors), ADVICE)
    parts, count = [], 0
    for pairs in candidates:
        parts.append(_strongest(pairs, n_neighbors, least))
        count += len(parts[-1][0])
        require_memory(BYTES_A_LINK * count, ADVICE)
    i, k, s = map(np.concatenate, zip(*parts, strict=True))
    return scipy.sparse.csr_array((s, (i, k)), (n, n))


def _candidates(
    X: Any, affinity: Any, most: int | None, least: float
) -> tuple[int, Iterator[Pairs]]:
    """The number of points, and pairs that include all those to keep."""
    if isinstance(affinity, str) and affinity == "precomputed":
        source = inputs.precomputed_source(inputs.check_similarities(X))
        if isinstance(source, Links):
            links = source.data.tocoo()
            return source.n, iter([(links.row, links.col, links.data)])
        return source.n, _by_blocks(source.block, source.n, most, least)
    measure = resolve(affinity)
    X = inputs.check_features(X, measure)
    n = inputs.count_rows(X)
    if not isinstance(measure, FeatureMeasure):
        return n, _by_blocks(measure.blocks(X, X), n, most, least)
    measure.check_scale(X)
    among = measure.among(X)
    if isinstance(among, Points) and X.shape[1] <= TREE_FEATURES:
        return n, _by_tree(among.moved(to_host), most, least)
    if isinstance(among, SparsePoints) and among.unit and most is None and least > 0:
        return n, _by_overlap(among, least)
    return n, _by_blocks(among.block if isinstance(among, Source) else among, n, most, least)


def _by_blocks(block: Blocks, n: int, most: int | None, least: float) -> Iterator[Pairs]:
    points = np.arange(n)
    for span in spans(n, n):
        S = to_host(block(points[span], points))
        inputs.require_similarities(S)
        np.fill_diagonal(S[:, span], -np.inf)
        if most is None or most >= n:
            i, k = np.nonzero(S >= least)
        else:
            k = np.argpartition(S, -most, axis=1)[:, -most:].ravel()
            i = np.repeat(np.arange(len(S)), most)
        yield span.start + i, k, S[i, k]


def _by_tree(points: Points, most: int | None, least: float) -> Iterator[Pairs]:
    tree, order = KDTree(points.data), 1 if points.manhattan else 2
    if most is None:
        radius = points.curve.reach(least) ** (1 / order) * (1 + 1e-9)
        require_memory(BYTES_A_LINK * 3 * tree.count_neighbors(tree, radius, order), ADVICE)
        near = tree.sparse_distance_matrix(tree, radius, order, output_type="ndarray")
        yield near["i"], near["j"], points.pairs(near["i"], near["j"])
        return
    count = min(most + 1, points.n)  # one more, for the point itself
    for span in spans(points.n, count):
        k = np.ravel(tree.query(tree.data[span], count, p=order, workers=-1)[1])
        i = np.repeat(np.arange(span.start, span.stop), count)
        yield i, k, points.pairs(i, k)


def _by_overlap(points: SparsePoints, cosine: float) -> Iterator[Pairs]:
    for i, k in aligned_pairs(points.data, cosine):
        rows, places = np.unique(i, return_inverse=True)
        if len(i) > CROWDED * len(rows) * points.n:
            s = points.block(rows, np.arange(points.n))[places, k]
        else:
            s = points.pairs(i, k)
        yield np.append(i, k), np.append(k, i), np.append(s, s)


def _strongest(pairs: Pairs, most: int | None, least: float) -> Pairs:
    """Each row's `most` best pairs, of those that reach `least` and are off the diagonal."""
    i, k, s = pairs
    keep = np.flatnonzero((i != k) & (s >= least))
    if most is not None:
        keep = keep[np.lexsort((-s[keep], i[keep]))]
        keep = keep[np.arange(len(keep)) - np.searchsorted(i[keep], i[keep]) < most]
    return i[keep].astype(np.int32), k[keep].astype(np.int32), s[keep]
