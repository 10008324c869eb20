"""Run as the image's Python starts, so that the kernels compiled into it serve on other hosts.

Numba keys its cache by the exact processor, unless it is told to compile for a family of them.
"""

import os

X86_64_V3 = {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"}

with open("/proc/cpuinfo") as cpuinfo:
    flags = next((line.split() for line in cpuinfo if line.startswith("flags")), [])

os.environ.setdefault("NUMBA_CPU_NAME", "x86-64-v3" if X86_64_V3.issubset(flags) else "generic")
os.environ.setdefault("NUMBA_CPU_FEATURES", "")
