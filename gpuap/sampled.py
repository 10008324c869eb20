"""Leveraged affinity propagation: only a sample of the points may be exemplars."""

from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

from gpuap import inputs
from gpuap.arrays import array_module, is_sparse, spans, to_host
from gpuap.backends.memory import require_memory
from gpuap.backends.selection import run_on
from gpuap.estimator import AffinityPropagation
from gpuap.interchange import card_of
from gpuap.parameters import seed_of
from gpuap.problem import Problem
from gpuap.progress import Progress, showing
from gpuap.similarity import resolve
from gpuap.similarity.measure import Blocks
from gpuap.sources import Links

BYTES_A_LINK = 64  # in this sweep's graph and messages, and in the best sweep's graph


def leveraged(
    X: Any,
    fraction: float = 0.1,
    sweeps: int = 5,
    *,
    columns: Any = None,
    sample_weight: Any = None,
    seeds: Any = None,
    **options: Any,
) -> AffinityPropagation:
    """Cluster by the similarities of all points to a sample of them, for costly measures.

    Each sweep's sample is the best exemplars so far and some other points, new ones first. No pair
    is evaluated twice, and the first sample sets the default preference of all sweeps.

    Parameters
    ----------
    X : features, objects or a matrix, as in `AffinityPropagation.fit`
    fraction : float in (0, 1], default=0.1
        The share of the points in a sample, which holds at least two.
    sweeps : int, default=5
    columns : array of row numbers, or a mask, default=None
        Make one sweep with this sample. A precomputed X may then hold these columns alone.
    sample_weight, seeds : arrays of shape (n_samples,), default=None
        As in `AffinityPropagation.fit`. Seeded points, and forced exemplars, are in every sample.
    **options
        Those of `AffinityPropagation`. `random_state` seeds the samples too.

    Returns
    -------
    The fitted `AffinityPropagation` of the best sweep. Its `columns_` is that sweep's sample, and
    its `net_similarities_` holds each sweep's net similarity.
    """
    if not (isinstance(fraction, Real) and 0 < float(fraction) <= 1):
        raise ValueError(f"fraction must be a number over 0 and up to 1, not {fraction!r}.")
    if not (isinstance(sweeps, Integral) and sweeps >= 1):
        raise ValueError(f"sweeps must be a whole number of at least 1, not {sweeps!r}.")
    posed = _Unmeasured(**options)
    with card_of(X, posed.backend):
        best = _best_sweep(posed, posed._pose(X, sample_weight, seeds), fraction, sweeps, columns)
    if posed.preference is not None and posed.n_clusters is None:
        inputs.warn_of_high_preference(best._preferences, best._problem.source)
    if not best.converged_:
        inputs.warn(best._advice(), ConvergenceWarning)
    return best


def _best_sweep(
    posed: AffinityPropagation, problem: Problem, fraction: float, sweeps: int, columns: Any
) -> AffinityPropagation:
    n = problem.source.n
    given = None if columns is None else _checked_columns(columns, n)
    cache = _Columns(_blocks(posed, given), n, posed._least)
    sampler = _Sampler(problem, fraction, given, seed_of(posed.random_state))
    if sampler.size >= len(sampler.candidates):
        sweeps = 1  # every sample would be the same
    merits, kept = np.full(sweeps, -np.inf), np.empty(0, int)
    with showing(posed.verbose) as progress:
        for sweep in range(sweeps):
            sample = sampler.draw(kept)
            progress.phase(f"Sweep {sweep + 1} of {sweeps}: measuring {len(sample):,} columns")
            problem = _with_preference(replace(problem, source=cache.links(sample)), posed)
            model, merits[sweep] = _solved(posed, problem, sample, progress)
            if merits.argmax() == sweep:
                best, kept = model, np.intersect1d(sample, to_host(model.cluster_centers_indices_))
    best.__dict__["net_similarities_"] = best.net_similarity_ + (merits - merits.max())
    return best


def _with_preference(problem: Problem, posed: AffinityPropagation) -> Problem:
    if problem.preference is not None:
        return problem
    preference = run_on(
        posed.backend, posed.n_jobs, lambda opener: problem.reduced(opener).preference
    )
    return replace(problem, preference=preference)


def _solved(
    posed: AffinityPropagation, problem: Problem, sample: np.ndarray, progress: Progress
) -> tuple[AffinityPropagation, float]:
    """A sweep's model, and its net similarity less the shift that `n_clusters` made."""
    model, preference = AffinityPropagation(), problem.preference
    assert preference is not None
    model.__dict__.update(vars(posed), columns_=sample)
    allowed = np.diff(problem.source.data.indptr) == 0  # a point with no link must lead itself
    allowed[sample] = True
    model._solve(replace(problem, preference=np.where(allowed, preference, -np.inf)), progress)
    exemplars = to_host(model.cluster_centers_indices_)
    paid = exemplars[np.isfinite(preference[exemplars])]
    shifts = model._preferences[paid] - preference[paid]
    shown = preference + (shifts[0] if len(shifts) else 0)
    model.preference_ = (
        model._like(model.labels_, shown) if np.ndim(model.preference) else float(shown[0])
    )
    return model, model.net_similarity_ - shifts.sum()


class _Unmeasured(AffinityPropagation):
    """Checks the input and poses the problem, but evaluates no similarity."""

    def _source(self, data: Any) -> Links:
        return Links(scipy.sparse.csr_array((inputs.count_rows(data),) * 2))


@dataclass(frozen=True, eq=False)
class _SampledLinks(Links):
    """Links that know the measure's own s(i,i), for the sampled points."""

    diagonal: np.ndarray

    def take(self, index: np.ndarray) -> Self:
        return replace(super().take(index), diagonal=self.diagonal[index])

    def own(self) -> np.ndarray:
        return self.diagonal


@dataclass
class _Columns:
    """Columns of similarities, each evaluated once."""

    block: Blocks
    n: int
    least: float
    known: dict[int, np.ndarray] = field(default_factory=dict)

    def links(self, sample: np.ndarray) -> Links:
        n, new = self.n, np.array([k for k in sample if k not in self.known], int)
        require_memory(n * (8 * len(new) + BYTES_A_LINK * len(sample)), "Sample fewer columns.")
        for span in spans(len(new), n):
            S = to_host(self.block(np.arange(n), new[span]))
            self.known.update(zip(new[span], S.T, strict=True))
        S = np.array([self.known[k] for k in sample], float).T
        places = sample, np.arange(len(sample))
        own, S[places] = S[places], -np.inf
        inputs.require_similarities(S)
        diagonal = S.max(axis=1, initial=0)  # as for any links, where the measure has not said
        diagonal[sample] = np.where(np.isfinite(own), own, diagonal[sample])
        linked = S >= max(self.least, inputs.ABYSS)
        index = scipy.sparse.get_index_dtype(maxval=max(n, S.size))
        starts = np.append(0, linked.sum(axis=1).cumsum()).astype(index)
        indices = np.broadcast_to(sample.astype(index), S.shape)[linked]
        graph = scipy.sparse.csr_array((S[linked], indices, starts), (n, n))
        return _SampledLinks(graph, diagonal, least=self.least)


class _Sampler:
    """Draws samples of the points that may be exemplars."""

    def __init__(self, problem: Problem, fraction: float, given: Any, seed: int) -> None:
        n = problem.source.n
        preference = np.zeros(n) if problem.preference is None else problem.preference
        self.always = np.flatnonzero((preference == np.inf) | (problem.seeds >= 0))
        self.candidates = np.flatnonzero((preference > -np.inf) & (problem.weights > 0))
        self.size = max(2, problem.n_clusters or 0, int(np.ceil(round(fraction * n, 6))))
        if given is not None:
            self.candidates, self.size = given, n
        elif not len(self.candidates):
            raise ValueError("preference is -inf for every point, so none can be an exemplar.")
        self.draws, self.rng = np.zeros(n), np.random.default_rng(seed)

    def draw(self, exemplars: np.ndarray) -> np.ndarray:
        kept = np.union1d(self.always, exemplars)
        others = self.rng.permutation(np.setdiff1d(self.candidates, kept))
        others = others[np.argsort(self.draws[others], kind="stable")]
        room = max(0, self.size - (len(kept) - len(self.always)))
        sample = np.union1d(kept, others[:room])
        self.draws[sample] += 1
        return sample


def _checked_columns(columns: Any, n: int) -> np.ndarray:
    index = np.asarray(to_host(columns))
    if index.dtype == bool and index.shape == (n,):
        index = np.flatnonzero(index)
    usable = index.ndim == 1 and index.size and index.dtype.kind in "iu"
    if not (usable and index.min() >= 0 and index.max() < n and len(set(index)) == len(index)):
        raise ValueError(
            f"columns must hold different row numbers from 0 to {n - 1}, or a mask of the {n} rows."
        )
    return index.astype(int)


def _blocks(posed: AffinityPropagation, given: np.ndarray | None) -> Blocks:
    """The similarities of the posed data, evaluated when asked for."""
    data = posed._scale.features(posed._data)
    if not posed._is("precomputed"):
        return resolve(posed.affinity).blocks(data, data)
    n, width = data.shape
    place = np.arange(n)
    if given is not None and len(given) == width != n and not is_sparse(data):
        place[given] = np.arange(width)
        posed.n_features_in_ = n  # `predict` takes the similarities to all the fitted points
        posed.__dict__.pop("feature_names_in_", None)
    elif is_sparse(data) or width != n:
        return inputs.precomputed_source(data).block

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        S = to_host(data[:, array_module(data).asarray(place[columns])])[rows]
        return np.where(rows[:, None] == columns, -np.inf, S.astype(float))

    return block
