"""Launching each kernel, on the current card and stream."""

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuap.arrays import Array, spans, to_host
from gpuap.backends.cuda.device import device_memory
from gpuap.backends.cuda.launch import blocks, elementwise
from gpuap.backends.cuda.program import STRIP, FieldProgram, bonuses, with_extras
from gpuap.backends.listed import structs as st
from gpuap.backends.listed.structs import GROUP, TILE

# A stall for longer near lists takes about as long as sweeping this many pairs: in tiles, or not.
TILED_PATIENCE, PATIENCE = 2**30, 2**23
WARPS_A_PROCESSOR = 256  # several times what it holds, so that uneven batches even out
MOST_SCRATCH = 2**29  # bytes, for a screen or for the totals of swaps


class Terms(NamedTuple):
    """As in kernels/terms.cu."""

    rows: Array
    starts: Array
    targets: Array
    batches: int
    slope: Array
    base: Array
    cap: Array | None = None
    charges: bool = False


class CudaKernels:
    """Serves one field. `patience` overrides the number of pairs that a stall is taken to cost."""

    name = "cuda"
    lanes = 1

    def __init__(self, patience: int | None = None) -> None:
        import cupy

        self.xp, self.patience = cupy, patience
        free, total = device_memory()
        # A power of two, so that runs repeat exactly unless the free memory changes greatly.
        self.budget = 2 ** (max(1, min(total // 4, free // 2)).bit_length() - 1)
        self.scratch = min(MOST_SCRATCH, self.budget // 4)
        self.survey_shape = (max(TILE, self.scratch // (4 * 16 * GROUP * TILE)), 16)
        self._warps = WARPS_A_PROCESSOR * cupy.cuda.Device().attributes["MultiProcessorCount"]
        self._kept: dict[Any, Any] = {}
        self._packed_for: Callable[[], Array | None] = lambda: None

    def place(self, array: Any) -> Array:
        return self.xp.asarray(array)

    def memory(self) -> tuple[int, int]:
        return device_memory()[0], self.budget

    def each(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return [work(item) for item in items]

    def survey(
        self,
        field: st.Field,
        screen: st.Screen | None,
        rows: Array,
        groups: Array,
        shortlists: st.Shortlists,
        census: st.Census,
    ) -> None:
        on = self._program(field)
        lists = with_extras(shortlists, room=shortlists.column.shape[1])
        edges = census.edges if len(census.edges) else None
        counts = with_extras(census, edges=edges, capacity=len(census.kept_raw))
        parts: Iterable = [(screen or st.Screen(None, 0.0, None), groups)]
        if on.kind == "sparse":
            parts = self._sparse_screens(field, rows, groups)
        for block, part in parts:
            width = 0 if block.values is None else block.values.shape[1]
            shared = on.field, with_extras(block, columns=width), rows, len(rows)
            on.launch("survey", len(rows), *shared, part, len(part), lists, counts)

    def settle(
        self, field: st.Field, rows: Array, shortlists: st.Shortlists, near: st.Near
    ) -> None:
        on, lists = self._program(field), with_extras(shortlists, room=shortlists.column.shape[1])
        on.launch("settle", len(rows), on.field, rows, len(rows), lists, near)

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
        on = self._program(field)
        draft, terms = self._once(rows, lambda: self._drafting(field.n, rows))
        # Checking some sixty pointers holds up the first launch, so it is done once for each pool.
        if self._packed_for() is not lists.a:
            members = {"field": on.field, "near": near, "state": state, "columns": columns}
            members |= {"lists": with_extras(lists, capacity=len(lists.s)), "draft": draft}
            members |= {"history": _sized(history), "step": step}
            self._run = on.program.pack("Run", members | {"start": rows.start, "stop": rows.stop})
            self._packed_for = weakref.ref(lists.a)
        run = self._run
        run["step"] = on.program.pack("Step", step)
        usual = TILED_PATIENCE if on.kind == "tiles" else PATIENCE
        on.launch("near_offers", len(rows), run, usual if self.patience is None else self.patience)
        if len(history.c):  # else every link is listed
            on.launch("far_offers", blocks(len(rows), STRIP), run, bonuses(columns.a, columns.tops))
        on.launch("respond", len(rows), run, terms, sums)
        if len(history.c):
            self._add_terms(field, run["near"], terms, sums)

    def update_columns(
        self, state: st.Rows, columns: st.Columns, history: st.History, step: st.Step, sums: Array
    ) -> None:
        n, shared = len(columns.col), (state, columns, _sized(history), step)
        self._kept[FieldProgram].launch("update_columns", blocks(n, TILE), *shared, n, sums)

    def nearest(
        self, field: st.Field, near: st.Near, marked: st.Marked, rank: Array, rows: range
    ) -> tuple[Array, Array]:
        xp, on, places = self.xp, self._program(field), marked.places
        found = xp.full((2, field.n), -1, np.int64), xp.full((2, field.n), -np.inf)
        after = xp.searchsorted(places, xp.arange(rows.start, rows.stop, STRIP))
        shared = on.field, near, bonuses(marked.bonus, marked.tops), places, len(places), after
        on.launch("nearest", len(after), *shared, rank, rows.start, rows.stop, *found)
        return found

    def coverage(
        self, field: st.Field, near: st.Near, marked: st.Marked, floor: Array, rows: range
    ) -> Array:
        on, counts = self._program(field), self.xp.zeros(field.n, np.int64)
        shared = on.field, near, bonuses(marked.bonus, marked.tops), floor
        on.launch("coverage", blocks(len(rows), STRIP), *shared, rows.start, rows.stop, counts)
        return counts

    def support(
        self, field: st.Field, near: st.Near, floor: Array, unit: float, rows: range
    ) -> Array:
        sums = self.xp.zeros(len(field.weights), np.int64)
        slope, base, _ = _fixed_point(field, floor, 0.0, unit)
        self._add_terms(field, near, Terms(*self._by_tile(rows), slope, base), sums)
        return sums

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
        """Takes as many clusters at once as there is room for their totals, of n columns each."""
        xp, n, bounds = self.xp, field.n, to_host(members.bounds)
        clusters = np.flatnonzero(np.diff(bounds))
        if not len(clusters):
            return
        unit, rows = xp.ones(n), members.rows[int(bounds[0]) : int(bounds[-1])]
        unit[rows] = units[xp.asarray(np.repeat(clusters, np.diff(bounds)[clusters]))]
        numbers, program = _fixed_point(field, floor, cap, unit), self._program(field).program
        rounds = list(spans(len(clusters), n, self.scratch // 8))
        sums = xp.zeros((rounds[0].stop, n), np.int64)
        for some in (clusters[span] for span in rounds):
            starts, owners = _batches(bounds[some], bounds[some + 1])
            batches = members.rows, xp.asarray(starts), xp.asarray(n * owners), len(owners)
            self._add_terms(field, near, Terms(*batches, *numbers), sums)
            threads = min(1024, TILE * blocks(n, 4 * TILE))
            shared = sums, n, xp.asarray(some), units, rank, offers
            program.launch("best_offers", len(some), threads, *shared)

    def within(self, field: st.Field, members: st.Members, clusters: Array, rows: range) -> Array:
        on, totals = self._program(field), self.xp.empty(field.n)
        on.launch("within", field.n, on.field, members, clusters, rows.start, rows.stop, totals)
        return totals

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _program(self, field: st.Field) -> FieldProgram:
        return self._once(FieldProgram, lambda: FieldProgram(field))

    def _add_terms(self, field: st.Field, near: Any, terms: Terms, sums: Array) -> None:
        on = self._program(field)
        shares = max(1, min(self._warps // max(1, terms.batches), TILE, field.n // (2 * TILE)))
        on.launch("add_terms", terms.batches, on.field, near, terms, sums, shares=shares)

    def _by_tile(self, rows: range) -> tuple[Array, Array, Array, int]:
        """Batches of consecutive rows that all add to one vector."""
        xp, count = self.xp, blocks(len(rows), TILE)
        starts = xp.minimum(TILE * xp.arange(count + 1), len(rows))
        return xp.arange(rows.start, rows.stop), starts, xp.zeros(count, np.int64), count

    def _drafting(self, n: int, rows: range) -> tuple[dict[str, Array], Terms]:
        """What the kernels of an iteration hand on to each other."""
        xp = self.xp
        length, swept = xp.zeros((2, n), np.int32)
        draft = {"length": length, "swept": swept, "debt": xp.zeros(1, np.int64)}
        return draft, Terms(*self._by_tile(rows), xp.zeros(n), xp.zeros(n), charges=True)

    def _sparse_screens(
        self, field: st.Field, rows: Array, groups: Array
    ) -> Iterator[tuple[st.Screen, Array]]:
        xp, on, size = self.xp, self._program(field), GROUP * TILE
        by_feature = self._once("by feature", lambda: _by_feature(xp, field))
        slack, most = xp.zeros(len(field.weights)), max(1, self.scratch // (8 * size * len(rows)))
        rising = enumerate(np.sort(to_host(groups)).tolist())
        for _, run in itertools.groupby(rising, lambda pair: (pair[1] - pair[0], pair[0] // most)):
            part = [group for _, group in run]
            values = xp.zeros((len(rows), size * len(part)))
            shared = on.field, by_feature, rows, len(rows), size * part[0], values.shape[1]
            on.launch("sparse_screen", len(rows), *shared, values)
            yield st.Screen(values, 1.0, slack), xp.asarray(part)


def _sized(history: st.History) -> dict[str, Any]:
    return with_extras(history, rows=history.M.shape[1], slots=len(history.c))


def _fixed_point(field: st.Field, floor: Array, limit: Any, unit: Any) -> tuple[Array, ...]:
    kernel = elementwise("fixed_point", "weight floor limit unit", "slope base cap")
    return kernel(field.weights[: field.n], floor, limit, unit)


def _batches(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adjoining ranges, cut into batches: the bounds of those, and the range that each is from."""
    counts = -((starts - stops) // TILE)
    owners = np.repeat(np.arange(len(counts)), counts)
    earlier = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    return np.append(starts[owners] + TILE * earlier, stops[-1]), owners


def _by_feature(xp: Any, field: st.Field) -> dict[str, Any]:
    assert isinstance(field.store, st.SparseRows)
    indptr, indices, values, _ = field.store
    points = xp.searchsorted(indptr, xp.arange(len(values)), side="right") - 1
    keys = indices.astype(np.int64) * field.n + points
    order = xp.argsort(keys)
    return {"keys": keys[order], "values": values[order], "count": len(keys)}
