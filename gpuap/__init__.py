"""Exact, fast affinity propagation, and additive box clustering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuap.backends.sharded import Dask as Dask
    from gpuap.boxes import BoxClustering as BoxClustering
    from gpuap.estimator import AffinityPropagation as AffinityPropagation
    from gpuap.functions import affinity_propagation as affinity_propagation
    from gpuap.functions import preference_path as preference_path
    from gpuap.functions import preference_range as preference_range
    from gpuap.hierarchy import Hierarchy as Hierarchy
    from gpuap.sampled import leveraged as leveraged

__version__ = "0.1.0"

# Names load on first use, so that `gpuap --help` imports no numeric library.
_HOMES = {
    "AffinityPropagation": "gpuap.estimator",
    "BoxClustering": "gpuap.boxes",
    "Dask": "gpuap.backends.sharded",
    "Hierarchy": "gpuap.hierarchy",
    "affinity_propagation": "gpuap.functions",
    "leveraged": "gpuap.sampled",
    "preference_path": "gpuap.functions",
    "preference_range": "gpuap.functions",
}
_MODULES = ("plot", "similarity")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _MODULES:
        return import_module(f"gpuap.{name}")
    raise AttributeError(f"module 'gpuap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
