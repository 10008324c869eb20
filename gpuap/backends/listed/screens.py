"""Blocks of raw values by matrix products, where those beat taking each pair's differences."""

import os
from collections.abc import Callable

import numpy as np

from gpuap.arrays import Array, array_module, on_device, spans, to_host
from gpuap.backends.listed.layout import padded
from gpuap.backends.listed.structs import Field, Screen
from gpuap.sources import Points, Source, SparsePoints
from gpuap.sources.points import FEW_FEATURES

# Given some rows, returns a function from a slice of the columns to their Screen.
type Screener = Callable[[Array], Callable[[slice], Screen]]


def screener_of(source: Source, field: Field) -> Screener | None:
    if isinstance(source, SparsePoints):
        return None if on_device(field.weights) else _sparse(source, field)  # a GPU has a kernel
    if isinstance(source, Points) and not source.manhattan and field.points.shape[1] > FEW_FEATURES:
        return _dense(field.points)
    return None


def _dense(points: Array) -> Screener:
    """-|x - y|^2 as one float32 product of [2x, -|x|^2, -1] and [y, 1, |y|^2], rounded upward."""
    xp, (n, width) = array_module(points), points.shape
    centre = xp.median(points[:: 1 + n // 256].astype(float), axis=0)
    reach = float(xp.maximum(points.max(axis=0) - centre, centre - points.min(axis=0)).max())
    shrink = 2.0 ** -int(np.frexp(reach)[1])
    right, slack = xp.zeros((padded(n), width + 2), np.float32), xp.zeros(padded(n))
    # On request, CuPy cuts the factors of a float32 product to 11 bits.
    coarse = xp is not np and int(os.environ.get("CUPY_TF32", "0")) > 0
    rounding = (2 * width + 16) * 2.0 ** (-23 if coarse else -24) + coarse * 2.0**-8
    for span in spans(n, width, cells=2**16 if xp is np else 2**24):
        x = (points[span] - centre) * shrink
        norms = xp.einsum("ij,ij->i", x, x)
        error = rounding * norms + 1e-30  # of rounding, and of underflow
        right[span, :width], right[span, width], right[span, -1] = x, 1, norms - error
        slack[span] = 2 * error / shrink**2

    def screener(rows: Array) -> Callable[[slice], Screen]:
        left = 2 * right[rows]
        left[:, width], left[:, -1] = -right[rows, -1], -1
        return lambda columns: Screen(left @ right[columns].T, shrink**-2, slack)

    return screener


def _sparse(source: SparsePoints, field: Field) -> Screener:
    xp, X = array_module(field.weights), to_host(source.data)
    norms, slack = to_host(source.norms), xp.zeros(padded(source.n))
    transposed: dict[int, Array] = {}

    def screener(rows: Array) -> Callable[[slice], Screen]:
        index = to_host(rows)
        left = 2 * X[index]

        def screen(columns: slice) -> Screen:
            if columns.start not in transposed:
                transposed[columns.start] = X[columns].T.tocsr()
            dots = (left @ transposed[columns.start]).toarray()
            dots -= norms[index, None] + norms[columns]
            values = np.zeros((len(index), columns.stop - columns.start))
            np.minimum(dots, 0, out=values[:, : dots.shape[1]])
            return Screen(xp.asarray(values), 1.0, slack)

        return screen

    return screener
