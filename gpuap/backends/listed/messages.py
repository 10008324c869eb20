"""One run of message passing over a shard's rows."""

import numpy as np

from gpuap.arrays import spans, to_host
from gpuap.backends.listed.layout import padded
from gpuap.backends.listed.structs import TILE, Columns, Graph, History, Lists, Rows, Step
from gpuap.backends.listed.survey import LONG_ROW, Surveyor
from gpuap.backends.memory import require_memory
from gpuap.backends.protocol import NEVER

FIRST_ROOM = 12
POOLED, MESSAGE_BYTES = ("column", "s", "excess", "a"), 28
VECTOR_BYTES = 120
FORGOTTEN = 2.0**-40  # the weight under which a past iteration no longer counts


class ShardMessages:
    """Vectors are in the engine's order. A run takes at most `length` steps."""

    def __init__(
        self,
        surveyor: Surveyor,
        diagonal: np.ndarray,
        damping: float,
        lead: float,
        unit: float,
        length: int,
    ) -> None:
        self.surveyor, self.kernels, self.field = surveyor, surveyor.kernels, surveyor.field
        xp, n, rows = self.kernels.xp, self.field.n, surveyor.rows
        depth = min(length, np.log(FORGOTTEN) / np.log(max(damping, FORGOTTEN)))
        lines = int(np.ceil(depth / 8))
        # A graph of short rows lists every link and replays none, which takes less than a history.
        store = self.field.store
        graph = isinstance(store, Graph) and len(store.values) <= max(LONG_ROW, 2 * lines) * len(
            rows
        )
        lines = 0 if graph else lines
        self.ample = 2 if xp is np else 6  # a device that runs out of pool makes the host wait
        self.repacked_at = -1
        pool = len(surveyor.near.s) if graph else self.ample * FIRST_ROOM * len(rows)
        require_memory(
            64 * lines * (n + len(rows)) + MESSAGE_BYTES * pool + VECTOR_BYTES * n,
            "Most is the history of messages: lower damping or max_iter, or use fewer points.",
            self.kernels.memory()[0],
        )
        self.now = Step(0, 0, float(damping), 0.0, 0.0, lead, unit)
        self.history = History(
            xp.zeros((lines, len(rows), 8)),
            xp.zeros((lines, n, 8)),
            xp.zeros(8 * lines),
            xp.zeros(8 * lines),
            rows.start,
        )
        own_r, m1, m2, M = xp.zeros((4, n))
        choice, stage, read = xp.zeros((3, n), np.int32)
        # One buffer, so that one copy to the host tells how an iteration went.
        self.report = xp.zeros(16 + -(-n // 8) * 8, np.uint8)
        stalls, exemplar = self.report[:16].view(np.int64), self.report[16 : 16 + n].view(bool)
        own = xp.asarray(np.maximum(diagonal, NEVER))
        costs = xp.full((padded(n) // TILE, 2), np.inf)
        M2, wants_near = xp.zeros(padded(n)), xp.zeros(n, bool)
        self.state = Rows(own, own_r, m1, m2, choice, M, M2, read, costs, stage, wants_near, stalls)
        col, b, own_a = xp.zeros((3, n))
        a = xp.full(padded(n), NEVER)
        a[:n] = xp.where(own > NEVER, 0.0, NEVER)
        self.columns = Columns(col, a, b, own_a, a.reshape(-1, TILE).max(axis=1), exemplar)
        self.sums = xp.zeros((self.kernels.lanes, padded(n)), np.int64)
        self.lists = self._all_links() if graph else self._empty_lists(pool)

    def step(self) -> np.ndarray:
        """An iteration, for a shard that holds every row. Returns where the exemplars are."""
        while True:
            self.update_rows()
            self.update_columns()
            report = to_host(self.report)
            if not self.make_room(report[:16].view(np.int64)):
                self.advance()
                return report[16 : 16 + self.field.n].view(bool)

    def update_rows(self) -> None:
        shared = self.field, self.surveyor.near, self.lists, self.state, self.columns, self.history
        self.kernels.update_rows(*shared, self.now, self.surveyor.rows, self.sums)

    def update_columns(self) -> None:
        self.kernels.update_columns(self.state, self.columns, self.history, self.now, self.sums)

    def make_room(self, stalls: np.ndarray) -> bool:
        """Give stalled rows the storage that they need. Returns whether there were any."""
        for_near, for_messages = stalls.tolist()
        if for_near:
            self.surveyor.grow(np.flatnonzero(to_host(self.state.wants_near)))
            self.state.wants_near.fill(False)
        if for_messages:
            self.lists = self._repacked(self.lists)
        if for_near or for_messages:
            self.state.stalls.fill(0)
        return bool(for_near or for_messages)

    def advance(self) -> None:
        t, _, L, c, c2, *_ = self.now
        slot, c = (t + 1) % max(1, len(self.history.c)), L * c + (1 - L)
        self.now = self.now._replace(t=t + 1, slot=slot, c=c, c2=L * c2 + (1 - L) * c)

    def own(self) -> tuple[np.ndarray, np.ndarray]:
        return to_host(self.state.own_r), to_host(self.columns.own_a)

    def choices(self) -> np.ndarray:
        return to_host(self.state.choice)

    def _all_links(self) -> Lists:
        xp, near = self.kernels.xp, self.surveyor.near
        excess, a = xp.zeros(len(near.s)), self.columns.a[near.column]
        return Lists(
            near.start, near.length, near.length, near.column, near.s, excess, a, near.used
        )

    def _empty_lists(self, pool: int) -> Lists:
        xp, n, rows = self.kernels.xp, self.field.n, self.surveyor.rows
        return Lists(
            FIRST_ROOM * (xp.arange(n, dtype=np.int64) - rows.start),
            xp.zeros(n, np.int32),
            xp.full(n, FIRST_ROOM, np.int32),
            xp.empty(pool, np.uint32),
            s=xp.empty(pool),
            excess=xp.empty(pool),
            a=xp.empty(pool),
            used=xp.full(1, FIRST_ROOM * len(rows), np.int64),
        )

    def _repacked(self, lists: Lists) -> Lists:
        """The lists in a new pool, without the space that moves and drops have left idle."""
        xp, rows = self.kernels.xp, slice(self.surveyor.rows.start, self.surveyor.rows.stop)
        length = lists.length[rows]
        room = xp.maximum(length + length // 2, FIRST_ROOM)
        start = xp.cumsum(room, dtype=np.int64) - room
        used = int(room.sum())
        advice = "Very many similarities tie: merge equal points, or raise the preference."
        size = max(2 * used, self.ample * FIRST_ROOM * len(length))
        if self.repacked_at == self.now.t and xp is not np:  # a device's stalls keep no new pairs
            size = max(size, 2 * len(lists.s))
        self.repacked_at = self.now.t
        require_memory(size * MESSAGE_BYTES, advice, self.kernels.memory()[0])
        pool = {name: xp.empty(size, getattr(lists, name).dtype) for name in POOLED}
        for span in spans(len(length), used // len(length)):
            ends = xp.cumsum(length[span])
            entries = xp.arange(int(ends[-1]))
            owner = xp.searchsorted(ends, entries, side="right")
            entries -= (ends - length[span])[owner]
            source, target = lists.start[rows][span][owner] + entries, start[span][owner] + entries
            for name in POOLED:
                pool[name][target] = getattr(lists, name)[source]
        lists.start[rows], lists.room[rows] = start, room
        lists.used.fill(used)
        return lists._replace(**pool)
