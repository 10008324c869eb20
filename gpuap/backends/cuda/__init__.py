"""The `cuda` backend: the sources in kernels/, launched through CuPy."""

from gpuap.backends.cuda.device import Obstacle, device_memory, gpu_obstacle
from gpuap.backends.cuda.kernels import CudaKernels
from gpuap.backends.cuda.opening import open_cuda

__all__ = ["CudaKernels", "Obstacle", "device_memory", "gpu_obstacle", "open_cuda"]
