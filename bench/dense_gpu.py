"""What the `cuda` backend is held against: a dense float32 fit, and the floor under any such."""

from pathlib import Path
from typing import Any

import numpy as np

from gpuap.backends.cuda.launch import Program, blocks

FLOOR_BYTES = 20  # a pair and iteration: float32 s, r and a are read, and r and a written
PROGRAM = Program((Path(__file__).parent / "dense.cu").read_text("utf-8"))


class DenseRun:
    """Message passing on three n x n float32 matrices, for minus the squared distance."""

    def __init__(self, X: np.ndarray, preference: float, damping: float) -> None:
        import cupy

        points = cupy.asarray(X - X.mean(axis=0), np.float32)
        norms = (points * points).sum(axis=1)
        self.S = (2 * points) @ points.T
        self.S -= norms
        self.S -= norms[:, None]
        cupy.fill_diagonal(self.S, preference)
        self.R, self.A = cupy.zeros_like(self.S), cupy.zeros_like(self.S)
        self.columns, self.damping = list(cupy.zeros((2, len(X)), np.float32)), damping

    def step(self) -> None:
        n = len(self.S)
        self.columns.reverse()
        self.columns[1].fill(0)
        threads = min(1024, 32 * blocks(n, 32))
        matrices = self.S, self.R, self.A
        PROGRAM.launch("dense_step", n, threads, *matrices, *self.columns, n, self.damping)


def device_seconds(work: Any, repeats: int) -> float:
    """The time of one call on the device, after a first that is not timed."""
    import cupy

    work()
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1000 / repeats


def bandwidth(size: int) -> float:
    """The bytes a second that the card reads and writes in copying `size` bytes."""
    import cupy

    source, target = cupy.zeros((2, size // 8))
    return 2 * source.nbytes / device_seconds(lambda: cupy.copyto(target, source), 10)
