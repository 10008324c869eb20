"""Refusing a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

# A container's limit, which the system's own figures do not show.
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def total_memory() -> int:
    """The bytes of memory that this process could have on an idle machine."""
    total = psutil.virtual_memory().total
    limit = CGROUP_LIMIT.read_text().strip() if CGROUP_LIMIT.exists() else ""
    return min(total, int(limit)) if limit.isdigit() else total


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def require_memory(needed: int, advice: str, free: int | None = None) -> None:
    """Raise MemoryError unless `needed` bytes are free, on the host unless `free` is given."""
    free = free_memory() if free is None else free
    if needed > free:
        raise MemoryError(
            f"This job needs {needed:,} bytes ({needed / 1e9:.1f} GB) of memory, "
            f"but {free / 1e9:.1f} GB are free. {advice}"
        )
