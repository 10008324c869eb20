"""Vectors arrive as they were sent."""

import numpy as np
import pytest

from gpuap.backends.sharded.parcels import Parcel, summed, thinned


def test_arrays_leave_uncopied_and_arrive_aligned():
    vector = np.arange(100.0)
    parcel = Parcel({"vector": vector})
    assert np.shares_memory(parcel.buffers[0], vector)
    parcel.buffers[0] = np.append(np.uint8(0), parcel.buffers[0])[1:]  # as after an odd frame
    arrived = parcel.opened()["vector"]
    assert arrived.flags.aligned
    np.testing.assert_array_equal(arrived, vector)


@pytest.mark.parametrize("n", [5000, 8192])
def test_thinned_vectors_add_up_and_empty_tiles_are_not_sent(n):
    vectors = np.random.default_rng(0).integers(-(2**60), 2**60, (3, n))
    vectors[0], vectors[1, 100:-7] = 0, 0
    sent = [thinned(vector) for vector in vectors]
    np.testing.assert_array_equal(summed(sent, n), vectors.sum(axis=0))
    assert Parcel(sent[:2]).nbytes < vectors[0].nbytes / 10
