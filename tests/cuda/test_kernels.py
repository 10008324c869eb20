"""What the small inputs of tests/backends do not reach: many groups, rounds, stalls and types."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gpuap.backends.cuda import CudaKernels
from gpuap.backends.cuda.opening import on_card
from gpuap.backends.dense import DenseBackend
from gpuap.backends.listed import messages
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.survey import NearPolicy
from gpuap.backends.protocol import Swaps
from gpuap.solve.quantile import quantile
from gpuap.sources import Matrix, Points, SparsePoints
from tests.backends.engines import POLICIES, blobs, source_of
from tests.backends.test_protocol import assert_same_iterates, typical_diagonal
from tests.emulator import counters, emulated

pytestmark = pytest.mark.usefixtures("cupy")


def engine(source, policy, cramped=False, patience=0):
    """`cramped` takes the least of everything at a time."""
    kernels = CudaKernels(patience)
    if cramped:
        kernels.scratch, kernels.survey_shape = 8, (512, 1)
    return ListedBackend.local(kernels, on_card(source), np.ones(source.n), policy)


def evidence(backend, diagonal, iterations):
    run = backend.messages(diagonal, 0.8, 50.0, iterations)
    for _ in range(iterations):
        run.step()
    return np.stack(run.own())


@pytest.mark.parametrize("kind", ["screened", "sparse", "plane"])
def test_two_groups_of_columns_match_the_textbook(kind):
    n = 1100
    source = {
        "screened": Points(blobs(n, 17)),
        "sparse": SparsePoints(
            scipy.sparse.csr_array(np.maximum(blobs(n, 8) - 1, 0) + np.eye(8)[0])
        ),
        "plane": Points(blobs(n, 2)),
    }[kind]
    dense = DenseBackend(source, np.ones(n))
    listed = engine(source, NearPolicy(first=200, most=200, pool=200 * n), cramped=True)
    assert quantile(listed, 0.5) == pytest.approx(quantile(dense, 0.5), rel=1e-12)
    assert_same_iterates(dense, listed, typical_diagonal(dense), 0.5, 5)


def test_more_groups_than_a_warp_has_lanes():
    rng = np.random.default_rng(0)
    X = rng.random((34_000, 2))
    listed = engine(Points(X), POLICIES["wide"])
    exemplars = np.sort(rng.choice(len(X), 4, replace=False))
    rows = listed.order[np.r_[:40, -40:0]]  # in the first group, and in the last
    floor = np.full(len(X), np.inf)
    floor[rows] = -0.05
    S = -cdist(X[rows], X, "sqeuclidean")
    S[np.arange(len(rows)), rows] = -np.inf
    assert_allclose(listed.support(floor), np.maximum(S + 0.05, 0).sum(axis=0), atol=1e-12)
    exemplars = np.union1d(exemplars, rows[::9])
    assert_array_equal(listed.coverage(floor, exemplars)[rows], (S[:, exemplars] > -0.05).sum(1))


def test_swaps_in_several_rounds_and_with_large_clusters():
    source, rng = source_of("blobs", 300), np.random.default_rng(0)
    groups = rng.choice([-1, 0, 2, 3, 5], 300, p=[0.1, 0.5, 0.3, 0.09, 0.01])
    numbers = -rng.exponential(20, 300), rng.exponential(size=300), rng.normal(size=300)
    swaps = Swaps(groups, 7, *numbers)
    want_columns, want = DenseBackend(source, np.ones(300)).best_swaps(swaps)
    for cramped in (False, True):
        columns, values = engine(source, NearPolicy(32, 64, 15_000), cramped).best_swaps(swaps)
        assert_allclose(values, want, 1e-11)
        assert_array_equal(columns[want > -np.inf], want_columns[want > -np.inf])


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_a_matrix_is_read_where_it_lies_with_any_type_and_strides(cupy, dtype):
    S = -np.random.default_rng(0).integers(1, 30_000, (50, 100)).astype(dtype)
    view = cupy.asarray(S)[::-1, ::2].T
    listed = engine(Matrix(view), POLICIES["mixed"])
    assert listed.shard.field.store.matrix.data.ptr == view.data.ptr
    dense = DenseBackend(Matrix(S[::-1, ::2].T), np.ones(50))
    assert_same_iterates(dense, listed, typical_diagonal(dense), 0.9, 20)


def test_a_screen_that_is_cut_to_tf32_still_gives_the_exact_quantile(emulator, monkeypatch):
    def cut(array):
        return (array.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)

    def product(left, right):
        return emulator.matmul(*(cut(x.copy()) for x in (left, right)))

    monkeypatch.setenv("CUPY_TF32", "1")
    monkeypatch.setattr(emulator.ndarray, "__matmul__", product)
    source = Points(blobs(200, 17) + 100 * (np.arange(200) % 2)[:, None])
    want = quantile(DenseBackend(source, np.ones(200)), 0.2)
    assert quantile(engine(source, POLICIES["narrow"]), 0.2) == pytest.approx(want, rel=1e-12)


def test_no_bit_depends_on_the_schedule_or_on_running_out_of_room(emulator, monkeypatch):
    source = source_of("skewed", 141)
    diagonal = typical_diagonal(DenseBackend(source, np.ones(141)), 0.05)
    results, attempts = [], []
    for seed, room in [(0, 12), (1, 1), (2, 1)]:
        monkeypatch.setattr(messages, "FIRST_ROOM", room)
        with emulated(seed=seed):
            results.append(evidence(engine(source, POLICIES["mixed"]), diagonal, 40))
            attempts.append(counters.kernels["respond"])
    assert attempts[1] > attempts[0] > 40  # for room, and for longer near lists
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])


def test_one_iteration_may_outgrow_the_pool_many_times_over(cupy):
    source = Matrix(-1 - np.random.default_rng(0).random((120, 120)))
    dense = DenseBackend(source, np.ones(120))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(messages, "FIRST_ROOM", 1)
        assert_same_iterates(
            dense, engine(source, POLICIES["wide"]), typical_diagonal(dense), 0.5, 9
        )


def test_patient_rows_sweep_rather_than_stall(emulator):
    source = source_of("skewed", 141)
    diagonal = typical_diagonal(DenseBackend(source, np.ones(141)), 0.05)
    eager = evidence(engine(source, POLICIES["narrow"]), diagonal, 30)
    assert counters.kernels["settle"] > 1
    counters.reset()
    patient = evidence(engine(source, POLICIES["narrow"], patience=None), diagonal, 30)
    assert (counters.kernels["settle"], counters.kernels["respond"]) == (1, 30)
    assert_allclose(patient, eager, rtol=0, atol=1e-9 * abs(eager).max())
