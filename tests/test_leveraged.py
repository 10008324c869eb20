"""Leveraged affinity propagation."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from gpuap import AffinityPropagation, leveraged
from gpuap import similarity as sim
from tests.similarity.oracles import Counted, R, groups

IRIS = load_iris().data
S = -cdist(IRIS, IRIS, "sqeuclidean")
SAMPLE = R["inputs"]["sel30"]["rows"]
NUMBERS = np.random.default_rng(0).random(120).tolist()


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (IRIS, {"columns": SAMPLE}),
        (sp.csr_array(IRIS), {"columns": np.arange(150) % 5 == 0}),
        (S, {"columns": SAMPLE, "affinity": "precomputed"}),
        (sp.csr_array(S), {"columns": SAMPLE, "affinity": "precomputed"}),
        (S[:, SAMPLE[::-1]], {"columns": SAMPLE[::-1], "affinity": "precomputed"}),
    ],
    ids=["features", "mask", "matrix", "links", "columns alone"],
)
def test_given_columns_give_what_apcluster_gives(X, options):
    entry, model = R["apclusterL"]["iris_sel30"], leveraged(X, polish=False, **options)
    assert model.n_iter_ == entry["iterations"]
    assert_array_equal(model.cluster_centers_indices_, entry["exemplars"])
    assert_array_equal(model.labels_, entry["labels"])
    assert_array_equal(model.predict(S if "affinity" in options else X), entry["labels"])
    for name in "preference", "net_similarity", "sum_similarities", "sum_preferences":
        assert getattr(model, f"{name}_") == pytest.approx(entry[name], rel=1e-9)
    assert_array_equal(model.net_similarities_, [model.net_similarity_])


def test_the_result_is_the_best_choice_among_the_columns():
    columns, p = [3, 20, 55, 70, 99, 110, 140], -20
    choices = [list(E) for k in range(1, 8) for E in combinations(columns, k)]
    best = max(S[:, E].max(axis=1).sum() + p * len(E) for E in choices)
    assert leveraged(IRIS, columns=columns, preference=p).net_similarity_ == pytest.approx(best)


@pytest.mark.parametrize("wrap", [sim.Function, sim.Centered])
@pytest.mark.parametrize(("fraction", "sweeps"), [(0.1, 1), (0.1, 3), (0.5, 5)])
def test_only_sampled_columns_are_evaluated_and_each_once(fraction, sweeps, wrap):
    counted = Counted()
    model = leveraged(NUMBERS, fraction, sweeps, affinity=wrap(counted))
    assert set(counted.seen.values()) == {1}
    assert len({k for i, k in counted.seen if i != k}) <= 120 * fraction * sweeps
    assert len(model.columns_) == 120 * fraction
    assert set(model.cluster_centers_indices_) <= set(model.columns_)


def test_sweeps_share_a_preference_and_approach_the_full_fit():
    first, model = leveraged(IRIS, 0.1, 1), leveraged(IRIS, 0.1, 12)
    assert model.preference_ == first.preference_
    assert len(model.net_similarities_) == 12
    assert model.net_similarities_[0] == pytest.approx(first.net_similarity_)
    assert model.net_similarities_.max() == model.net_similarity_ > first.net_similarity_
    E = model.cluster_centers_indices_
    net = S[:, E].max(axis=1).sum() + model.preference_ * len(E)
    assert model.net_similarity_ == pytest.approx(net)
    full = AffinityPropagation(preference=model.preference_).fit(IRIS)
    assert net == pytest.approx(full.net_similarity_, rel=0.03)


@pytest.mark.parametrize("affinity", ["euclidean", "cosine", sim.LinearKernel()])
def test_the_whole_fraction_is_the_ordinary_fit(affinity):
    X, weights = groups(), np.resize([1, 0, 3], 36)
    model = leveraged(X, 1, affinity=affinity, sample_weight=weights)
    full = AffinityPropagation(affinity=affinity).fit(X, sample_weight=weights)
    assert_array_equal(model.labels_, full.labels_)
    assert_allclose(model.similarities_, full.similarities_)
    assert_allclose(model.net_similarities_, [full.net_similarity_])


def test_samples_repeat_unless_the_seed_changes():
    first, again, other = (leveraged(IRIS, 0.1, 2, random_state=s) for s in (None, None, 1))
    assert_array_equal(first.columns_, again.columns_)
    assert set(first.columns_) != set(other.columns_)


def test_a_count_of_clusters_is_met_and_the_closest_sweep_wins():
    models = [leveraged(IRIS, 0.05, sweeps, n_clusters=4) for sweeps in (1, 4)]
    assert [len(model.cluster_centers_indices_) for model in models] == [4, 4]
    gain = models[1].sum_similarities_ - models[0].sum_similarities_
    assert gain > 0
    assert models[1].net_similarity_ - models[1].net_similarities_[0] == pytest.approx(gain)
    assert models[1].sum_preferences_ == pytest.approx(4 * models[1].preference_)


def test_forced_forbidden_and_seeded_points_are_honoured():
    preference, seeds = np.full(150, -10.0), np.full(150, -1)
    preference[60], preference[:45], seeds[[100, 51]], seeds[149] = np.inf, -np.inf, 0, 1
    model = leveraged(IRIS, 0.2, 2, preference=preference, seeds=seeds)
    assert 60 in model.cluster_centers_indices_
    assert model.columns_.min() >= 45
    assert model.labels_[100] == model.labels_[51] != model.labels_[149]
    assert_array_equal(model.preference_, preference)


def test_a_point_with_no_link_to_the_sample_leads_itself():
    model = leveraged([[0], [1], [2], [50]], columns=[1, 2], min_similarity=-4, preference=-9)
    assert_array_equal(model.cluster_centers_indices_, [1, 3])
    assert model.net_similarity_ == -20


def test_the_result_reads_like_any_fitted_model():
    table = pd.DataFrame(IRIS, [f"flower {i}" for i in range(150)], list("abcd"))
    model = pickle.loads(pickle.dumps(leveraged(table, 0.2, 2)))
    assert type(model) is AffinityPropagation
    assert_array_equal(model.cluster_centers_, IRIS[model.cluster_centers_indices_])
    assert list(model.points().index) == list(table.index)
    assert model.summary().as_dict()["net_similarity"] == model.net_similarity_
    assert model.score(table) == pytest.approx(model.sum_similarities_)


def test_device_input_gives_device_results(cupy):
    model = leveraged(cupy.asarray(groups()), 0.3, 2, affinity="cosine", backend="numpy")
    assert_array_equal(model.labels_.get(), leveraged(groups(), 0.3, 2, affinity="cosine").labels_)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_few_points_get_labels(n):
    model = leveraged(IRIS[:n], preference=-5)
    assert_array_equal(model.labels_, np.zeros(n))


def test_a_run_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        leveraged(IRIS, max_iter=3)


@pytest.mark.parametrize(
    "mistake",
    [
        *({"fraction": value} for value in (0, 10, np.nan, "all")),
        *({"sweeps": value} for value in (0, 1.5)),
        *({"columns": value} for value in ([], [150], [-1], [1, 1], [0.5], [True], 3)),
        {"damping": 1},
        {"preference": -np.inf},
    ],
    ids=str,
)
def test_mistakes_are_named(mistake):
    with pytest.raises(ValueError, match=next(iter(mistake))):
        leveraged(IRIS, **mistake)


def test_a_sample_that_cannot_fit_is_refused_before_any_evaluation():
    counted = Counted()
    with pytest.raises(MemoryError, match="fewer columns"):
        leveraged(range(10**6), affinity=counted)
    assert not counted.calls
