"""Scale, offset, number types and layouts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from gpuap import AffinityPropagation, preference_path, preference_range
from tests.estimator.samples import PRE, B, blobs, col, expect, expect_best_for_b, rng, sim

EDITS = -np.array(
    [
        [0, 1, 1, 6, 6, 7],
        [1, 0, 2, 6, 7, 7],
        [1, 2, 0, 7, 6, 6],
        [6, 6, 7, 0, 1, 2],
        [6, 7, 6, 1, 0, 1],
        [7, 7, 6, 2, 1, 0],
    ]
)
SPREAD = rng(5).normal(size=(80, 2))


@pytest.mark.parametrize("offset", [0, 1.7e9, 1.7e15, -1.7e12])
@pytest.mark.parametrize("kind", [np.asarray, np.int64, scipy.sparse.csr_array])
def test_timestamps(fit, offset, kind):
    X = offset + col(0, 1, 2, 20, 21, 22, 50, 51, 52)
    expect(fit(kind(X)), [3, 3, 3], [1, 4, 7], -1908)


@pytest.mark.parametrize("scale", [1e-300, 1e-140, 1e-30, 1e30, 1e140, 1e300])
@pytest.mark.parametrize("affinity", ["euclidean", "manhattan", "cosine"])
def test_any_scale_of_features(fit, scale, affinity):
    model, plain = fit(SPREAD * scale, affinity=affinity), fit(SPREAD, affinity=affinity)
    assert (model.labels_ == plain.labels_).all()
    assert (model.predict(SPREAD * scale) == plain.labels_).all()


def test_a_huge_constant_feature_or_outlier_leaves_the_rest_alone(fit):
    expect(fit(np.column_stack([B * 1e-200, np.full(15, 1e200)])), [5, 5, 5], [0, 5, 14])
    expect(fit(np.vstack([B, [1e140, 0]])), [5, 5, 5, 1], [0, 5, 14, 15])


@pytest.mark.parametrize("scale", [1e-140, 1e140])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_results_at_an_extreme_scale_are_in_the_users_units(fit, scale, kind):
    X, unit = kind(B * scale), scale**2
    model, plain = fit(X, preference=-50 * unit), fit(B, preference=-50)
    for name in ("net_similarity_", "preference_", "similarities_", "affinity_matrix_"):
        assert getattr(model, name) / unit == pytest.approx(getattr(plain, name))
    assert model.score(X) / unit == pytest.approx(plain.score(B))
    assert model.transform(X) / scale == pytest.approx(plain.transform(B))
    assert model.optimality_gap(X) == pytest.approx(plain.optimality_gap(B), abs=1e-6)
    assert np.divide(preference_range(X), unit) == pytest.approx(preference_range(B))
    assert preference_path(X, [-50 * unit]).net_similarity[0] == model.net_similarity_
    assert fit(X, stop=1e-3 * unit).n_iter_ == fit(B, stop=1e-3).n_iter_
    expect(fit(X, min_similarity=-30 * unit), [5, 5, 5])


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-250, 0), (1e-20, 0), (1e20, 0), (1e250, 0), (1, 1e9), (1, -1e9)]
)
def test_any_scale_and_offset_of_similarities(fit, scale, offset):
    S = sim(SPREAD)
    model, plain = fit(S * scale + offset, **PRE), fit(S, **PRE)
    assert (model.labels_ == plain.labels_).all()


@pytest.mark.parametrize("scale", [1e-300, 1e290])
def test_similarities_at_the_ends_of_the_floats_are_refused(fit, scale):
    with pytest.raises(ValueError, match="Rescale"):
        fit(sim(SPREAD) * scale, **PRE)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", ">f8", "g", "O"])
def test_any_type_of_features(fit, dtype):
    X = rng(0).integers(250, size=(60, 3))
    model, plain = fit(X.astype(dtype)), fit(X.astype(float))
    assert (model.labels_ == plain.labels_).all()
    assert model.net_similarity_ == plain.net_similarity_


@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", "f4", ">i4", "g", "O"])
def test_any_type_of_similarities(dtype):
    expect(AffinityPropagation(**PRE).fit(EDITS.astype(dtype)), [3, 3], [0, 4], -16)


def test_integer_lists_and_tables(fit):
    for S in (EDITS, EDITS.tolist(), pd.DataFrame(EDITS, dtype="Int64")):
        expect(fit(S, **PRE), [3, 3], [0, 4], -16)
    expect(AffinityPropagation(**PRE).fit(pd.DataFrame(EDITS)), [3, 3], [0, 4], -16)
    expect_best_for_b(fit(B.tolist()))
    expect_best_for_b(fit(pd.DataFrame(B, columns=["x", "y"])))


def test_unsigned_and_boolean_similarities():
    expect(AffinityPropagation(**PRE).fit((EDITS + 200).astype("u1")), [3, 3], [0, 4], 1184)
    expect(AffinityPropagation(**PRE).fit(EDITS > -3), [3, 3])


def memory_mapped(S, folder):
    np.save(folder / "S.npy", S)
    return np.load(folder / "S.npy", mmap_mode="r")


def read_only(S, _):
    S.flags.writeable = False
    return S


LAYOUTS = {
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "Fortran": lambda S, _: np.asfortranarray(S),
    "integer": lambda S, _: S.astype(np.int64),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("copy", [True, False])
def test_a_matrix_is_left_alone(fit, layout, copy, tmp_path):
    S = (100 * sim(B)).round()
    X = LAYOUTS[layout](S.copy(), tmp_path)
    model = fit(X, copy=copy, **PRE)
    expect(model, [5, 5, 5], [0, 5, 14])
    assert (model.affinity_matrix_ == np.where(np.eye(15), model.preference_, S)).all()
    assert (X == S).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_is_not_copied(layout, tmp_path):
    X = LAYOUTS[layout]((100 * sim(blobs(500))).round(), tmp_path)
    tracemalloc.start()
    source = AffinityPropagation(**PRE)._pose(X, None, None).source
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    model = AffinityPropagation(backend="cpu", quantile=0.9, **PRE).fit(X)
    assert np.shares_memory(source.data, X)
    assert np.shares_memory(model._problem.source.data, X)
