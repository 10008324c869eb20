"""A user's own similarity, on any objects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuap import inputs
from gpuap.arrays import is_sparse, spans, to_host
from gpuap.similarity.measure import Blocks, Measure
from gpuap.similarity.stored import filled, stored
from gpuap.sources import Source

ON_BLOCKS = (
    "gpuap calls an affinity function on blocks, as f(items_a, items_b). If yours compares two "
    "single items, pass gpuap.similarity.Pairwise(f)."
)


@dataclass(frozen=True, repr=False)
class Function(Measure):
    """A function `f(items_a, items_b)` that returns the len(a) x len(b) array of similarities.

    The items are parts of X, in the same kind of container. Minus infinity is a missing link.
    `affinity=f` means `Function(f)`. With `symmetric`, a fit skips most mirror images of pairs.
    """

    function: Callable[[Any, Any], Any]
    symmetric: bool = False

    def __post_init__(self) -> None:
        self._require("function", callable(self.function), "callable")
        self._require_choice("symmetric", (False, True))

    @property
    def takes_objects(self) -> bool:
        return True

    def source(self, X: Any) -> Source:
        return stored(filled(self.blocks(X, X), inputs.count_rows(X), self.symmetric))

    def blocks(self, X: Any, Y: Any) -> Blocks:
        _require_sequence(X)
        _require_sequence(Y)

        def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            S, candidates = np.empty((len(rows), len(columns))), inputs.take_rows(Y, columns)
            for span in spans(*S.shape):
                result = self._evaluate(inputs.take_rows(X, rows[span]), candidates)
                S[span] = _as_block(result, S[span].shape)
            if not (S < np.inf).all():
                i, k = np.argwhere(~(S < np.inf))[0]
                raise ValueError(
                    f"The affinity function gave {S[i, k]} for items {rows[i]} and {columns[k]}. "
                    "Similarities cannot be NaN or plus infinity; minus infinity is a missing link."
                )
            S[S < inputs.ABYSS] = -np.inf
            return S

        return block

    def _evaluate(self, items_a: Any, items_b: Any) -> Any:
        try:
            return self.function(items_a, items_b)
        except (TypeError, AttributeError, ValueError) as error:
            error.add_note(ON_BLOCKS)
            raise


@dataclass(frozen=True, repr=False)
class Pairwise(Function):
    """A function `f(a, b)` that returns the similarity of two single items, or two rows."""

    def _evaluate(self, items_a: Any, items_b: Any) -> Any:
        candidates = _singly(items_b)
        return [[self.function(a, b) for b in candidates] for a in _singly(items_a)]


def _singly(items: Any) -> list[Any]:
    return [row for _, row in items.iterrows()] if hasattr(items, "iterrows") else list(items)


def _require_sequence(items: Any) -> None:
    if isinstance(items, str | bytes | Mapping) or not hasattr(items, "__getitem__"):
        raise ValueError(
            "X must be a list, array, Series or DataFrame of items, "
            f"not a {type(items).__name__}. Put the items in a list."
        )


def _as_block(result: Any, shape: tuple[int, ...]) -> np.ndarray:
    if is_sparse(result):
        raise ValueError(
            "The affinity function returned a sparse matrix, whose gaps could mean 0 or no link. "
            "Return a dense array, with minus infinity for a missing link."
        )
    S = np.asarray(to_host(result))
    if S.dtype.kind not in "biufO":
        raise ValueError(
            f"The affinity function must return real numbers, not values of type {S.dtype}."
        )
    if S.shape != shape:
        raise ValueError(
            f"The affinity function must return an array of shape {shape} for {shape[0]} and "
            f"{shape[1]} items, but returned shape {S.shape}. {ON_BLOCKS}"
        )
    return S
