"""The `numpy` backend: the textbook, on n x n matrices."""

import numpy as np
import scipy.sparse

from gpuap.arrays import spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import NEVER, Swaps, Tally
from gpuap.sources import Source, TopTwo, top_two


def responsibilities(
    S: np.ndarray, A: np.ndarray, lead: float, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """r(i,k) = s(i,k) - max over j != k of [a(i,j) + s(i,j)], and each row's best j."""
    rows = np.arange(len(S))
    offers = np.add(A, S, out=out)
    choice = offers.argmax(axis=1)
    best = offers[rows, choice]
    offers[rows, choice] = NEVER
    second = offers.max(axis=1)
    second = np.where(second > NEVER / 2, second, best - lead)
    # Leaving k out changes a row's maximum only where k holds it.
    R = np.subtract(S, best[:, None], out=out)
    R[rows, choice] = S[rows, choice] - second
    return R, choice


def availabilities(R: np.ndarray, out: np.ndarray) -> np.ndarray:
    """a(i,k) = min(0, r(k,k) + sum over j not in {i,k} of max(0, r(j,k))); a(k,k) is the sum."""
    zeros = np.zeros(len(R))  # NumPy compares with a row twice as fast as with a scalar
    positive = np.maximum(R, zeros, out=out)
    np.fill_diagonal(positive, 0)
    support = positive.sum(axis=0)
    A = np.subtract(R.diagonal() + support, positive, out=out)
    np.minimum(A, zeros, out=A)
    np.fill_diagonal(A, support)
    return A


class DenseMessages:
    def __init__(self, S: np.ndarray, diagonal: np.ndarray, damping: float, lead: float) -> None:
        self.S = np.maximum(S, NEVER)
        np.fill_diagonal(self.S, diagonal)
        self.S[:, diagonal == -np.inf] = NEVER
        self.R, self.A, self.fresh = np.zeros((3, *S.shape))
        self.damping, self.lead = damping, lead

    def step(self) -> np.ndarray:
        fresh, self.choice = responsibilities(self.S, self.A, self.lead, out=self.fresh)
        self._damp(self.R, fresh)
        self._damp(self.A, availabilities(self.R, out=self.fresh))
        return self.R.diagonal() + self.A.diagonal() > 0

    def own(self) -> tuple[np.ndarray, np.ndarray]:
        return self.R.diagonal().copy(), self.A.diagonal().copy()

    def choices(self) -> np.ndarray:
        return self.choice

    def _damp(self, old: np.ndarray, fresh: np.ndarray) -> None:
        old *= self.damping
        fresh *= 1 - self.damping
        old += fresh


class Columns:
    """The similarities of all points to some rising `columns`: enough to polish among those."""

    def __init__(self, source: Source, weights: np.ndarray, columns: np.ndarray) -> None:
        self.source, self.weights, self.columns = source, weights, columns
        self.plain = np.empty((source.n, len(columns)))
        for span in spans(source.n, len(columns), 2**19):
            self.plain[span] = to_host(source.block(np.arange(span.start, span.stop), columns))
        self.plain[columns, np.arange(len(columns))] = -np.inf
        self.S = self.plain if (weights == 1).all() else weights[:, None] * self.plain

    def nearest(self, exemplars: np.ndarray) -> TopTwo:
        return top_two(self.S.take(np.searchsorted(self.columns, exemplars), axis=1), exemplars)

    def support(self, floor: np.ndarray) -> np.ndarray:
        totals = self._excess(np.flatnonzero(floor < np.inf), floor).sum(axis=0)
        return np.bincount(self.columns, totals, self.source.n)

    def best_swaps(self, swaps: Swaps) -> tuple[np.ndarray, np.ndarray]:
        grouped = swaps.groups >= 0
        rows, own = np.flatnonzero(grouped), np.flatnonzero(grouped[self.columns])
        terms = self._excess(rows, swaps.floor)
        terms[np.searchsorted(rows, self.columns[own]), own] = np.inf
        np.minimum(terms, swaps.cap[rows, None], out=terms)
        entries = np.ones(len(rows)), (swaps.groups[rows], np.arange(len(rows)))
        totals = scipy.sparse.csr_array(entries, (swaps.n_groups, len(rows))) @ terms
        values = np.where(totals > 0, totals + swaps.bonus[self.columns], -np.inf)
        return self.columns[values.argmax(axis=1)], values.max(axis=1)

    def _excess(self, rows: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """max(0, s(i,k) - floor[i]) for some rows."""
        terms = self.S[rows]
        terms -= floor[rows, None]
        return np.maximum(terms, np.zeros(len(self.columns)), out=terms)


class DenseBackend(Columns):
    name = "numpy"

    def __init__(self, source: Source, weights: np.ndarray) -> None:
        require_memory(6 * 8 * source.n**2, "Use backend='cpu', which needs no n x n matrix.")
        super().__init__(source.moved(to_host), weights, np.arange(source.n))

    def tally(self, low: float, high: float) -> Tally:
        s, w = self.plain, self.weights
        linked, between = s > -np.inf, (low < s) & (s < high)
        kinds = (linked & (s < low), linked & (s == low), (s == high) & (s > low), s > high)
        below, at_low, at_high, above = (float(w @ kind @ w) for kind in kinds)
        i, k = np.nonzero(between)
        return Tally(below, at_low, at_high, above, s[i, k], w[i] * w[k])

    def messages(
        self, diagonal: np.ndarray, damping: float, lead: float, length: int
    ) -> DenseMessages:
        return DenseMessages(self.S, diagonal, damping, lead)

    def within(self, groups: np.ndarray) -> np.ndarray:
        together = groups[:, None] == groups
        np.fill_diagonal(together, False)
        return self.S.sum(axis=0, where=together)

    def coverage(self, floor: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (self.S[:, columns] > floor[:, None]).sum(axis=1)
