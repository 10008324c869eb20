"""The sources of kernels/, put together for one kind of field."""

from typing import Any

import numpy as np

from gpuap.arrays import Array, array_module
from gpuap.backends.cuda.launch import Program, blocks, load
from gpuap.backends.listed import structs as st
from gpuap.backends.protocol import NEVER
from gpuap.sources import Shape

WARPS = 4  # in a block
STRIP = 8  # the rows that a thread takes against its column at once
BOXED = 64  # boxes cover at most this many features

SOURCES = (
    *("field.cuh", "search.cuh", "survey.cu", "settle.cu"),
    *("run.cuh", "contest.cuh", "offers.cu", "terms.cu", "respond.cu", "columns.cu"),
    *("marked.cu", "clusters.cu"),
)


def program_for(
    store: str, dtype: Any = np.float64, manhattan: bool = False, curved: bool = False
) -> Program:
    """The kernels over a file of kernels/stores/, whose features or entries have the given type."""
    sparse = store == "sparse"
    return load(
        *("warp.cuh", f"stores/{store}.cuh", *SOURCES, *["products.cu"] * sparse),
        Feature=np.dtype(dtype if store == "vectors" else float),
        Entry=np.dtype(dtype),
        Screened=np.dtype(float if sparse else np.float32),
        MANHATTAN=manhattan,
        CURVED=curved,
        **{"TILE": st.TILE, "GROUP": st.GROUP, "NEVER": NEVER},
        **{"WARPS": WARPS, "STRIP": STRIP, "BOXED": BOXED},
    )


class FieldProgram:
    """The kernels that read one field, and that field as they take it."""

    def __init__(self, field: st.Field) -> None:
        self.kind, dtype, store = _store_of(field)
        curved = not (field.shape == Shape.SLOPE and field.power == 1)
        self.program = program_for(self.kind, dtype, bool(field.manhattan), curved)
        xp = array_module(field.weights)
        groups = len(field.weights) // (st.TILE * st.GROUP)
        boxes = slice(groups * (st.GROUP + 1)), slice(BOXED)  # a warp has no need of regions
        low, high = (xp.ascontiguousarray(box[boxes].T) for box in (field.low, field.high))
        members = with_extras(field, store=store, low=low, high=high, boxed=len(low))
        members |= {"groups": groups, "width": field.points.shape[1]}
        self._arrays = field, members  # which the packed pointers do not keep alive
        self.field = self.program.pack("Field", members)

    def launch(self, name: str, warps: int, *arguments: Any, shares: int = 1) -> None:
        self.program.launch(name, (blocks(warps, WARPS), shares), 32 * WARPS, *arguments)


def with_extras(struct: Any, **extras: Any) -> dict[str, Any]:
    """A NamedTuple's members, and those that a kernel needs in place of its arrays' shapes."""
    return struct._asdict() | extras


def bonuses(of_column: Array, of_tile: Array) -> dict[str, Array]:
    of_group = of_tile.reshape(-1, st.GROUP).max(axis=1)
    return {"of_column": of_column, "of_tile": of_tile, "of_group": of_group}


def _store_of(field: st.Field) -> tuple[str, Any, Any]:
    """The store's file, the type of its numbers, and its struct."""
    store, points = field.store, field.points
    if isinstance(store, st.Table):
        down, across = store.matrix.strides
        place = {"address": store.matrix.data.ptr, "row_stride": down, "column_stride": across}
        return "table", store.matrix.dtype, with_extras(store, **place)
    if not isinstance(store, st.Tiles):
        return "graph" if isinstance(store, st.Graph) else "sparse", float, store
    members = with_extras(store, points=points, width=points.shape[1])
    return "tiles" if len(store.coordinates) else "vectors", points.dtype, members
