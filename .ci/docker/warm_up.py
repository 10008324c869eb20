"""Run the command on each common kind of input, which fills Numba's and matplotlib's caches."""

import contextlib
import io
import sys
import tempfile

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.spatial.distance import cdist

from gpuap.cli import main

JOBS = (
    "narrow.csv --plot clusters.png",
    "narrow.csv --within 0.5",
    "middling.csv",
    "wide.csv --gap",
    "embeddings.npy",
    "embeddings.npy --within 13",
    "sparse.npz --measure cosine",
    "names.csv --text name",
    "edges.csv --precomputed --directed",
    "matrix.csv --precomputed",
    "matrix64.npy --precomputed",
    "matrix32.npy --precomputed",
)


def write_inputs(n: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 100)) + 2 * rng.normal(size=(5, 100))[rng.integers(5, size=n)]
    S = -cdist(X, X, "sqeuclidean")
    rows, columns = np.nonzero((np.quantile(S, 0.9) < S) & (S < 0))
    names = ["".join(rng.choice(list("abc"), 12)) for _ in range(n)]

    pd.DataFrame(X[:, :2]).add_prefix("x").to_csv("narrow.csv", index=False)
    pd.DataFrame(X[:, :30]).add_prefix("x").to_csv("middling.csv", index=False)
    pd.DataFrame(X).add_prefix("x").to_csv("wide.csv", index=False)
    pd.DataFrame({"name": names}).to_csv("names.csv", index=False)
    edges = {"from": rows + 1, "to": columns + 1, "similarity": S[rows, columns]}
    pd.DataFrame(edges).to_csv("edges.csv", index=False)
    np.save("embeddings.npy", X.astype(np.float32))
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(np.where(X > 4, X, 0)))
    np.savetxt("matrix.csv", S, delimiter=",")
    np.save("matrix64.npy", S)
    np.save("matrix32.npy", S.astype(np.float32))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs(300)
        for job in JOBS:
            print("gpuap cluster", job, flush=True)
            with contextlib.redirect_stdout(io.StringIO()):
                if status := main(["cluster", *job.split(), "--backend", "cpu", "--quiet"]):
                    sys.exit(status)
