"""A part's share of the totals behind swaps, for clusters whose rows lie on several workers."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuap.arrays import Array
from gpuap.backends.cpu import lanes
from gpuap.backends.cpu.jit import inline, kernel
from gpuap.backends.cpu.lanes import MAGIC
from gpuap.backends.cpu.sweeps import Scratch, add_terms, near_list, term
from gpuap.backends.listed.structs import TILE, Field, Members, Near

TASKS_A_THREAD = 4


def swap_totals(
    kernels: Any,
    field: Field,
    near: Near,
    members: Members,
    floor: np.ndarray,
    cap: np.ndarray,
    units: np.ndarray,
) -> Any:
    """The members' positive totals in fixed point, as a sparse matrix of clusters by columns."""
    width, counts = len(field.weights), np.zeros(len(units) + 1, np.int64)

    def work(clusters: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        shared = field, near, members, floor, cap, units, Scratch.suiting(field), counts[1:]
        sums, touched = np.zeros(width, np.int64), np.zeros(width // TILE, bool)
        found = []
        while len(clusters):
            columns, totals = np.empty(2 * width, np.int32), np.empty(2 * width, np.int64)
            done, size = _list_totals(*shared, clusters, sums, touched, columns, totals)
            found.append((columns[:size], totals[:size]))
            clusters = clusters[done:]
        return found

    present = np.flatnonzero(np.diff(members.bounds))
    tasks = kernels.each(work, np.array_split(present, TASKS_A_THREAD * kernels.lanes))
    empty = np.empty(0, np.int32), np.empty(0, np.int64)
    pieces = zip(empty, *(piece for task in tasks for piece in task), strict=True)
    columns, totals = map(np.concatenate, pieces)
    return scipy.sparse.csr_array((totals, columns, np.cumsum(counts)), (len(units), field.n))


@kernel
def _list_totals(
    field: Field,
    near: Near,
    members: Members,
    floors: Array,
    caps: Array,
    units: Array,
    work: Scratch,
    counts: Array,
    clusters: Array,
    sums: Array,
    touched: Array,
    columns: Array,
    totals: Array,
) -> tuple[int, int]:
    """List the clusters' totals while there is room. Returns how many clusters, and entries."""
    size = 0
    for done, cluster in enumerate(clusters):
        if size + len(sums) > len(totals):
            return done, size
        rows = members.rows[members.bounds[cluster] : members.bounds[cluster + 1]]
        _add_rows(field, near, rows, floors, caps, units[cluster], work, sums, touched)
        for tile in range(len(touched)):
            if touched[tile]:
                touched[tile] = False
                for k in range(tile * TILE, (tile + 1) * TILE):
                    columns[size], totals[size], sums[k] = k, sums[k], 0
                    counts[cluster] += totals[size] > 0
                    size += totals[size] > 0
    return len(clusters), size


@inline
def _add_rows(
    field: Field,
    near: Near,
    rows: Array,
    floors: Array,
    caps: Array,
    unit: float,
    work: Scratch,
    sums: Array,
    touched: Array,
) -> None:
    """Terms are rounded as in `Kernels.best_swaps`, so that the same column wins."""
    wide = np.int64(0)
    for place, i in enumerate(rows):
        w, cap = field.weights[i], term(unit, caps[i], MAGIC)
        slope, base = w * unit, MAGIC - floors[i] * unit
        sums[i], touched[i // TILE] = sums[i] + cap, True
        if lanes.fma(slope, near.tau[i], base) > MAGIC:
            work.rows[wide], work.slope[wide], work.base[wide] = i, slope, base
            work.cap[wide], wide = MAGIC + cap, wide + 1
        else:
            floor, (column, s) = floors[i] / w - near.slop[i], near_list(near, i)
            for j in range(len(s)):
                if s[j] < floor:
                    break
                sums[column[j]] += min(term(slope, s[j], base), cap)
                touched[column[j] // TILE] = True
        if wide == TILE or (wide and place == len(rows) - 1):
            for tile in work.tiles[: add_terms(field, work, wide, sums)]:
                touched[tile] = True
            wide = np.int64(0)
