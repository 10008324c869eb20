"""The stand-ins for `cupy.cuda`: devices, streams, events and the memory pool."""

import itertools
import time

from .card import CARDS, counters, machine


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


def wait():
    counters.waits += 1


class Device:
    def __init__(self, device=None):
        self.id = machine.current.card if device is None else int(device)
        self._outer = []

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    def __enter__(self):
        self._outer.append(machine.current.card)
        return self.use()

    def __exit__(self, *error):
        machine.current.card = self._outer.pop()

    def use(self):
        setDevice(self.id)
        return self

    def synchronize(self):
        wait()

    @property
    def mem_info(self):
        with self:
            return memGetInfo()

    @property
    def compute_capability(self):
        return "{major}{minor}".format(**getDeviceProperties(self.id))

    @property
    def attributes(self):
        return {
            "MultiProcessorCount": getDeviceProperties(self.id)["multiProcessorCount"],
            "MaxThreadsPerBlock": 1024,
            "MaxSharedMemoryPerBlock": 48 * 1024,
            "WarpSize": 32,
        }


class Stream:
    """Work runs at once, so a stream only labels it."""

    _pointers = itertools.count()

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else 1 + next(self._pointers)
        self.device_id = -1 if null else machine.current.card
        self._outer = []

    def __enter__(self):
        self._outer.append(get_current_stream())
        return self.use()

    def __exit__(self, *error):
        self._outer.pop().use()

    def use(self):
        if self.device_id not in (-1, machine.current.card):
            raise RuntimeError(f"This stream was not created on device {machine.current.card}")
        machine.current.streams[machine.current.card] = self
        return self

    def synchronize(self):
        wait()

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event


Stream.null = Stream(null=True)


class Event:
    def __init__(self, block=False, disable_timing=False):
        self._time = None

    def record(self, stream=None):
        self._time = time.perf_counter()

    def synchronize(self):
        wait()


class MemoryPool:
    """A pool that keeps no freed block."""

    def used_bytes(self):
        return machine.used[machine.current.card]

    def total_bytes(self):
        return self.used_bytes()

    def free_bytes(self):
        return 0

    def malloc(self, size):
        raise NotImplementedError("The stand-in allocates arrays, not raw memory")

    def free_all_blocks(self, stream=None):
        pass

    def get_limit(self):
        return machine.pool_limit[machine.current.card]

    def set_limit(self, size=None, fraction=None):
        limit = int(fraction * machine.memory) if size is None else size
        machine.pool_limit[machine.current.card] = limit


_pool = MemoryPool()


def get_default_memory_pool():
    return _pool


def get_allocator():
    return _pool.malloc


def get_current_stream():
    return machine.current.streams.get(machine.current.card, Stream.null)


def get_elapsed_time(start_event, end_event):
    return 1000 * (end_event._time - start_event._time)


def is_available():
    return True


def getDeviceCount():
    return CARDS


def getDevice():
    return machine.current.card


def setDevice(device):
    getDeviceProperties(device)
    machine.current.card = device


def getDeviceProperties(device):
    if not 0 <= device < CARDS:
        raise CUDARuntimeError(101)  # cudaErrorInvalidDevice
    return {
        "name": b"Emulated GPU",
        "major": 9,
        "minor": 0,
        "multiProcessorCount": 2,
        "totalGlobalMem": machine.memory,
    }


def memGetInfo():
    return max(0, machine.memory - _pool.used_bytes()), machine.memory


def deviceSynchronize():
    wait()


def runtimeGetVersion():
    return 13000


def driverGetVersion():
    return 13000
