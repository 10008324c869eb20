"""The scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuap import inputs
from gpuap.arrays import Array, array_module, is_sparse, on_device, to_device, to_host
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import Cluster, Opener
from gpuap.backends.selection import run_on
from gpuap.interchange import adopted
from gpuap.parameters import check_parameters, seed_of
from gpuap.prediction import Predictor
from gpuap.problem import Problem
from gpuap.progress import Progress, showing
from gpuap.report import Reports
from gpuap.similarity import resolve
from gpuap.solve.bound import upper_bound
from gpuap.solve.driver import Driver
from gpuap.solve.exact_count import solve_for_count


class AffinityPropagation(
    Reports, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """Cluster points around exemplars, which are some of the points themselves.

    The fit seeks the largest net similarity: the sum of each point's similarity to its exemplar,
    plus the exemplars' preferences.

    Parameters
    ----------
    damping : "auto" or float in [0, 1), default="auto"
        The share of each message that an iteration keeps. "auto" starts at 0.9, and restarts at
        0.97 and then 0.99 if the run does not converge.
    max_iter : int, default=None
        A limit on the iterations of the whole fit. None gives each attempt 100 / (1 - damping).
    convergence_iter : int, default=100
        For how many iterations the exemplars, or the assignments, must stay the same.
    copy : bool, default=True
        Accepted as in scikit-learn. The input is never changed.
    preference : float or array of shape (n_samples,), default=None
        What a point earns by being an exemplar. Higher values give more clusters. +inf forces an
        exemplar, and -inf forbids one. None takes `quantile`.
    affinity : str, measure or callable, default="euclidean"
        "euclidean" (minus the squared distance), "manhattan", "cosine", "correlation",
        "haversine", a measure from `gpuap.similarity`, a function `f(items_a, items_b)` that
        returns a block of similarities, or "precomputed". In a precomputed matrix, entry (i, k)
        says how well k suits i as its exemplar, and the diagonal is ignored. Minus infinity, or an
        absent entry of a sparse matrix, is a missing link.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int or RandomState, default=None
        Seeds the tiny jitter that breaks ties. None is a fixed seed.
    quantile : float in [0, 1], default=0.5
        The default preference is this quantile of the similarities off the diagonal. It is exact
        up to 100,000 points, and taken from a seeded sample of pairs above.
    n_clusters : int, default=None
        Give exactly this many clusters, by shifting all preferences by one amount.
    min_similarity : float, default=None
        Forbid weaker pairs. Unless `preference` or `quantile` is changed, the fit then aims for
        as few clusters as that allows.
    polish : bool, default=True
        After message passing, add, drop and swap exemplars until no such move raises the net
        similarity. False gives the textbook's result.
    stop : "exemplars", "assignments" or float, default="exemplars"
        What must stay the same. A number is a tolerance on the change in each point's own
        responsibility and availability.
    backend : "auto", "numpy", "cpu", "cuda", "cuda:N" or gpuap.Dask, default="auto"
        "auto" takes "numpy" for small inputs, else "cuda" where a GPU works, else "cpu".
    n_jobs : int, default=None
        The number of threads of the "cpu" backend. None uses all cores.

    Attributes
    ----------
    cluster_centers_indices_ : array of shape (n_clusters,)
        The exemplars' rows, rising.
    cluster_centers_ : array of shape (n_clusters, n_features)
        The exemplars. Absent if the similarities were precomputed.
    labels_ : array of shape (n_samples,)
        Each point's cluster, from 0. Never -1.
    similarities_ : array of shape (n_samples,)
        Each point's similarity to its exemplar.
    net_similarity_, sum_similarities_, sum_preferences_ : float
        The first is the sum of the others. Infinite preferences are left out.
    preference_ : float or array of shape (n_samples,)
    damping_ : float
    converged_ : bool
    n_iter_ : int
        The iterations of all attempts.
    exemplar_counts_ : array
        The number of exemplars in each iteration of the attempt that gave the result.
    backend_ : str
    affinity_matrix_ : array of shape (n_samples, n_samples)
        The similarities, with the preferences on the diagonal. Computed when first read.
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features_in_,)

    Examples
    --------
    >>> from gpuap import AffinityPropagation
    >>> AffinityPropagation().fit_predict([[0], [1], [2], [10], [11], [12]])
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        *,
        damping: float | str = "auto",
        max_iter: int | None = None,
        convergence_iter: int = 100,
        copy: bool = True,
        preference: Any = None,
        affinity: Any = "euclidean",
        verbose: bool = False,
        random_state: Any = None,
        quantile: float = 0.5,
        n_clusters: int | None = None,
        min_similarity: float | None = None,
        polish: bool = True,
        stop: str | float = "exemplars",
        backend: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.damping = damping
        self.max_iter = max_iter
        self.convergence_iter = convergence_iter
        self.copy = copy
        self.preference = preference
        self.affinity = affinity
        self.verbose = verbose
        self.random_state = random_state
        self.quantile = quantile
        self.n_clusters = n_clusters
        self.min_similarity = min_similarity
        self.polish = polish
        self.stop = stop
        self.backend = backend
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, seeds: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored.

        A row of weight w counts as w copies. `seeds` holds known labels, with -1 for unknown:
        rows with one label share a cluster, and rows with different ones never do.
        """
        with showing(self.verbose) as progress:
            progress.phase("Measuring similarities")
            self._solve(self._pose(X, sample_weight, seeds), progress)
        if self.preference is not None and self.n_clusters is None:
            inputs.warn_of_high_preference(self._preferences, self._problem.source)
        if not self.converged_:
            inputs.warn(self._advice(), ConvergenceWarning)
        return self

    def predict(self, X: Any) -> Array:
        """The cluster of each row's most similar exemplar; -1 only if it has a link to none.

        With precomputed similarities, X holds those of the new points to all the fitted ones.
        """
        return self._like(X, self._predictor(X).nearest().first)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each exemplar.

        That is the Euclidean distance, 1 - s for "cosine" and "correlation", and otherwise -s.
        """
        S = self._predictor(X).similarities()
        if self._is("euclidean"):
            return self._like(X, array_module(S).sqrt(0.0 - S) * 2.0**-self._exponent)
        return self._like(X, (self._is("cosine") or self._is("correlation")) - S)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The sum of the rows' similarities to their best exemplars. Higher is better."""
        best = self._predictor(X).nearest().best
        weights = inputs.check_weights(sample_weight, len(best))
        return float(weights[weights > 0] @ best[weights > 0])

    def optimality_gap(self, X: Any, steps: int = 300) -> float:
        """A proven limit on how far the net similarity is under the best possible, as a fraction.

        X is the data of the fit, whose weights and seeds apply. More steps tighten the limit.
        """
        check_is_fitted(self)
        source = self._source(self._checked(X, reset=False))
        if source.n != len(self.labels_):
            raise ValueError(
                f"optimality_gap needs the {len(self.labels_)} points of the fit, but X has "
                f"{source.n}."
            )
        problem = replace(self._problem, source=source, preference=self._preferences)
        exemplars = to_host(self.cluster_centers_indices_)

        def slack(open_backend: Opener) -> float:
            reduction = problem.reduced(open_backend)
            start = reduction.assignment(exemplars)
            return upper_bound(reduction.plain, start, steps, self.n_clusters) - start.best.sum()

        room, net = run_on(self.backend, self.n_jobs, slack), self.net_similarity_
        return float(room / max(abs(net + room), abs(net))) if room > 0 else 0.0

    def __getattr__(self, name: str) -> Any:
        # Not a property, since `dir()` and notebooks read every property of an estimator.
        if name != "affinity_matrix_" or "labels_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        points = np.arange(len(self.labels_))
        require_memory(16 * len(points) ** 2, "Read similarities_ in place of affinity_matrix_.")
        S = self._problem.source.block(points, points)
        array_module(S).fill_diagonal(S, array_module(S).asarray(self._preferences))
        self.affinity_matrix_ = self._like(self.labels_, S)
        return self.affinity_matrix_

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is("precomputed")
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_indices_)

    def _is(self, affinity: str) -> bool:
        return isinstance(self.affinity, str) and self.affinity == affinity

    def _checked(self, X: Any, reset: bool) -> Any:
        """X as numbers, or as the measure's objects."""
        X = adopted(X)
        if self._is("precomputed"):
            pieces = self.backend.precomputed(X) if isinstance(self.backend, Cluster) else None
            data = X if pieces else inputs.check_similarities(X)
            if not reset and data.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {data.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: {self.n_features_in_} columns, "
                    "with the similarities to each fitted point."
                )
        else:
            data = inputs.check_features(X, resolve(self.affinity))
            if resolve(self.affinity).takes_objects:
                return data
        validate_data(self, X, reset=reset, skip_check_array=True)
        return data

    def _scaled(self, data: Any) -> Any:
        return data * np.float64(2.0**self._exponent) if self._exponent else data

    def _source(self, data: Any) -> Any:
        if self._is("precomputed"):
            pieces = self.backend.precomputed(data) if isinstance(self.backend, Cluster) else None
            source = pieces or inputs.precomputed_source(data)
        else:
            source = resolve(self.affinity).source(self._scaled(data))
        return source if self.min_similarity is None else source.above(self._least)

    @property
    def _least(self) -> float:
        least = -np.inf if self.min_similarity is None else self.min_similarity
        return float(np.ldexp(least, 2 * self._exponent))

    def _pose(self, X: Any, sample_weight: Any, seeds: Any) -> Problem:
        """Check everything, forget any earlier fit, and state the problem."""
        check_parameters(self.get_params(deep=False))
        for name in ("labels_", "cluster_centers_", "affinity_matrix_"):
            vars(self).pop(name, None)
        self._data = data = self._checked(X, reset=True)
        self._names = X.index if hasattr(X, "iloc") else None
        self._on_device, self._exponent = on_device(X), 0
        if self._is("euclidean") and not is_sparse(data):
            inputs.warn_of_matrix_as_features(data)
            self._exponent = inputs.safe_exponent(data)
        source = self._source(data)
        n, preference = source.n, self.preference
        if self.n_clusters is not None and self.n_clusters > n:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {n} points (n_samples={n})."
            )
        if preference is not None:
            preference = inputs.check_per_point(preference, n, "preference")
            preference = np.ldexp(preference, 2 * self._exponent)
        sparing = self.min_similarity is not None and self.quantile == 0.5
        return Problem(
            source,
            inputs.check_weights(sample_weight, n),
            inputs.check_seeds(seeds, n),
            preference,
            None if sparing else self.quantile,
            self.n_clusters,
        )

    def _solve(self, problem: Problem, progress: Progress) -> None:
        seed = seed_of(self.random_state)

        def solve(open_backend: Opener) -> None:
            driver = Driver(
                self.damping,
                self.max_iter,
                self.convergence_iter,
                self.stop,
                self.polish,
                seed,
                progress,
            )
            reduction = problem.reduced(open_backend)
            if self.n_clusters is None:
                run, shift = driver.solve(reduction.plain), 0.0
            else:
                run, shift = solve_for_count(reduction.plain, self.n_clusters, driver, open_backend)
            self._problem, self._preferences = problem, reduction.preference + shift
            self._history, self._history_rows = run.history, reduction.kept
            self.exemplar_counts_ = np.array([np.bitwise_count(h).sum() for h in run.history], int)
            self.n_iter_, self.converged_ = driver.iterations, run.converged
            self.damping_, self.backend_ = run.damping, reduction.plain.backend.name
            self._keep(*reduction.expand(run.assignment))

        run_on(self.backend, self.n_jobs, solve)

    def _keep(self, exemplars: np.ndarray, labels: np.ndarray, similarities: np.ndarray) -> None:
        weights, preferences = self._problem.weights.copy(), self._preferences
        counted = exemplars[weights[exemplars] > 0]
        weights[counted] -= 1  # one copy is the exemplar itself
        self.sum_similarities_ = float(weights @ similarities)
        self.sum_preferences_ = float(preferences[counted].sum(where=preferences[counted] < np.inf))
        self.net_similarity_ = self.sum_similarities_ + self.sum_preferences_

        place = to_device if self._on_device else np.asarray
        self.preference_ = place(preferences) if np.ndim(self.preference) else float(preferences[0])
        self.cluster_centers_indices_, self.similarities_ = place(exemplars), place(similarities)
        if not self._is("precomputed"):
            centers = inputs.take_rows(self._data, exemplars)
            self.cluster_centers_ = to_device(centers) if self._on_device else to_host(centers)
        self.labels_ = place(labels)

    def _predictor(self, X: Any) -> Predictor:
        check_is_fitted(self)
        data, exemplars = self._checked(X, reset=False), to_host(self.cluster_centers_indices_)
        if self._is("precomputed"):
            return Predictor.from_matrix(data, exemplars, self._problem.source.least)
        centers = self._scaled(self.cluster_centers_)
        return Predictor.from_items(
            self._scaled(data), centers, resolve(self.affinity), self._least
        )

    @staticmethod
    def _like(X: Any, result: Array) -> Array:
        return to_device(result) if on_device(X) else to_host(result)

    def _advice(self) -> str:
        changes = ["raise max_iter"] if self.max_iter is not None else []
        if not isinstance(self.damping, str):
            changes.append("use damping='auto' or a higher damping")
        if not self.polish:
            changes.append("leave polish=True")
        return (
            f"Message passing did not converge in {self.n_iter_} iterations. The labels are valid, "
            f"but better ones may exist. To converge, {' or '.join(changes) or 'raise preference'}."
        )
