"""Whether a GPU is usable, and how much memory it has. CuPy is imported only when asked."""

import shutil
from typing import Any, NamedTuple

import numpy as np

from gpuap.arrays import Array

INSTALL = (
    "Install CuPy and CUDA's libraries with `pip install 'gpuap[cuda13]'`, or 'gpuap[cuda12]' "
    "if nvidia-smi shows CUDA 12."
)
NO_DEVICE = 100  # cudaErrorNoDevice


class Obstacle(NamedTuple):
    """Why the `cuda` backend cannot run."""

    reason: str  # in sentences: the cause, and the fix
    has_card: bool  # whether there seems to be a GPU all the same


def gpu_obstacle(card: int | None = None) -> Obstacle | None:
    """None if the card, by default the current one, is usable. Tries a small product on it."""
    has_driver = shutil.which("nvidia-smi") is not None
    try:
        import cupy
    except ImportError as error:
        state = "is not installed" if error.name == "cupy" else f"does not load ({_gist(error)})"
        return Obstacle(f"CuPy {state}. {INSTALL}", has_driver)
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if getattr(error, "status", None) == NO_DEVICE:
            return Obstacle("CUDA finds no GPU. Check CUDA_VISIBLE_DEVICES.", False)
        if not cupy.cuda.runtime.driverGetVersion():
            advice = "Install one, or in Docker pass `--gpus all`."
            return Obstacle(f"There is no NVIDIA driver. {advice}", has_driver)
        advice = "Update the NVIDIA driver, or use the extra that suits it."
        return Obstacle(f"CUDA does not start ({_gist(error)}). {advice} {INSTALL}", True)
    if card is not None and card >= count:
        return Obstacle(f"There is no card {card}: CUDA finds {count}, numbered from 0.", True)
    try:
        with cupy.cuda.Device(card):
            square = cupy.ones((2, 2), np.float32)  # needs the compiler, and then cuBLAS
            (square @ square).get()
    except MemoryError:
        return Obstacle("The GPU has no free memory. Free some, or choose another card.", True)
    except Exception as error:  # each library that is missing or too old has its own kind
        return Obstacle(f"CuPy cannot run on the GPU ({_gist(error)}). {INSTALL}", True)
    return None


def usable_card(backend: str) -> int | None:
    """The card that "cuda:N" names, or None for "cuda". An error says why it cannot run."""
    number = backend.partition(":")[2]
    card = int(number) if number else None
    if obstacle := gpu_obstacle(card):
        raise RuntimeError(f"backend={backend!r} cannot run. {obstacle.reason}")
    return card


def on_current_card(array: Array) -> Array:
    """A dense CuPy array, copied if it is on another card."""
    import cupy

    if array.device.id == cupy.cuda.runtime.getDevice():
        return array
    # Between cards, CuPy copies only contiguous arrays, and orders nothing against the source.
    with array.device:
        array = cupy.asarray(array, order="C")
        cupy.cuda.get_current_stream().synchronize()
    copy = array.copy()
    cupy.cuda.get_current_stream().synchronize()
    return copy


def device_memory() -> tuple[int, int]:
    """The bytes that new arrays can have on the current card, and those of an idle one.

    Both keep to the limit of the caller's memory pool.
    """
    import cupy

    (free, total), pool = cupy.cuda.runtime.memGetInfo(), current_pool()
    limit = pool.get_limit() or total
    return min(free + pool.free_bytes(), limit - pool.used_bytes()), min(total, limit)


def current_pool() -> Any:
    """The pool that CuPy allocates from; the default one if the allocator is of another kind."""
    import cupy

    owner = getattr(cupy.cuda.get_allocator(), "__self__", None)
    return owner if isinstance(owner, cupy.cuda.MemoryPool) else cupy.get_default_memory_pool()


def _gist(error: Exception) -> str:
    return " ".join(str(error).replace("=", " ").split())[:300]
