"""Binding the `cuda` backend to a source."""

import numpy as np

from gpuap.arrays import Array, is_sparse, on_device, spans, to_device, to_host
from gpuap.backends.cuda.device import on_current_card
from gpuap.backends.cuda.kernels import CudaKernels
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.structs import TILED_FEATURES
from gpuap.backends.listed.survey import ENTRY_BYTES, NearPolicy
from gpuap.sources import Points, Source

POOL_A_ROW = 4096
UPLOAD_CELLS = 2**22


def open_cuda(source: Source, weights: np.ndarray) -> ListedBackend:
    """The backend on the current card."""
    source = on_card(source)
    kernels = CudaKernels()  # whose budget leaves out what the source took
    return ListedBackend.local(
        kernels, source, weights, near_policy(source, source.n, kernels.budget)
    )


def on_card(source: Source) -> Source:
    """A dense source on the device. Of a sparse one, the kernels take their own copy."""
    return source.moved(to_host if is_sparse(source.data) else _uploaded)


def near_policy(source: Source, rows: int, budget: int) -> NearPolicy:
    """Longer lists than a CPU's, since growing them makes the host wait."""
    policy = NearPolicy.suiting(source, rows, budget)
    if not policy.pool:
        return policy
    pool = min(budget // ENTRY_BYTES, POOL_A_ROW * rows, 2 * rows * source.n)
    tiled = isinstance(source, Points) and source.data.shape[1] <= TILED_FEATURES
    first = min(1024 if tiled else 2048, pool // (2 * rows))
    return policy._replace(first=first, pool=pool)


def _uploaded(table: Array) -> Array:
    """In pieces, since CuPy copies each to pinned host memory first, and then keeps that memory."""
    if on_device(table):
        return on_current_card(table)
    import cupy

    result = cupy.empty(table.shape, table.dtype)
    for span in spans(len(table), table.shape[1], UPLOAD_CELLS):
        result[span] = to_device(table[span])
    return result
