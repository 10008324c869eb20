"""Every row goes to one worker, in whole tiles, and the work comes out even."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuap.backends.listed.structs import TILE
from gpuap.backends.sharded.dealing import deal_rows


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 300) | st.integers(1, 50_000), st.lists(st.integers(1, 4), min_size=1))
def test_shares_are_whole_tiles_that_cover_the_rows(n, speeds):
    order, shares = deal_rows(np.ones(n), speeds)
    assert sorted(order) == list(range(n))
    assert [i for rows in shares.values() for i in rows] == list(range(n))
    assert all(rows and rows.start % TILE == 0 for rows in shares.values())
    places = np.arange(n)
    np.testing.assert_array_equal(order // TILE, order[places - places % TILE] // TILE)


def test_a_dear_region_is_shared_though_its_cost_is_unknown():
    work = np.ones(200_000)
    work[30_000:60_000] = 50
    order, shares = deal_rows(np.ones(len(work)), [1, 1, 1])
    loads = [work[order[rows]].sum() for rows in shares.values()]
    assert max(loads) < 1.05 * np.mean(loads)


def test_known_costs_and_speeds_set_the_shares():
    links = np.random.default_rng(0).pareto(2, 20_000)
    order, shares = deal_rows(links, [1, 3])
    assert 2.9 < links[order[shares[1]]].sum() / links[order[shares[0]]].sum() < 3.1
