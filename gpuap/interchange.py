"""Taking in other libraries' arrays."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpuap.arrays import on_device
from gpuap.backends.cuda.device import INSTALL

DLPACK_GPUS = (2, 13)  # CUDA's own memory, and its managed memory


def adopted(X: Any) -> Any:
    """X as a CuPy array if it is another library's array on a GPU, else X itself.

    Either way it loses its gradient, and floats of under 32 bits, which NumPy or CuPy may not
    know, become float32. No other data is copied.
    """
    if isinstance(X, np.ndarray) or on_device(X) or not hasattr(X, "__dlpack_device__"):
        return X
    is_tensor = hasattr(X, "detach")
    X = X.detach() if is_tensor else X
    if "float" in str(X.dtype) and X.dtype.itemsize < 4:
        X = X.float() if is_tensor else X.astype(np.float32)
    return _cupy_for(X).from_dlpack(X) if _card(X) is not None else X


def card_of(X: Any) -> AbstractContextManager[Any]:
    """A context in which the card that holds X, if any does, is the current one."""
    card = _card(X)
    return nullcontext() if card is None else _cupy_for(X).cuda.Device(card)


def _card(X: Any) -> int | None:
    if on_device(X):
        return X.device.id
    kind, card = X.__dlpack_device__() if hasattr(X, "__dlpack_device__") else (None, None)
    return card if kind in DLPACK_GPUS else None


def _cupy_for(X: Any) -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            f"X is a {type(X).__name__} on a GPU, and reading it there needs CuPy. {INSTALL} "
            "Or move X to the host."
        ) from error
    return cupy
