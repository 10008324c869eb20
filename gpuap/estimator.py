"""The scikit-learn estimator."""

from dataclasses import replace
from functools import partial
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
from gpuap.arrays import Array, array_module, on_device, to_device, to_host
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import Cluster, Opener
from gpuap.backends.selection import run_on
from gpuap.interchange import adopted, card_of
from gpuap.parameters import check_count, check_parameters, seed_of
from gpuap.prediction import Predictor
from gpuap.problem import Labelling, Problem
from gpuap.progress import Progress, showing
from gpuap.report import Reports
from gpuap.scale import Scale
from gpuap.similarity import resolve
from gpuap.solution import best_possible, solve
from gpuap.solve.driver import Driver
from gpuap.sources import Source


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
        Keep a copy of dense features in memory, for tables and pictures, so that X may change
        after the fit. The input is never changed, and a precomputed matrix is never copied.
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
        with card_of(X, self.backend), showing(self.verbose) as progress:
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
        with card_of(X):
            return self._like(X, self._predictor(X).nearest().first)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each exemplar.

        That is the Euclidean distance, 1 - s for "cosine" and "correlation", and otherwise -s.
        """
        with card_of(X):
            S = self._predictor(X).similarities()
            distances = (self._is("cosine") or self._is("correlation")) - S
            if self._is("euclidean"):
                distances = array_module(S).sqrt(distances)
            return self._like(X, self._scale.outer_distance(distances))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The sum of the rows' similarities to their best exemplars. Higher is better."""
        with card_of(X):
            best = self._predictor(X).nearest().best
        weights = inputs.check_weights(sample_weight, len(best))
        return float(self._scale.outer(weights[weights > 0] @ best[weights > 0]))

    def optimality_gap(self, X: Any, steps: int = 300) -> float:
        """A proven limit on how far the net similarity is under the best possible, as a fraction.

        X is the data of the fit, whose weights and `n_clusters` apply. More steps tighten the
        limit. With seeds it is looser, since it holds for results that ignore them too.
        """
        check_is_fitted(self)
        check_count(steps, "steps")
        with card_of(X, self.backend):
            source = self._source(self._checked(X, reset=False))
            if not self._labelling.matches(source):
                raise ValueError(
                    f"optimality_gap needs the {len(self.labels_)} points of the fit, in the same "
                    f"order, but X holds {source.n} others."
                )
            problem = replace(self._problem, source=source, preference=self._preferences)
            job = partial(best_possible, problem, self._labelling.exemplars, steps)
            bound = run_on(self.backend, self.n_jobs, job)
        net = sum(self._labelling.sums(problem.weights, self._preferences))
        return float((bound - net) / max(abs(bound), abs(net))) if bound > net else 0.0

    def __getattr__(self, name: str) -> Any:
        # Not a property, since `dir()` and notebooks read every property of an estimator.
        if name != "affinity_matrix_" or "labels_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        points = np.arange(len(self.labels_))
        require_memory(16 * len(points) ** 2, "Read similarities_ in place of affinity_matrix_.")
        if not self._labelling.matches(self._problem.source):
            raise ValueError(
                "X was changed after the fit, so its similarities are lost. Fit again."
            )
        S = self._problem.source.block(points, points)
        array_module(S).fill_diagonal(S, array_module(S).asarray(self._preferences))
        self.affinity_matrix_ = self._like(self.labels_, self._scale.outer(S))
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
            data = X if self._pieces(X) else inputs.check_similarities(X)
            if reset:
                inputs.require_one_order(X)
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

    def _pieces(self, S: Any) -> Source | None:
        """The source for a matrix that lies on a cluster's workers, or None for any other."""
        return self.backend.precomputed(S) if isinstance(self.backend, Cluster) else None

    def _source(self, data: Any) -> Any:
        if self._is("precomputed"):
            source = self._pieces(data) or inputs.precomputed_source(data)
        else:
            source = resolve(self.affinity).source(self._scale.features(data))
        if self.min_similarity is None:
            return source
        inputs.warn_of_high_minimum(self._least, source, self._is("precomputed"))
        return source.above(self._least)

    @property
    def _least(self) -> float:
        return float(
            self._scale.inner(-np.inf if self.min_similarity is None else self.min_similarity)
        )

    def _pose(self, X: Any, sample_weight: Any, seeds: Any) -> Problem:
        """Check everything, forget any earlier fit, and state the problem."""
        check_parameters(self.get_params(deep=False))
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        data = self._checked(X, reset=True)
        in_memory = isinstance(data, np.ndarray) and not isinstance(X, np.memmap)
        if self.copy and in_memory and not self._is("precomputed"):
            data = data.copy()
        self._data = data
        self._names = X.index if hasattr(X, "iloc") else None
        self._on_device, self._scale = on_device(X), Scale()
        if isinstance(self.affinity, str) and not self._is("precomputed"):
            inputs.warn_of_matrix_as_features(data)
        if self._is("euclidean") or self._is("manhattan"):
            self._scale = Scale.suiting(data, degree=2 if self._is("euclidean") else 1)
        source = self._source(data)
        n, preference = source.n, self.preference
        if self.n_clusters is not None and self.n_clusters > n:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {n} points (n_samples={n})."
            )
        if preference is not None:
            preference = self._scale.inner(inputs.check_per_point(preference, n, "preference"))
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
        stop = self.stop if isinstance(self.stop, str) else float(self._scale.inner(self.stop))
        limits = self.damping, self.max_iter, self.convergence_iter, stop
        seed = seed_of(self.random_state)

        def job(open_backend: Opener) -> None:
            driver = Driver(*limits, self.polish, seed, progress)
            solution = solve(problem, driver, open_backend)
            run, self.backend_ = solution.run, solution.backend
            self._problem, self._preferences = problem, solution.preference
            self._history, self._history_rows = run.history, solution.rows
            self.exemplar_counts_ = np.array([np.bitwise_count(h).sum() for h in run.history], int)
            self.n_iter_, self.damping_ = driver.iterations, run.damping
            self.converged_ = run.converged
            self._keep(*solution.labelling)

        run_on(self.backend, self.n_jobs, job)

    def _keep(self, exemplars: np.ndarray, labels: np.ndarray, similarities: np.ndarray) -> None:
        self._labelling = Labelling(exemplars, labels, similarities)
        sums = self._scale.outer(
            np.array(self._labelling.sums(self._problem.weights, self._preferences))
        )
        self.sum_similarities_, self.sum_preferences_ = sums.tolist()
        self.net_similarity_ = self.sum_similarities_ + self.sum_preferences_

        place = to_device if self._on_device else np.asarray
        preferences = self._scale.outer(self._preferences)
        self.preference_ = place(preferences) if np.ndim(self.preference) else float(preferences[0])
        self.cluster_centers_indices_ = place(exemplars)
        self.similarities_ = place(self._scale.outer(similarities))
        if not self._is("precomputed"):
            centers = inputs.take_rows(self._data, exemplars)
            self.cluster_centers_ = to_device(centers) if self._on_device else to_host(centers)
        self.labels_ = place(labels)

    def _predictor(self, X: Any) -> Predictor:
        check_is_fitted(self)
        data, exemplars = self._checked(X, reset=False), to_host(self.cluster_centers_indices_)
        if self._is("precomputed"):
            S = self._pieces(data) or data
            return Predictor.from_matrix(S, exemplars, max(self._least, inputs.ABYSS))
        centers = self._scale.features(self.cluster_centers_)
        return Predictor.from_items(
            self._scale.features(data), centers, resolve(self.affinity), self._least
        )

    @staticmethod
    def _like(X: Any, result: Array) -> Array:
        return to_device(result) if on_device(X) else to_host(result)

    def _advice(self) -> str:
        changes = ["raise max_iter"] if self.max_iter is not None else []
        if not isinstance(self.damping, str):
            changes.append("use damping='auto' or a higher damping")
        if self.stop != "exemplars":
            changes.append("loosen stop")
        if not self.polish:
            changes.append("leave polish=True")
        return (
            f"Message passing did not converge in {self.n_iter_} iterations. The labels are valid, "
            f"but better ones may exist. To converge, {' or '.join(changes) or 'raise preference'}."
        )
