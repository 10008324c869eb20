"""The kernels that a backend supplies. Rows are a `range` of whole tiles, unless an array."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from gpuap.arrays import Array
from gpuap.backends.listed import structs as st


class Kernels(Protocol):
    name: str
    xp: Any
    lanes: int  # how many sets of column sums may be added to at once
    survey_shape: tuple[int, int]  # the rows, and the groups of columns, of one Screen

    def place(self, array: Any) -> Array:
        """The array where the kernels can read it."""

    def memory(self) -> tuple[int, int]:
        """The bytes that are free, and the bytes that near lists may take."""

    def each(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """`work` for each item, perhaps several at once. It may call `survey` and `settle`."""

    def survey(
        self,
        field: st.Field,
        screen: st.Screen | None,
        rows: Array,
        groups: Array,
        shortlists: st.Shortlists,
        census: st.Census,
    ) -> None:
        """Add the pairs of `rows` with the other points of `groups` to the lists and the census."""

    def settle(
        self, field: st.Field, rows: Array, shortlists: st.Shortlists, near: st.Near
    ) -> None:
        """Make the shortlists the rows' near lists, at the end of the pool, which has room."""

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
        """Take the rows that are not done through an iteration, adding max(0, r) to `sums`."""

    def update_columns(
        self, state: st.Rows, columns: st.Columns, history: st.History, step: st.Step, sums: Array
    ) -> None:
        """Finish the iteration, and clear `sums`. Does nothing while a row is stalled."""

    def nearest(
        self, field: st.Field, near: st.Near, marked: st.Marked, rank: Array, rows: range
    ) -> tuple[Array, Array]:
        """The two best marked columns of each row, and their similarities: each (2, n).

        The lower `rank` wins a tie. A missing column is -1, at -inf.
        """

    def coverage(
        self, field: st.Field, near: st.Near, marked: st.Marked, floor: Array, rows: range
    ) -> Array:
        """As `Backend.coverage`."""

    def support(
        self, field: st.Field, near: st.Near, floor: Array, unit: float, rows: range
    ) -> Array:
        """As `Backend.support`, in fixed point."""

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
        """Fill `offers`, summing each cluster in its own fixed-point unit."""

    def within(self, field: st.Field, members: st.Members, clusters: Array, rows: range) -> Array:
        """As `Backend.within`, over the members that are in `rows`."""
