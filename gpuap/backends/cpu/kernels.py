"""Sharing each kernel's work among the threads."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numba import typeof
from threadpoolctl import ThreadpoolController

from gpuap.arrays import Array, to_host
from gpuap.backends.cpu import iteration, queries, survey
from gpuap.backends.cpu.admission import Queues
from gpuap.backends.cpu.pairs import specialised
from gpuap.backends.cpu.sweeps import Scratch
from gpuap.backends.cpu.team import Team, thread_count
from gpuap.backends.listed import structs as st
from gpuap.backends.listed.structs import TILE
from gpuap.backends.memory import free_memory, total_memory

# A task has between these numbers of rows: enough to repay a call, and few enough to interrupt.
LEAST_ROWS, MOST_ROWS = 8 * TILE, 4096
COLUMNS_A_TASK = 2**15

_libraries = cache(ThreadpoolController)


class CpuKernels:
    """Serves one field."""

    name = "cpu"
    xp: Any = np
    survey_shape = (256, 1)

    def __init__(self, n_jobs: int | None = None) -> None:
        self.team = Team(thread_count(n_jobs))
        self.lanes = self.team.size
        self._field: st.Field | None = None
        self._entries: dict[Any, Callable] = {}
        self._queues: list[Queues] = []
        self._scratch: list[Scratch] = []

    def place(self, array: Any) -> Array:
        return np.asarray(to_host(array))

    def memory(self) -> tuple[int, int]:
        # The lists' share follows the machine, not the moment, so that runs repeat exactly.
        return free_memory(), total_memory() // 4

    def each(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        results: dict[int, Any] = {}
        with _libraries().limit(limits=1, user_api="blas"):
            self.team.run(
                lambda task, _: results.update({task[0]: work(task[1])}), enumerate(items)
            )
        return [results[place] for place in sorted(results)]

    def survey(
        self,
        field: st.Field,
        screen: st.Screen | None,
        rows: Array,
        groups: Array,
        shortlists: st.Shortlists,
        census: st.Census,
    ) -> None:
        self._exact = screen is None
        survey.survey(
            self._typed(field),
            screen,
            rows,
            groups,
            shortlists,
            census,
            np.empty(TILE),
            np.empty(len(rows)),
        )

    def settle(
        self, field: st.Field, rows: Array, shortlists: st.Shortlists, near: st.Near
    ) -> None:
        shells = np.empty(2 * shortlists.column.shape[1] + 1, np.int32)
        survey.settle(self._typed(field), rows, shortlists, near, self._exact, shells)

    def update_rows(
        self,
        field: st.Field,
        near: st.Near,
        lists: st.Lists,
        state: st.Rows,
        columns: st.Columns,
        history: st.History,
        step: st.Step,
        rows: range,
        sums: Array,
    ) -> None:
        cursor = np.array([rows.start])
        shared = self._typed(field), near, lists, state, columns, history, step, cursor, rows.stop

        def work(_: int, m: int) -> None:
            try:
                while cursor[0] < rows.stop:
                    own = self._scratch[m], self._queues[m], sums[m]
                    self._call(iteration.update_rows, *shared, *own)
            finally:
                cursor[0] = rows.stop  # after an error, the others stop too

        self.team.run(work, range(min(self.lanes, 1 + len(rows) // LEAST_ROWS)))

    def update_columns(
        self, state: st.Rows, columns: st.Columns, history: st.History, step: st.Step, sums: Array
    ) -> None:
        if not state.stalls.any():
            spans = self.team.shares(range(len(state.M)), COLUMNS_A_TASK, COLUMNS_A_TASK)
            shared = state, columns, history, step, sums
            self.team.run(
                lambda span, _: self._call(iteration.update_columns, *shared, *span), spans
            )

    def nearest(
        self, field: st.Field, near: st.Near, marked: st.Marked, rank: Array, rows: range
    ) -> tuple[Array, Array]:
        found = np.full((2, field.n), -1), np.full((2, field.n), -np.inf)
        after = np.searchsorted(marked.places, np.arange(TILE // 2, field.n + TILE, TILE))
        shared = self._typed(field), near, marked, rank, after, *found
        self._over(rows, lambda span, m: queries.nearest(*shared, *span, self._scratch[m]))
        return found

    def coverage(
        self, field: st.Field, near: st.Near, marked: st.Marked, floor: Array, rows: range
    ) -> Array:
        counts = np.zeros(field.n, np.int64)
        shared = self._typed(field), near, marked, floor, counts
        self._over(rows, lambda span, m: queries.coverage(*shared, *span, self._scratch[m]))
        return counts

    def support(
        self, field: st.Field, near: st.Near, floor: Array, unit: float, rows: range
    ) -> Array:
        bounds = np.append(np.arange(rows.start, rows.stop, TILE), rows.stop)
        tiles, units = st.Members(np.arange(field.n), bounds), np.full(len(bounds), unit)
        none = st.Offers(floor[:0], bounds[:0], floor[:0])
        return self._cluster_sums(field, near, tiles, floor, floor, units, bounds, none).sum(axis=0)

    def best_swaps(
        self,
        field: st.Field,
        near: st.Near,
        members: st.Members,
        floor: Array,
        cap: Array,
        units: Array,
        rank: Array,
        offers: st.Offers,
    ) -> None:
        self._cluster_sums(field, near, members, floor, cap, units, rank, offers)

    def within(self, field: st.Field, members: st.Members, clusters: Array, rows: range) -> Array:
        totals = np.empty(field.n)
        shared = self._typed(field), members, clusters, rows.start, rows.stop, totals
        self._over(range(field.n), lambda span, _: queries.within(*shared, *span))
        return totals

    def _cluster_sums(
        self, field: st.Field, near: st.Near, members: st.Members, *rest: Any
    ) -> Array:
        typed, sums = self._typed(field), np.zeros((self.lanes, len(field.weights)), np.int64)
        touched = np.zeros((self.lanes, len(field.weights) // TILE), bool)

        def work(span: tuple[int, int], m: int) -> None:
            start, stop = np.searchsorted(members.bounds[:-1], span)
            queries.cluster_sums(
                typed, near, members, *rest, start, stop, self._scratch[m], sums[m], touched[m]
            )

        self._over(range(members.bounds[0], members.bounds[-1]), work)
        return sums

    def _call(self, kernel: Any, *arguments: Any) -> None:
        """For a kernel whose arguments keep their types: Numba is slow to tell those of tuples."""
        if kernel not in self._entries:
            self._entries[kernel] = kernel.compile(tuple(map(typeof, arguments)))
        self._entries[kernel](*arguments)

    def _over(self, rows: range, work: Callable[[tuple[int, int], int], None]) -> None:
        self.team.run(work, self.team.shares(rows, LEAST_ROWS, MOST_ROWS))

    def _typed(self, field: st.Field) -> st.Field:
        """The field as the kernels take it. The first call also makes the threads' own space."""
        if self._field is None:
            self._scratch = [Scratch.suiting(field) for _ in range(self.lanes)]
            self._queues = [Queues.empty(field.n) for _ in range(self.lanes)]
            self._field = specialised(field)
        return self._field
