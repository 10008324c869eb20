"""How the kernels are compiled."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

_FOLDER = Path(__file__).parent
_SOURCES = [*sorted(_FOLDER.glob("*.py")), _FOLDER.parent / "listed" / "structs.py"]
# Numba notices a change only in a kernel's own file, so the cache's key takes in the others.
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]

# No kernel allocates, so none needs reference counts, which are slow in inner loops.
# Full fastmath would assume that there are no infinities.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"nsz"}}
_INNER = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": False}

inline = numba.njit(**{**_INNER, "forceinline": True})
helper = numba.njit(**_INNER)
# For sums whose order is free, so that they vectorise.
reduction = numba.njit(**{**_INNER, "fastmath": {"nsz", "reassoc", "contract"}})

NOTICE = "gpuap is compiling its kernels for this kind of input. That takes some seconds, once."
_announced = False


def kernel(function: Callable) -> Any:
    """A function that threads run without the GIL, compiled on first use and cached on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written
        dispatcher.enable_caching()
    compile_afresh = dispatcher._compiler.compile

    def compile_aloud(*signature: Any) -> Any:
        global _announced
        if not _announced:
            _announced = True
            logging.getLogger("gpuap").warning(NOTICE)
        return compile_afresh(*signature)

    dispatcher._compiler.compile = compile_aloud
    return dispatcher
