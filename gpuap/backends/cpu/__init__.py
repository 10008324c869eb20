"""The `cpu` backend: Numba kernels on a team of threads."""

from gpuap.backends.cpu.kernels import CpuKernels

__all__ = ["CpuKernels"]
