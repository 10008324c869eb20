"""The state of the emulated cards: memory, the current card and stream, and counters."""

import ctypes
import mmap
import threading
import weakref
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

CARDS = 2
POISON = 0x7F  # repeated, a huge integer or float
GUARD = bytes([POISON]) * 256

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class KernelError(RuntimeError):
    """A kernel did something whose result on a real card is undefined."""


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."
        )


@dataclass
class Counters:
    launches: int = 0  # of raw and elementwise kernels
    operations: int = 0  # array calls, each at least one launch on a real card
    waits: int = 0
    bytes_to_device: int = 0
    bytes_to_host: int = 0
    peak_bytes: int = 0
    kernels: Counter = field(default_factory=Counter)  # launches by name
    streams: Counter = field(default_factory=Counter)  # launches by (card, stream.ptr)

    def reset(self):
        self.__init__()


class Current(threading.local):
    def __init__(self):
        self.card = 0
        self.streams = {}


class Machine:
    def __init__(self):
        self.counters = Counters()
        self.exposed = weakref.WeakValueDictionary()  # allocations whose address was taken
        self.reset()

    def reset(self, memory=2**31, seed=0):
        self.memory = memory  # of each card
        self.used = [0] * CARDS
        self.pool_limit = [0] * CARDS
        self.current = Current()
        self.random = np.random.default_rng(seed)
        self.counters.reset()
        self.exposed.clear()

    def check_guards(self, kernel):
        for allocation in list(self.exposed.values()):
            if allocation.guard.tobytes() != GUARD:
                allocation.guard[:] = GUARD
                size = len(allocation)
                raise KernelError(f"{kernel} wrote outside a buffer of {size} bytes")


machine = Machine()
counters = machine.counters


class Allocation(np.ndarray):
    """The bytes of one device buffer. A guard comes before it, and an unreadable page after it."""

    charge = None

    @classmethod
    def fenced(cls, size):
        stop = -(-(len(GUARD) + size) // mmap.PAGESIZE) * mmap.PAGESIZE
        pages, start = mmap.mmap(-1, stop + mmap.PAGESIZE, mmap.MAP_PRIVATE), stop - size
        self = cls(size, np.uint8, pages, start)
        if _protect(ctypes.addressof(ctypes.c_char.from_buffer(pages, stop)), mmap.PAGESIZE, 0):
            raise OSError("mprotect failed")
        self.guard = memoryview(pages)[start - len(GUARD) : start]
        self.guard[:] = GUARD
        return self

    def __del__(self):
        if self.charge:
            used, size = self.charge
            used[self.card] -= size


def allocate(shape, dtype, order="C"):
    """An unfilled NumPy array that lies in a new allocation on the current card."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {dtype}")
    size = dtype.itemsize
    for length in shape:
        size *= int(length)
    card, used = machine.current.card, machine.used
    charged = -(-size // 512) * 512  # CuPy's pool rounds likewise
    if used[card] + charged > min(machine.memory, machine.pool_limit[card] or machine.memory):
        raise OutOfMemoryError(charged, used[card], machine.pool_limit[card])

    allocation = Allocation.fenced(size)
    allocation.card, allocation.charge = card, (used, charged)
    used[card] += charged
    counters.peak_bytes = max(counters.peak_bytes, used[card])
    return np.ndarray(shape, dtype, allocation, order=order)


def allocation_of(values):
    """The allocation in which a NumPy array lies, or None if it is on the host."""
    while values is not None and not isinstance(values, Allocation):
        values = getattr(values, "base", None)
    return values
