"""The exact quantile of the similarities, without storing them.

A sample of pairs brackets the answer. One pass then counts the pairs outside the bracket, and
keeps the few inside.
"""

import numpy as np

from gpuap.arrays import Array, array_module, to_host
from gpuap.backends.protocol import Backend, Tally
from gpuap.solve.chance import generator
from gpuap.sources import Links, Source

# With more points than this, the sample's own quantile is the answer.
EXACT_POINTS = 100_000
LARGEST_SAMPLE = 2**22
STANDARD_ERRORS = 3.3  # one bracket in a thousand misses, and costs a second pass


def sample_pairs(source: Source, weights: np.ndarray, size: int) -> np.ndarray:
    """The sorted similarities of about `size` seeded pairs, each as likely as its weight."""
    rng = generator()
    draws = rng.multinomial(size, weights / weights.sum(), 2)
    rows, columns = (np.repeat(np.arange(source.n), counts) for counts in draws)
    rng.shuffle(columns)
    s = to_host(source.pairs(rows, columns))
    same = np.flatnonzero(rows == columns)
    # Two draws of a row of weight w are different copies with probability 1 - 1/w.
    copies = rng.random(len(same)) * weights[rows[same]] > 1
    s[same] = np.where(copies, source.own()[rows[same]], -np.inf)
    return np.sort(s[s > -np.inf])


def quantile(backend: Backend, q: float) -> float:
    """The q-quantile of the linked pairs' similarities, or NaN if there are none.

    Pair (i,k) counts w[i] * w[k] times, and the pairs among the copies of a row count too.
    """
    source, w = backend.source, backend.weights
    heavy = w > 1
    own, copies = source.own()[heavy], (w * (w - 1))[heavy]
    unit = min(1.0, w.min()) ** 2
    if isinstance(source, Links):
        S = source.data
        if (w == 1).all():
            return float(np.quantile(S.data, q)) if S.nnz else np.nan
        counts = np.repeat(w, np.diff(S.indptr)) * w[S.indices]
        return _weighted(np.append(S.data, own), np.append(counts, copies), q, unit)

    # This size balances the cost of the sample against that of the pairs inside the bracket.
    sample = sample_pairs(source, w, min(LARGEST_SAMPLE, round(source.n ** (4 / 3) / 2) + 64))
    if source.n > EXACT_POINTS and len(sample) > LARGEST_SAMPLE / 100:
        return float(np.quantile(sample, q))
    margin = STANDARD_ERRORS * np.sqrt(len(sample) * q * (1 - q)) + 8
    while True:
        first, last = int(np.floor(q * len(sample) - margin)), int(q * len(sample) + margin)
        low = sample[first] if first >= 0 else -np.inf
        high = sample[last] if last < len(sample) else np.inf
        tally = backend.tally(low, high)
        beyond = np.where(own < low, -np.inf, np.where(own > high, np.inf, own))
        between, counts = (tally.between, tally.counts) if heavy.any() else _condensed(tally, q)
        values = np.concatenate([[-np.inf, low], to_host(between), [high, np.inf], beyond])
        counts = np.concatenate([tally[:2], counts, tally[2:4], copies])
        answer = _weighted(values, counts, q, unit)
        if not np.isinf(answer):
            return answer
        margin *= 2


def _condensed(tally: Tally, q: float) -> tuple[Array, np.ndarray]:
    """The values in the bracket and their counts. If these are equal, a few stand for the rest."""
    values, counts, size = tally.between, tally.counts, len(tally.counts)
    if not size or (counts != counts[0]).any():
        return values, counts
    place = (q * (sum(tally[:4]) + size * counts[0]) - tally.below - tally.at_low) / counts[0]
    first, last = np.clip([place - 3, place + 3], 0, size - 1).astype(int).tolist()
    lumped = counts[first : last + 1].astype(float)
    lumped[0] += first * counts[0]
    lumped[-1] += (size - 1 - last) * counts[0]
    # One place at a time, for which alone NumPy has vector code.
    xp = array_module(values)
    upper = xp.partition(values, first)[first:]
    return xp.sort(xp.partition(upper, last - first)[: len(lumped)]), lumped


def _weighted(values: np.ndarray, counts: np.ndarray, q: float, unit: float) -> float:
    """`np.quantile` of the values, each repeated counts / unit times. Infinite if it meets one."""
    order = np.argsort(values, kind="stable")
    order = order[counts[order] > 0]
    if not len(order):
        return np.nan
    ends = np.cumsum(counts[order] / unit)
    position = q * max(0.0, ends[-1] - 1)
    ranks = np.array([np.floor(position), np.ceil(position)])
    places = np.minimum(np.searchsorted(ends, ranks + 1e-6, side="right"), len(ends) - 1)
    lower, upper = values[order[places]]
    if np.isinf(lower) or np.isinf(upper):
        return np.inf
    return float(lower + (position - ranks[0]) * (upper - lower))
