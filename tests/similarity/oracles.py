"""Each measure beside its definition, written for one pair of rows."""

import json
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.spatial import distance

from gpuap import similarity as sim

R = json.loads((Path(__file__).parents[1] / "apcluster.json").read_text())


def discrepancy(x, y):
    ends = range(len(x) + 1)
    return max(abs((x - y)[start:stop].sum()) for start in ends for stop in ends)


def canberra(x, y):
    terms = [abs(a - b) / (abs(a) + abs(b)) for a, b in zip(x, y, strict=True) if a or b]
    return len(x) * np.mean(terms) if terms else 0.0


def jaccard(x, y):
    a, b = set(np.flatnonzero(x)), set(np.flatnonzero(y))
    return len(a ^ b) / len(a | b) if a | b else 0.0


def cosine(x, y):
    if not (x.any() and y.any()):
        return float(x.any() == y.any())
    return x @ y / np.sqrt((x @ x) * (y @ y))


def correlation(statistic):
    def coefficient(x, y):
        if not (np.ptp(x) and np.ptp(y)):
            return float(np.ptp(x) == np.ptp(y))
        return statistic(x, y)[0]

    return coefficient


pearson, spearman, kendall = map(correlation, (stats.pearsonr, stats.spearmanr, stats.kendalltau))
euclidean, manhattan = distance.euclidean, distance.cityblock

DEFINITIONS = {
    sim.NegativeDistance(): lambda x, y: -euclidean(x, y),
    sim.NegativeDistance(2): lambda x, y: -distance.sqeuclidean(x, y),
    sim.NegativeDistance(metric="manhattan"): lambda x, y: -manhattan(x, y),
    sim.NegativeDistance(3, metric="minkowski", p=1): lambda x, y: -(manhattan(x, y) ** 3),
    sim.NegativeDistance(metric="maximum"): lambda x, y: -distance.chebyshev(x, y),
    sim.NegativeDistance(2, metric="minkowski", p=3): lambda x, y: (
        -(distance.minkowski(x, y, 3) ** 2)
    ),
    sim.NegativeDistance(metric="canberra"): lambda x, y: -canberra(x, y),
    sim.NegativeDistance(metric="binary"): lambda x, y: -jaccard(x, y),
    sim.NegativeDistance(metric="discrepancy"): lambda x, y: -discrepancy(x, y),
    sim.Exponential(7): lambda x, y: np.exp(-((euclidean(x, y) / 7) ** 2)),
    sim.Exponential(9, 1, metric="manhattan"): lambda x, y: np.exp(-manhattan(x, y) / 9),
    sim.Exponential(5, 3, metric="maximum"): lambda x, y: np.exp(
        -((distance.chebyshev(x, y) / 5) ** 3)
    ),
    sim.Linear(8): lambda x, y: max(0, 1 - euclidean(x, y) / 8),
    sim.Linear(15, metric="manhattan"): lambda x, y: max(0, 1 - manhattan(x, y) / 15),
    sim.Cosine(): cosine,
    sim.Correlation(): pearson,
    sim.Correlation("spearman"): spearman,
    sim.Correlation("kendall"): kendall,
    sim.Correlation(power=3): lambda x, y: pearson(x, y) ** 3,
    sim.Correlation("spearman", signed=False): lambda x, y: abs(spearman(x, y)),
    sim.LinearKernel(): lambda x, y: x @ y,
    sim.Centered(sim.LinearKernel()): lambda x, y: x @ y - (x @ x + y @ y) / 2,
    sim.Centered(sim.Exponential(7)): lambda x, y: np.exp(-((euclidean(x, y) / 7) ** 2)) - 1,
}
MEASURES = list(DEFINITIONS)


def matrix(definition, X, Y=None):
    return np.array([[definition(x, y) for y in (X if Y is None else Y)] for x in X], float)


def groups(rows=12, features=6, seed=0):
    """Three groups of rows that every measure tells apart, with some zeros."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(0, 3, (3, features)) * (np.arange(features) % 3 != np.arange(3)[:, None])
    X = np.repeat(centers, rows, axis=0)
    return X + rng.normal(0, 0.5, X.shape) * (X != 0)


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (letter != other)))
    return row[-1]


class Counted:
    """Minus the squared gap of numbers, which counts how often it meets each pair."""

    def __init__(self):
        self.seen, self.calls = {}, 0

    def __call__(self, a, b):
        self.calls += 1
        for pair in ((x, y) for x in a for y in b):
            self.seen[pair] = self.seen.get(pair, 0) + 1
        return -(np.subtract.outer(a, b) ** 2)


def words(rows, features=500):
    """Mostly zero rows, in families, whose features run from common to rare. Some are negative."""
    rng = np.random.default_rng(0)
    used = rng.random((rows // 5, features)) < 2 / np.arange(2, features + 2)
    values = (used * rng.normal(1, 1, used.shape))[rng.integers(len(used), size=rows)]
    return values * rng.uniform(0.5, 1.5, values.shape) * (rng.random(values.shape) < 0.8)
