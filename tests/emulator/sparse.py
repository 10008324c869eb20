"""The stand-in for `cupyx.scipy.sparse`: device arrays inside, SciPy for the work."""

import numpy as np
import scipy.sparse

from .array import asarray, ndarray, unwrap, wrap
from .card import counters
from .runtime import wait


def _to_scipy(x):
    if isinstance(x, _matrix):
        return x._scipy(unwrap)
    return tuple(map(_to_scipy, x)) if isinstance(x, tuple) else unwrap(x)


def _from_scipy(result):
    counters.operations += 1
    if not scipy.sparse.issparse(result):
        return wrap(result if type(result) is np.ndarray else np.array(result))
    matrix = object.__new__(FORMATS[result.format])
    matrix._fill(result, wrap)
    return matrix


class spmatrix:
    pass


class _matrix(spmatrix):
    __array_priority__ = 101
    __array_ufunc__ = None

    def __init__(self, arg1, shape=None, dtype=None, copy=False):
        from_host = scipy.sparse.issparse(arg1)
        build = getattr(scipy.sparse, f"{self.format}_matrix")
        matrix = build(arg1 if from_host else _to_scipy(arg1), shape=shape, dtype=dtype, copy=copy)
        self._fill(matrix, asarray if from_host else wrap)

    def _fill(self, matrix, to_device):
        if matrix.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        self._shape = matrix.shape
        for part in self._parts:
            setattr(self, part, to_device(getattr(matrix, part)))

    def _scipy(self, to_numpy):
        data, *index = (to_numpy(getattr(self, part)) for part in self._parts)
        parts = (data, tuple(index)) if self.format == "coo" else (data, *index)
        return getattr(scipy.sparse, f"{self.format}_matrix")(parts, shape=self.shape)

    def _call(self, name, *args):
        operands = [_to_scipy(x) if name in BINARY else x for x in args]
        return _from_scipy(getattr(_to_scipy(self), name)(*operands))

    def _change(self, name):
        matrix = _to_scipy(self)
        getattr(matrix, name)()
        wait()
        self._fill(matrix, wrap)

    ndim = 2
    shape = property(lambda self: self._shape)
    dtype = property(lambda self: self.data.dtype)
    nnz = property(lambda self: self.data.size)
    T = property(lambda self: self.transpose())

    @property
    def device(self):
        raise NotImplementedError  # as in CuPy

    def get(self, stream=None):
        return self._scipy(ndarray.get)

    def astype(self, dtype):
        return self._call("astype", dtype)

    def sum(self, axis=None):
        return self._call("sum", axis)

    def power(self, n):
        return self._call("power", n)

    def tocsr(self, copy=False):
        return self._call("tocsr", copy)

    def tocsc(self, copy=False):
        return self._call("tocsc", copy)

    def tocoo(self, copy=False):
        return self._call("tocoo", copy)

    def sum_duplicates(self):
        self._change("sum_duplicates")

    def eliminate_zeros(self):
        self._change("eliminate_zeros")


class _compressed(_matrix):
    _parts = ("data", "indices", "indptr")
    has_canonical_format = property(lambda self: _to_scipy(self).has_canonical_format)
    has_sorted_indices = property(lambda self: _to_scipy(self).has_sorted_indices)

    def sort_indices(self):
        self._change("sort_indices")

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        wait()
        index = tuple(part if isinstance(part, slice) else unwrap(part) for part in parts)
        return self._call("__getitem__", index if isinstance(key, tuple) else index[0])


class csr_matrix(_compressed):
    __module__ = "cupyx.scipy.sparse"
    format = "csr"


class csc_matrix(_compressed):
    __module__ = "cupyx.scipy.sparse"
    format = "csc"


class coo_matrix(_matrix):
    __module__ = "cupyx.scipy.sparse"
    format = "coo"
    _parts = ("data", "row", "col")


FORMATS = {"csr": csr_matrix, "csc": csc_matrix, "coo": coo_matrix}
UNARY = ["toarray", "transpose", "copy", "diagonal", "__neg__", "__abs__"]
BINARY = ["dot", "multiply", "__matmul__", "__rmatmul__", "__mul__", "__rmul__", "__truediv__"]
BINARY += ["__add__", "__sub__"]


def _method(name):
    if name in UNARY:
        return lambda self: self._call(name)
    return lambda self, other, /: self._call(name, other)


for _name in UNARY + BINARY:
    setattr(_matrix, _name, _method(_name))


def issparse(x):
    return isinstance(x, _matrix)
