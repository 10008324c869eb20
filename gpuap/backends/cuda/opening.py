"""Binding the `cuda` backend to a source."""

import numpy as np

from gpuap.arrays import is_sparse, to_device, to_host
from gpuap.backends.cuda.kernels import CudaKernels
from gpuap.backends.listed.backend import ListedBackend
from gpuap.backends.listed.structs import TILED_FEATURES
from gpuap.backends.listed.survey import ENTRY_BYTES, NearPolicy
from gpuap.sources import Points, Source

POOL_A_ROW = 4096


def open_cuda(source: Source, weights: np.ndarray) -> ListedBackend:
    """The backend on the current card."""
    source = on_card(source)
    kernels = CudaKernels()  # whose budget leaves out what the source took
    return ListedBackend.local(
        kernels, source, weights, near_policy(source, source.n, kernels.budget)
    )


def on_card(source: Source) -> Source:
    """A dense source on the device. Of a sparse one, the kernels take their own copy."""
    return source.moved(to_host if is_sparse(source.data) else to_device)


def near_policy(source: Source, rows: int, budget: int) -> NearPolicy:
    """Longer lists than a CPU's, since growing them makes the host wait."""
    policy = NearPolicy.suiting(source, rows, budget)
    if not policy.pool:
        return policy
    pool = min(budget // ENTRY_BYTES, POOL_A_ROW * rows, 2 * rows * source.n)
    tiled = isinstance(source, Points) and source.data.shape[1] <= TILED_FEATURES
    first = min(1024 if tiled else 2048, pool // (2 * rows))
    return policy._replace(first=first, pool=pool)
