"""How good the results are: against known optima, FasterPAM, proven bounds and known classes."""

import tarfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.sparse
from rich.table import Table
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import shortest_path
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

from bench import cases
from bench.parts import run_parts, table, verdict
from gpuap import AffinityPropagation

Median = tuple[np.ndarray, int, float]  # distances, k, and the least total distance

DRAWS = 8
HARD = {
    "20,000 unit vectors, 128-D": cases.Case(lambda rng: cases.embeddings(rng, 20_000, 128)),
    "30,000 points on a line": cases.Case(lambda rng: rng.random((30_000, 1))),
    "10,000 and an outlier": cases.Case(
        lambda rng: cases.with_outlier(rng, 10_001), {"quantile": 0}
    ),
    "10,000, 90% in a clump": cases.Case(lambda rng: cases.clump(rng, 10_000), {"quantile": 0}),
}


def graph_distances(n: int, edges: np.ndarray) -> np.ndarray:
    """Shortest paths over rows of (i, k, length). An edge's last length counts."""
    lengths = np.zeros((n, n))
    for i, k, length in edges:
        lengths[i, k] = lengths[k, i] = length
    return shortest_path(scipy.sparse.csr_array(lengths))


def library_medians(folder: Path) -> Iterator[Median]:
    """The 40 p-median problems of OR-Library (Beasley, 1990)."""
    with tarfile.open(folder / "orlib_pmed.tar.gz") as archive:
        files = {Path(m.name).stem: archive.extractfile(m).read() for m in archive if m.isfile()}
    for line in files["pmedopt"].decode().splitlines():
        if line.startswith("pmed"):
            name, optimum = line.split()
            (n, _, k), *edges = np.array(files[name].split(), int).reshape(-1, 3)
            yield graph_distances(n, np.array(edges) - [1, 1, 0]), int(k), float(optimum)


def generated_medians() -> Iterator[Median]:
    """Problems like OR-Library's smallest, solved by integer programming."""
    rng, n = np.random.default_rng(0), 100
    for k in (5, 10, 10, 20, 20, 33):
        ring = np.stack([np.arange(n), np.roll(np.arange(n), 1)], axis=1)
        ends = np.vstack([ring, rng.integers(n, size=(n, 2))])
        D = graph_distances(n, np.column_stack([ends, rng.integers(1, 101, 2 * n)]))
        yield D, k, least_total(D, k)


def least_total(D: np.ndarray, k: int) -> float:
    """Variable (i, j) is 1 where j serves i."""
    n = len(D)
    same, ones = scipy.sparse.eye_array(n, format="csr"), np.ones((1, n))
    pairs = scipy.sparse.eye_array(n * n, format="csr")
    constraints = [
        LinearConstraint(scipy.sparse.kron(same, ones), 1, 1),
        LinearConstraint(pairs - pairs[np.tile(np.arange(n) * (n + 1), n)], ub=0),
        LinearConstraint(np.eye(n).ravel(), k, k),
    ]
    whole = np.eye(n).ravel()
    return milp(D.ravel(), constraints=constraints, integrality=whole, bounds=Bounds(0, 1)).fun


def medians(folder: Path | None) -> Table:
    import kmedoids

    gaps = []
    for D, k, optimum in library_medians(folder) if folder else generated_medians():
        model = AffinityPropagation(affinity="precomputed", n_clusters=k, backend="cpu").fit(-D)
        theirs = [kmedoids.fasterpam(D, k, random_state=seed, n_cpu=1).loss for seed in range(5)]
        gaps.append(np.array([-model.sum_similarities_, np.mean(theirs)]) / optimum - 1)
    title = f"Gaps to the optima of {len(gaps)} {'OR-Library' if folder else 'generated'} p-medians"
    result = table(title, "", "Mean", "Largest", "Target")
    (ours, theirs), largest = np.mean(gaps, axis=0), np.max(gaps, axis=0)
    target = f"0.1%, and half FasterPAM's: {verdict(ours <= min(0.001, theirs / 2))}"
    result.add_row("gpuap", f"{ours:.3%}", f"{largest[0]:.3%}", target)
    result.add_row("FasterPAM, mean of 5 seeds", f"{theirs:.3%}", f"{largest[1]:.3%}", "")
    return result


def triplets(folder: Path, name: str) -> scipy.sparse.coo_array:
    i, k, s = np.loadtxt(folder / f"{name}_similarities.txt.gz").T
    n = int(max(i.max(), k.max()))
    return scipy.sparse.coo_array((s, (i.astype(int) - 1, k.astype(int) - 1)), (n, n))


def known_problems(folder: Path | None) -> Table:
    result = table("Net similarities", "Problem", "Reached", "Bound", "Proven gap", "Target")

    def solved(X, **options) -> tuple[AffinityPropagation, float, float]:
        model = AffinityPropagation(**options).fit(X)
        gap = model.optimality_gap(X)
        return model, model.net_similarity_ * (1 - gap), gap  # every net here is negative

    def add(name, model, bound, gap, target, met) -> None:
        figures = f"{model.net_similarity_:,.2f}", f"{bound:,.2f}", f"{gap:.3%}"
        result.add_row(name, *figures, f"{target}: {verdict(met)}")

    for quantile, optimum in ((0.5, -77.40), (0, -234.51)):
        found = solved(load_iris().data, quantile=quantile)
        close = abs(found[1] / optimum - 1) <= 0.001
        add(f"iris, quantile {quantile}", *found, f"bound within 0.1% of {optimum}", close)
    if folder:
        found = solved(triplets(folder, "toy25"), **cases.PRECOMPUTED)
        exemplars = found[0].cluster_centers_indices_.tolist()
        add("toy25", *found, "exemplars 2 6 19", exemplars == [2, 6, 19])
        found = solved(triplets(folder, "travel456"), preference=-4500, **cases.PRECOMPUTED)
        add("travel456", *found, "-92,185", found[0].net_similarity_ >= -92_185)
        found = solved(triplets(folder, "faces900").toarray(), **cases.PRECOMPUTED)
        met = found[0].net_similarity_ >= -11_591 and found[2] < 0.002
        add("faces900", *found, "-11,591, gap under 0.2%", met)
    return result


def convergence(folder: Path | None) -> Table:
    columns = "Data", "Clusters", "Iterations", "Damping", "Seconds", "Converged, no warning"
    result = table("Convergence by default", *columns)
    for name, case in (HARD | ({"letter": cases.MAIN["letter"]} if folder else {})).items():
        X, start = case.load(folder), time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = AffinityPropagation(**case.options).fit(X)
        seconds = time.perf_counter() - start
        figures = len(model.cluster_centers_indices_), model.n_iter_, model.damping_
        met = verdict(model.converged_ and not caught)
        result.add_row(name, *map(str, figures), f"{seconds:.1f}", met)
    return result


def seeds(folder: Path | None) -> Table:
    X, classes = load_digits(return_X_y=True)
    title = f"Digits in 10 clusters: the mean adjusted Rand index over {DRAWS} draws of seeds"
    result = table(title, "Seeds a class", "All points", "Unseeded points")
    for count in (0, 3, 5, 10):
        scores, rng = [], np.random.default_rng(count)
        for _ in range(DRAWS if count else 1):
            known = np.full(len(X), -1)
            for digit in range(10):
                known[rng.choice(np.flatnonzero(classes == digit), count, replace=False)] = digit
            labels = AffinityPropagation(n_clusters=10).fit_predict(X, seeds=known)
            scores.append([adjusted_rand_score(classes[at], labels[at]) for at in (..., known < 0)])
        result.add_row(str(count), *(f"{score:.3f}" for score in np.mean(scores, axis=0)))
    return result


def main() -> None:
    run_parts(__doc__, medians, known_problems, convergence, seeds)


if __name__ == "__main__":
    main()
