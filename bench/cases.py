"""The inputs of the benchmarks: generated ones, and real ones from a folder that the user names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist


@dataclass(frozen=True)
class Case:
    """`make` takes a random generator, or the real `file` as a DataFrame."""

    make: Callable[[Any], np.ndarray]
    options: dict[str, Any] = field(default_factory=dict)
    file: str | None = None

    def load(self, folder: Path | None, seed: int = 0) -> np.ndarray:
        if self.file is None:
            return self.make(np.random.default_rng(seed))
        import pandas as pd

        return np.ascontiguousarray(self.make(pd.read_csv(folder / self.file)), dtype=float)


def blobs(rng: np.random.Generator, n: int, width: int, count: int, spread: float) -> np.ndarray:
    """Gaussian blobs of the given spread, with centres uniform in [-10, 10]."""
    centres = rng.uniform(-10, 10, (count, width))
    return centres[rng.integers(count, size=n)] + spread * rng.normal(size=(n, width))


def embeddings(rng: np.random.Generator, n: int, width: int, topics: int = 200) -> np.ndarray:
    """Unit vectors, each the direction of a topic plus as much noise."""
    X = rng.standard_normal((topics, width), np.float32)[rng.integers(topics, size=n)]
    X += rng.standard_normal((n, width), np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def similarity_matrix(rng: np.random.Generator, n: int) -> np.ndarray:
    X = blobs(rng, n, 10, 20, 3.0)
    S = cdist(X, X, "sqeuclidean")
    return np.negative(S, out=S)


def gene_matrix(rng: np.random.Generator, n: int) -> np.ndarray:
    """Scores within families of up to 200 genes, a few stray hits, and 0 elsewhere."""
    S = np.zeros((n, n))
    ends = np.cumsum(np.minimum(rng.zipf(1.6, n), 200))
    for family in np.split(rng.permutation(n), ends[ends < n]):
        position = rng.random((len(family), 3))
        S[np.ix_(family, family)] = 100 * np.exp(-2 * cdist(position, position))
    i, k = rng.integers(n, size=(2, 5 * n))
    S[i, k] = S[k, i] = rng.uniform(1, 10, 5 * n)
    return S


def clump(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.normal(size=(n, 2)) * np.where(rng.random((n, 1)) < 0.9, 0.01, 1.0)


def with_outlier(rng: np.random.Generator, n: int) -> np.ndarray:
    return np.vstack([rng.normal(size=(n - 1, 2)), [[1000.0, 1000.0]]])


def binary(rng: np.random.Generator, n: int) -> np.ndarray:
    odds = rng.beta(0.5, 1.5, (30, 180))[rng.integers(30, size=n)]
    return (rng.random((n, 180)) < odds).astype(float)


def sorted_rows(X: np.ndarray) -> np.ndarray:
    return X[np.argsort(X[:, 0])]


def features(table: Any) -> Any:
    return table.drop(columns="label", errors="ignore")


PRECOMPUTED = {"affinity": "precomputed"}

MAIN = {
    "letter": Case(features, file="letter.csv.gz"),
    "letter, quantile 0": Case(features, {"quantile": 0}, "letter.csv.gz"),
    "pendigits": Case(features, file="pendigits.csv.gz"),
    "mopsi_finland": Case(features, file="mopsi_finland.csv.gz"),
    "world_cities": Case(lambda table: table[["lat", "long"]], file="world_cities.csv.gz"),
    "30 blobs, 2-D": Case(lambda rng: blobs(rng, 20_000, 2, 30, 0.2)),
    "3 blobs, 8-D": Case(lambda rng: blobs(rng, 20_000, 8, 3, 1.0)),
    "unit vectors, 384-D": Case(lambda rng: embeddings(rng, 20_000, 384)),
    "noise, 64-D": Case(lambda rng: rng.normal(size=(20_000, 64))),
    "precomputed": Case(lambda rng: similarity_matrix(rng, 10_000), PRECOMPUTED),
}

AWKWARD = {
    "damping 0.99": Case(lambda rng: blobs(rng, 20_000, 8, 20, 2.0), {"damping": 0.99}),
    "far outlier": Case(lambda rng: with_outlier(rng, 20_000)),
    "heavy tails": Case(lambda rng: rng.standard_t(1.5, (20_000, 5))),
    "180 binary features": Case(lambda rng: binary(rng, 20_000)),
    "sorted rows": Case(lambda rng: sorted_rows(blobs(rng, 20_000, 4, 20, 1.0))),
    "shuffled rows": Case(lambda rng: blobs(rng, 20_000, 4, 20, 1.0)),
    "90% in one clump": Case(lambda rng: clump(rng, 20_000)),
}

JOBS = {
    "metagenome": Case(
        lambda rng: blobs(rng, 100_000, 10, 300, 1.0) / 5,
        {"preference": -3, "damping": 0.95, "convergence_iter": 400},
    ),
    "genes": Case(lambda rng: gene_matrix(rng, 15_000), PRECOMPUTED),
}
