"""Sharing the rows among workers so that each has the same work.

A row's work depends on how dense its region is, and changes from one iteration to the next, so no
cut into a few ranges stays fair. Instead, strips of neighbouring rows are dealt out like cards,
and each worker gets its share of every region.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from gpuap.backends.listed.structs import GROUP, TILE

# Whole groups keep their compact boxes, and are dealt when each worker gets at least this many.
LEAST_GROUPS = 16


def deal(costs: np.ndarray, speeds: Sequence[float]) -> np.ndarray:
    """The worker for each cost: dearest first, each goes to the one that has least to do."""
    hands, loads = np.empty(len(costs), int), [(0.0, hand) for hand in range(len(speeds))]
    for item in np.argsort(-costs, kind="stable").tolist():
        load, hand = loads[0]
        hands[item] = hand
        heapq.heapreplace(loads, (load + float(costs[item]) / speeds[hand], hand))
    return hands


def deal_rows(costs: np.ndarray, speeds: Sequence[float]) -> tuple[np.ndarray, dict[int, range]]:
    """An order of the rows, and the tile-aligned range of it for each worker that has any."""
    n = len(costs)
    fewest = n * min(speeds) / sum(speeds)
    strip = TILE * GROUP if fewest >= LEAST_GROUPS * TILE * GROUP else TILE
    hands = deal(np.add.reduceat(costs, np.arange(0, n, strip)), speeds)
    last = hands[-1]  # its strip may be short, so its range must come last
    turns = np.repeat((hands - last - 1) % len(speeds), strip)[:n]
    ends = np.cumsum(np.bincount(turns)).tolist()
    ranges = map(range, [0, *ends[:-1]], ends, strict=True)
    shares = {int(turn + last + 1) % len(speeds): rows for turn, rows in enumerate(ranges) if rows}
    return np.argsort(turns, kind="stable"), shares
