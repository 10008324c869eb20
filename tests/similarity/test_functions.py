"""A user's own function as the measure."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity, polynomial_kernel

from gpuap import AffinityPropagation
from gpuap import similarity as sim
from tests.similarity.oracles import Counted, edit_distance, groups

NAMES = ["smith", "smyth", "smithe", "johnson", "jonson", "johnsen", "lee", "lea", "leee"]
NUMBERS = np.random.default_rng(0).random(200).tolist()


def closeness(a, b):
    return -edit_distance(a, b)


def on_blocks(items_a, items_b):
    return [[closeness(a, b) for b in items_b] for a in items_a]


@pytest.mark.parametrize("affinity", [on_blocks, sim.Pairwise(closeness, symmetric=True)])
@pytest.mark.parametrize(
    "form", [list, tuple, np.array, pd.Index, lambda names: pd.Series(names, range(9, 0, -1))]
)
def test_names_cluster_under_an_edit_distance(affinity, form):
    model = pickle.loads(pickle.dumps(AffinityPropagation(affinity=affinity).fit(form(NAMES))))
    assert list(model.cluster_centers_) == ["smith", "johnson", "lee"]
    assert_array_equal(model.labels_, np.repeat([0, 1, 2], 3))
    assert_array_equal(model.predict(["li", "smit"]), [2, 0])


@pytest.mark.parametrize(
    "affinity",
    [
        lambda a, b: on_blocks(a["name"], b["name"]),
        sim.Pairwise(lambda a, b: closeness(a["name"], b["name"])),
    ],
)
def test_a_table_arrives_as_tables_or_as_its_rows(affinity):
    table = pd.DataFrame({"name": NAMES, "age": range(9)}, index=list("ihgfedcba"))
    model = AffinityPropagation(affinity=affinity).fit(table)
    assert list(model.cluster_centers_.index) == ["i", "f", "c"]


@pytest.mark.parametrize("form", [np.asarray, sp.coo_matrix])
def test_a_kernel_of_scikit_learn_serves_as_it_is(form):
    model = AffinityPropagation(affinity=cosine_similarity).fit(form(groups()))
    expected = AffinityPropagation(affinity="cosine").fit(groups())
    assert model.net_similarity_ == pytest.approx(expected.net_similarity_)


def test_the_second_argument_holds_the_candidate_exemplars():
    affinity = sim.Pairwise(lambda point, exemplar: -1.0 if exemplar == "hub" else -50.0)
    model = AffinityPropagation(affinity=affinity, preference=-10).fit(["a", "b", "hub", "c"])
    assert model.cluster_centers_ == ["hub"]


@pytest.mark.parametrize("wrap", [sim.Function, sim.Centered])
@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}])
def test_a_fit_and_its_reports_meet_each_pair_once_and_in_blocks(wrap, options):
    counted = Counted()
    model = AffinityPropagation(affinity=wrap(counted), **options).fit(NUMBERS)
    assert model.affinity_matrix_.shape == (200, 200)
    assert len(counted.seen) == 200**2
    assert set(counted.seen.values()) == {1}
    assert counted.calls < 10


def test_a_symmetric_function_is_spared_most_mirror_images():
    counted = Counted()
    source = sim.Function(counted, symmetric=True).source(NUMBERS)
    assert_array_equal(source.data, -(np.subtract.outer(NUMBERS, NUMBERS) ** 2))
    assert set(counted.seen.values()) == {1}
    assert len(counted.seen) < 0.6 * 200**2


def test_centring_a_function_follows_the_formula():
    X, measure = groups(rows=3), sim.Centered(polynomial_kernel)
    K = polynomial_kernel(X)
    expected = K - (K.diagonal()[:, None] + K.diagonal()) / 2
    assert_allclose(measure.source(X).data, expected, atol=1e-10)
    assert_allclose(measure(X), expected, atol=1e-10)
    assert_allclose(measure(X[:2], X[1:]), expected[:2, 1:], atol=1e-10)


@pytest.mark.parametrize("never", [-np.inf, np.finfo(float).min])
def test_minus_infinity_is_a_missing_link(never):
    affinity = sim.Pairwise(lambda a, b: -1.0 if a[0] == b[0] and a != b else never)
    model = AffinityPropagation(affinity=affinity, preference=-9).fit(NAMES)
    assert_array_equal(model.labels_, np.repeat([0, 1, 2], 3))
    assert model.net_similarity_ == -33
    assert_array_equal(model.predict(["x"]), [-1])


def test_a_function_that_returns_distances_draws_a_warning():
    with pytest.warns(UserWarning, match="distance.*negate"):
        AffinityPropagation(affinity=sim.Pairwise(edit_distance)).fit(NAMES)


@pytest.mark.parametrize(
    ("affinity", "message"),
    [
        (closeness, r"shape \(9, 9\).*shape \(\).*Pairwise"),
        (lambda a, b: a.lower() == b.lower(), "Pairwise"),
        (lambda a, b: np.zeros(len(a)), r"shape \(9,\)"),
        (lambda a, b: [["x"] * len(b)] * len(a), "real numbers"),
        (lambda a, b: sp.eye_array(len(a)), "dense"),
        (sim.Pairwise(lambda a, b: np.nan if b == "lee" else 0), "nan for items 0 and 6"),
        (sim.Pairwise(lambda a, b: None), "nan for items 0 and 0"),
        (sim.Pairwise(lambda a, b: np.inf), "inf for items"),
        (sim.Centered(sim.Pairwise(lambda a, b: -np.inf)), "finite K"),
    ],
)
def test_a_bad_result_is_explained(affinity, message):
    with pytest.raises((ValueError, AttributeError), match=message):
        AffinityPropagation(affinity=affinity).fit(NAMES)


@pytest.mark.parametrize("X", ["smith", set(NAMES), dict.fromkeys(NAMES)])
def test_items_must_come_in_a_sequence(X):
    with pytest.raises(ValueError, match="in a list"):
        AffinityPropagation(affinity=on_blocks).fit(X)
