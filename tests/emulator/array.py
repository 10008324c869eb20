"""The stand-in's array type, and the calls that move data to and from it."""

import operator
import sys
from types import SimpleNamespace

import numpy as np

from .card import POISON, allocate, allocation_of, counters, machine
from .runtime import Device, wait

SCALARS = (bool, int, float, complex, np.number, np.bool_)
DLPACK_CUDA = 2


class ndarray:
    """A device array. `routines` adds its operators and the methods that mirror functions."""

    __module__ = "cupy"
    __slots__ = ("__weakref__", "_allocation", "_pointer", "_values")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, *, order="C"):
        shape = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
        self._values = values = allocate(shape, float if dtype is None else dtype, order)
        self._allocation = allocation_of(values)
        if values.dtype.kind in "iu":
            values.fill(int.from_bytes(bytes([POISON]) * values.itemsize))
        else:
            values.fill(np.nan)

    @property
    def T(self):
        return wrap(self._values.T)

    @property
    def device(self):
        return Device(self._allocation.card)

    @property
    def flags(self):
        flags = self._values.flags
        return Flags(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def data(self):
        if not hasattr(self, "_pointer"):
            machine.exposed[id(self._allocation)] = self._allocation
            address = self._values.ctypes.data if self.size else 0
            self._pointer = SimpleNamespace(ptr=address, device_id=self._allocation.card)
        return self._pointer

    def get(self, stream=None, order="C", out=None):
        wait()
        counters.bytes_to_host += self.nbytes
        if out is None:
            return self._values.copy(order)
        _require_alike(self, out)
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        _require_alike(self, arr)
        counters.bytes_to_device += self.nbytes
        self._values[...] = arr

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self, order="C"):
        return self.get().tobytes(order)

    def astype(self, dtype, order="K", *, copy=True):
        unwrap(self)
        return array(self, dtype, copy, order)

    def copy(self, order="C"):
        return array(self, order=order)

    def view(self, dtype=None):
        return wrap(self._values.view(self.dtype if dtype is None else dtype))

    def reshape(self, *shape, order="C"):
        return wrap(self._values.reshape(*shape, order=order))

    def transpose(self, *axes):
        return wrap(self._values.transpose(*axes))

    def flatten(self, order="C"):
        return wrap(unwrap(self).flatten(order))

    def fill(self, value):
        self[...] = value

    def sort(self, axis=-1):
        unwrap(self).sort(axis)

    def partition(self, kth, axis=-1):
        unwrap(self).partition(kth, axis)

    def __getitem__(self, key):
        key = _index(key)
        if any(isinstance(part, np.ndarray | list) for part in key):
            counters.operations += 1
            return wrap(unwrap(self)[key])
        # A trailing ellipsis makes an element a 0-d view, as in CuPy.
        return wrap(self._values[key if Ellipsis in key else (*key, ...)])

    def __setitem__(self, key, value):
        counters.operations += 1
        key, value, values = _index(key), unwrap(value), unwrap(self)
        if len(key) == 1 and np.ndim(key[0]) == 1 and np.asarray(key[0]).dtype.kind in "iu":
            # Of several writes to one place, any may win on a card.
            order = machine.random.permutation(len(key[0]))
            if np.ndim(value) == self.ndim and len(value) == len(order):
                key, value = np.asarray(key[0])[order], value[order]
        values[key] = value

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, format_spec):
        return format(self.get(), format_spec)

    def __repr__(self):
        return f"device {self._values!r}"

    def __reduce__(self):
        return array, (self.get(),)

    def __array__(self, dtype=None, copy=None):
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. "
            "Please use `.get()` to construct a NumPy array explicitly."
        )

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        twin = getattr(sys.modules["cupy"], ufunc.__name__, None)
        if not hasattr(twin, method):
            return NotImplemented
        if ufunc.__name__.startswith(("less", "greater", "equal", "not_equal")):
            # NumPy turns the scalar of `scalar < array` into a 0-d array.
            inputs = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs]
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return getattr(twin, method)(*inputs, **kwargs)

    def __array_function__(self, func, types, args, kwargs):
        module = sys.modules.get(func.__module__.replace("numpy", "cupy"))
        twin = getattr(module, func.__name__, None)
        return NotImplemented if twin is None else twin(*args, **kwargs)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return SimpleNamespace(device_values=self._values)

    def __dlpack_device__(self):
        return DLPACK_CUDA, self._allocation.card


for _name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_values.{_name}")))


class Flags(SimpleNamespace):
    def __getitem__(self, name):
        return {"C_CONTIGUOUS": self.c_contiguous, "F_CONTIGUOUS": self.f_contiguous}[name]


def _require_alike(device, host):
    if not isinstance(host, np.ndarray) or (host.shape, host.dtype) != (device.shape, device.dtype):
        raise TypeError(f"Expected a NumPy array of shape {device.shape} and type {device.dtype}")


def _index(key):
    parts = key if isinstance(key, tuple) else (key,)
    parts = tuple(unwrap(p) if isinstance(p, ndarray | np.ndarray) else p for p in parts)
    if any(isinstance(part, np.ndarray) and part.dtype == bool for part in parts):
        wait()  # for the number of true entries
    return parts


def unwrap(x):
    """The NumPy value of an operand, which must be a scalar or lie on the current card."""
    if isinstance(x, ndarray):
        if x._allocation.card != machine.current.card:
            raise ValueError(
                f"The array is on device {x._allocation.card}, "
                f"but the current device is {machine.current.card}"
            )
        return x._values
    if x is None or isinstance(x, SCALARS):
        return x
    raise TypeError(f"Unsupported type {type(x)} in a device operation")


def wrap(values, keep_order=False):
    """A NumPy result as a device array: itself if it is a view of one, else a copy."""
    if isinstance(values, tuple | list):
        return tuple(map(wrap, values))
    if values is None:
        return None
    result = object.__new__(ndarray)
    if allocation_of(values) is None:
        values = np.asarray(values)
        order = "F" if keep_order and values.flags.fnc else "C"
        result._values = allocate(values.shape, values.dtype, order)
        result._values[...] = values
    else:
        result._values = values
    result._allocation = allocation_of(result._values)
    return result


def array(obj, dtype=None, copy=True, order="K", *, ndmin=0):
    if isinstance(obj, list | tuple) and obj and all(isinstance(x, ndarray) for x in obj):
        source, copy = [unwrap(x) for x in obj], True
    elif isinstance(obj, ndarray):
        source, elsewhere = obj._values, obj._allocation.card != machine.current.card
        if elsewhere and order != "C" and not source.flags.forc:
            raise NotImplementedError("CuPy cannot copy non-contiguous array between devices.")
        copy = copy or elsewhere
    else:
        values = np.array(obj, dtype, order=order or "K", ndmin=ndmin)
        counters.bytes_to_device += values.nbytes
        return wrap(values, keep_order=True)
    values = np.array(source, dtype, copy=copy or None, order=order or "K", ndmin=ndmin)
    if values is source:
        return obj
    counters.operations += 1
    return wrap(values, keep_order=True)


def asarray(a, dtype=None, order=None):
    return array(a, dtype, None, order)


def asnumpy(a, stream=None, order="C"):
    return a.get(order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def empty(shape, dtype=float, order="C"):
    return ndarray(shape, dtype, order=order)


def empty_like(prototype, dtype=None, *, shape=None):
    values = unwrap(prototype)
    order = "F" if values.flags.fnc else "C"
    dtype = values.dtype if dtype is None else dtype
    return empty(values.shape if shape is None else shape, dtype, order)


def from_dlpack(array):
    """A view of an object that hands on the DLPack calls of a stand-in array."""
    if array.__dlpack_device__()[0] != DLPACK_CUDA:
        raise BufferError("The array is not on a CUDA device")
    return wrap(array.__dlpack__(stream=None).device_values)


def get_array_module(*args):
    on_device = any(type(x).__module__.startswith("cupy") for x in args)
    return sys.modules["cupy"] if on_device else np
