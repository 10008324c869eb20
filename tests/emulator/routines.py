"""The stand-in's array functions: tables of CuPy's signatures, each served by NumPy's twin."""

import functools
import inspect
import re

import numpy as np

from .array import ndarray, unwrap, wrap
from .card import counters
from .runtime import wait

# `name=` is optional, and `*` starts the keyword-only parameters.
FUNCTIONS = """
zeros(shape dtype= order=)  ones(shape dtype= order=)  full(shape fill_value dtype= order=)
zeros_like(a dtype= order= * shape=)  ones_like(a dtype= order= * shape=)
full_like(a fill_value dtype= order= * shape=)  arange(start stop= step= dtype=)
linspace(start stop num= endpoint= * dtype=)  eye(N M= k= dtype=)  identity(n dtype=)
copy(a order=)  ascontiguousarray(a dtype=)  asfortranarray(a dtype=)
copyto(dst src casting= where=)  diag(v k=)  triu(m k=)  tril(m k=)  triu_indices(n k=)
concatenate(tup axis= out= * dtype=)  stack(tup axis=)  hstack(tup)  vstack(tup)
column_stack(tup)  append(arr values axis=)  repeat(a repeats axis=)  tile(A reps)
reshape(a shape)  ravel(a order=)  transpose(a axes=)  swapaxes(a axis1 axis2)
broadcast_to(array shape)  expand_dims(a axis)  squeeze(a axis=)  flip(a axis=)
roll(a shift axis=)  diagonal(a offset=)  fill_diagonal(a val)  trace(a offset=)
sum(a axis= dtype= out= keepdims=)  prod(a axis= dtype= out= keepdims=)
mean(a axis= dtype= out= keepdims=)  nansum(a axis= dtype= out= keepdims=)
nanmean(a axis= dtype= out= keepdims=)  average(a axis= weights=)
var(a axis= dtype= out= ddof= keepdims=)  std(a axis= dtype= out= ddof= keepdims=)
max(a axis= out= keepdims=)  min(a axis= out= keepdims=)  ptp(a axis= out= keepdims=)
amax(a axis= out= keepdims=)  amin(a axis= out= keepdims=)
nanmax(a axis= out= keepdims=)  nanmin(a axis= out= keepdims=)
argmax(a axis= * out= keepdims=)  argmin(a axis= * out= keepdims=)
all(a axis= out= keepdims=)  any(a axis= out= keepdims=)  count_nonzero(a axis=)
median(a axis= * keepdims=)  quantile(a q axis= * method= keepdims=)
percentile(a q axis= * method= keepdims=)
cumsum(a axis= dtype= out=)  cumprod(a axis= dtype= out=)  diff(a n= axis= prepend= append=)
sort(a axis= kind=)  argsort(a axis= kind=)  lexsort(keys)
partition(a kth axis=)  argpartition(a kth axis=)  searchsorted(a v side= sorter=)
bincount(x weights= minlength=)  histogram(x bins= range=)
unique(ar return_index= return_inverse= return_counts= axis=)
isin(element test_elements assume_unique= invert=)  setdiff1d(ar1 ar2)  union1d(arr1 arr2)
nonzero(a)  flatnonzero(a)  argwhere(a)  where(condition x y)
take(a indices axis= out=)  take_along_axis(a indices axis)
put_along_axis(arr indices values axis)  clip(a a_min a_max out=)  round(a decimals= out=)
nan_to_num(x copy= nan= posinf= neginf=)  isneginf(x)  isposinf(x)
isclose(a b rtol= atol= equal_nan=)  allclose(a b rtol= atol= equal_nan=)
array_equal(a1 a2 equal_nan=)  dot(a b out=)  outer(a b out=)  tensordot(a b axes=)
"""
LINALG = """
norm(x ord= axis= keepdims=)  eigh(a UPLO=)  eigvalsh(a UPLO=)  svd(a full_matrices= compute_uv=)
qr(a mode=)  cholesky(a)  solve(a b)  inv(a)  pinv(a rcond=)
"""
METHODS = """
sum prod mean var std max min ptp argmax argmin all any cumsum cumprod argsort argpartition
searchsorted nonzero take repeat ravel squeeze swapaxes diagonal trace round dot
"""
UFUNCS = """
abs absolute add arccos arcsin arctan arctan2 bitwise_and bitwise_or bitwise_xor cbrt ceil copysign
cos deg2rad degrees divide equal exp exp2 expm1 fabs floor floor_divide fmax fmin fmod frexp
greater greater_equal hypot invert isfinite isinf isnan ldexp left_shift less less_equal log log10
log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum mod multiply
negative nextafter not_equal positive power rad2deg radians reciprocal remainder right_shift rint
sign signbit sin sqrt square subtract tan tanh true_divide trunc
"""

# These parameters take host values. Any other takes a device array or a scalar.
HOST_PARAMETERS = """
shape dtype order start stop step num endpoint N M n k casting axis axis1 axis2 axes reps shift
offset keepdims ddof method kind kth side minlength range return_index return_inverse return_counts
assume_unique invert decimals copy rtol atol equal_nan ord UPLO full_matrices compute_uv mode rcond
"""
# The host needs a value from the device to finish these.
WAITING = "nonzero flatnonzero argwhere unique bincount histogram setdiff1d union1d nanmax nanmin"
KEEPING_ORDER = "zeros ones full zeros_like ones_like full_like copy asfortranarray"

# The types for which CuPy's `ufunc.at` has an atomic operation.
AT_TYPES = {
    "add": "int32 int64 uint32 uint64 float16 float32 float64",
    "maximum": "int32 int64 uint32 uint64 float32 float64",
    "minimum": "int32 int64 uint32 uint64 float32 float64",
}
ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "mod": "remainder",
    "floordiv": "floor_divide", "pow": "power", "and": "bitwise_and", "or": "bitwise_or",
    "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift", "matmul": "matmul",
}  # fmt: skip
OTHER_OPERATORS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert",
}  # fmt: skip

_host_parameters = set(HOST_PARAMETERS.split())


def _compute(function, operands, options, out=None, keep_order=False):
    counters.operations += 1
    with np.errstate(all="ignore"):  # a card gives no warnings
        if out is None:
            return wrap(function(*operands, **options), keep_order)
        function(*operands, **options, out=unwrap(out))
        return out


def _argument(name, value):
    if name in _host_parameters:
        parts = value if isinstance(value, tuple | list) else [value]
        if any(isinstance(part, ndarray) for part in parts):
            raise TypeError(f"{name} must be a host value, not a device array")
        return value
    if name == "tup":
        return [unwrap(part) for part in value]
    if name == "q" and isinstance(value, tuple | list):
        return value
    if name == "repeats" and isinstance(value, ndarray):
        wait()
    return unwrap(value)


def _signature(text):
    parameters, kind = [], inspect.Parameter.POSITIONAL_OR_KEYWORD
    for word in text.split():
        if word == "*":
            kind = inspect.Parameter.KEYWORD_ONLY
        else:
            default = None if word.endswith("=") else inspect.Parameter.empty
            parameters.append(inspect.Parameter(word.rstrip("="), kind, default=default))
    return inspect.Signature(parameters)


def _function(twin, name, signature):
    required = [p.name for p in signature.parameters.values() if p.default is p.empty]
    waits, keep_order = name in WAITING.split(), name in KEEPING_ORDER.split()

    def function(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        out, first = given.pop("out", None), given[required[0]]
        if required[0] not in {*_host_parameters, "tup"} and not isinstance(first, ndarray):
            raise TypeError(f"{name} needs a device array, not {type(first)}")
        options = {key: _argument(key, value) for key, value in given.items()}
        if "kind" in signature.parameters:
            if options.get("kind") not in (None, "stable"):
                raise ValueError("kind can only be None or 'stable'")
            options["kind"] = "stable"
        if waits:
            wait()
        operands = [options.pop(key) for key in required]
        return _compute(twin, operands, options, out, keep_order)

    function.__name__, function.__signature__ = name, signature
    return function


def _functions(table, twins):
    return {
        name: _function(getattr(twins, name), name, _signature(parameters))
        for name, parameters in re.findall(r"(\w+)\((.*?)\)", table)
    }


class ufunc:
    def __init__(self, name):
        self._twin = getattr(np, name)

    def __call__(self, *args, out=None, dtype=None):
        if len(args) == self._twin.nin + 1:
            *args, out = args
        return _compute(self._twin, [unwrap(x) for x in args], {"dtype": dtype}, out)

    def outer(self, A, B):
        return _compute(self._twin.outer, [unwrap(A), unwrap(B)], {})

    def at(self, a, indices, b=None):
        self._require("at", a.dtype.name in AT_TYPES.get(self._twin.__name__, "").split())
        index = tuple(map(unwrap, indices)) if isinstance(indices, tuple) else unwrap(indices)
        _compute(self._twin.at, [unwrap(a), index, unwrap(b)], {})

    def reduceat(self, array, indices, axis=0):
        self._require("reduceat", self._twin is np.add)
        return _compute(self._twin.reduceat, [unwrap(array), unwrap(indices), axis], {})

    def _require(self, method, supported):
        if not supported:
            raise NotImplementedError(f"CuPy has no {self._twin.__name__}.{method} for this type")


def matmul(*args, out=None):
    return _compute(np.matmul, [unwrap(x) for x in args], {}, out)


def einsum(*operands):
    return _compute(np.einsum, [operands[0], *map(unwrap, operands[1:])], {})


def result_type(*arrays_and_dtypes):
    return np.result_type(*(x.dtype if isinstance(x, ndarray) else x for x in arrays_and_dtypes))


def ix_(*args):
    return wrap(np.ix_(*map(unwrap, args)))


def ndim(a):
    return a.ndim if isinstance(a, ndarray) else np.ndim(a)


def shares_memory(a, b):
    return np.shares_memory(a._values, b._values)


linalg = _functions(LINALG, np.linalg)
functions = {
    **_functions(FUNCTIONS, np),
    **{name: ufunc(name) for name in UFUNCS.split()},
    **{f.__name__: f for f in (matmul, einsum, result_type, ix_, ndim, shares_memory)},
}


def _operator(function, reflected=False, in_place=False):
    def method(self, *other):
        if other and type(other[0]).__module__.startswith("cupyx"):
            return NotImplemented
        operands = (*other, self) if reflected else (self, *other)
        return function(*operands, out=self if in_place else None)

    return method


def _clip(self, min=None, max=None, out=None):
    return functions["clip"](self, min, max, out)


def _add_methods():
    ndarray.clip = _clip
    for name in METHODS.split():
        setattr(ndarray, name, functions[name])
    for symbol, name in (ARITHMETIC | OTHER_OPERATORS).items():
        operator = functools.partial(_operator, functions[name])
        setattr(ndarray, f"__{symbol}__", operator())
        if symbol in ARITHMETIC:
            setattr(ndarray, f"__r{symbol}__", operator(reflected=True))
        if symbol in ARITHMETIC and symbol != "matmul":
            setattr(ndarray, f"__i{symbol}__", operator(in_place=True))


_add_methods()
