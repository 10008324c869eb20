"""Taking in other libraries' arrays, and those of other cards."""

import re
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpuap.arrays import is_sparse, on_device
from gpuap.backends.cuda.device import INSTALL, on_current_card, usable_card

DLPACK_GPUS = (2, 13)  # CUDA's own memory, and its managed memory


def adopted(X: Any) -> Any:
    """X as a CuPy array on the current card if it is a dense array on a GPU, else X itself.

    Another library's array loses its gradient either way, and its floats of under 32 bits, which
    NumPy or CuPy may not know, become float32. No other data is copied, except between cards.
    """
    if not _is_foreign(X):
        return on_current_card(X) if on_device(X) and not is_sparse(X) else X
    is_tensor = hasattr(X, "detach")
    X = X.detach() if is_tensor else X
    if re.search("float(16|8|4)", str(X.dtype)):
        X = X.float() if is_tensor else X.astype(np.float32)
    return X if _card(X) is None else on_current_card(_cupy_for(X).from_dlpack(X))


def card_of(X: Any, backend: Any = None) -> AbstractContextManager[Any]:
    """If X is on a GPU, a context whose current card is that of "cuda:N", or else X's own."""
    card = _card(X)
    if card is None:
        return nullcontext()
    cupy = _cupy_for(X)
    is_named = isinstance(backend, str) and re.fullmatch(r"cuda:\d+", backend)
    return cupy.cuda.Device(usable_card(backend) if is_named else card)


def _is_foreign(X: Any) -> bool:
    """Arrow's arrays have no dtype, and their DLPack calls fail on text and on missing values."""
    is_known = isinstance(X, np.ndarray) or on_device(X)
    return not is_known and hasattr(X, "__dlpack_device__") and hasattr(X, "dtype")


def _card(X: Any) -> int | None:
    if on_device(X):
        return (X.data if is_sparse(X) else X).device.id  # a sparse matrix's `device` only raises
    kind, card = X.__dlpack_device__() if _is_foreign(X) else (None, None)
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
