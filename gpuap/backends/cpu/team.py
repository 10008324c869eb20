"""Threads that share out tasks. The caller is one of them, so Ctrl-C is heard between tasks."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from joblib import cpu_count


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is all cores and -2 all but one. So is None all cores."""
    cores = cpu_count()
    return n_jobs if n_jobs and n_jobs > 0 else max(1, cores + 1 + (n_jobs or -1))


class Team:
    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(max(1, size - 1), "gpuap")

    def run(self, work: Callable[[Any, int], None], tasks: Iterable[Any]) -> None:
        """Call work(task, member) for every task. No member does two at once."""
        queue = list(tasks)[::-1]

        def serve(member: int) -> None:
            try:
                for task in _drained(queue):
                    work(task, member)
            finally:
                queue.clear()  # after an error, the others stop too

        others = [self._pool.submit(serve, m) for m in range(1, min(self.size, len(queue)))]
        try:
            serve(0)
        finally:
            wait([other for other in others if not other.cancel()])
        for other in others:
            if not other.cancelled():
                other.result()

    def shares(self, items: range, grain: int, most: int) -> Iterator[tuple[int, int]]:
        """Spans of whole grains that cover `items`, and shrink so that members end together."""
        start = items.start
        while start < items.stop:
            fair = (items.stop - start) // (2 * self.size - 1)
            stop = min(items.stop, start + grain * max(1, -(-min(fair, most) // grain)))
            yield start, stop
            start = stop


def _drained(queue: list[Any]) -> Iterator[Any]:
    while True:
        try:
            yield queue.pop()
        except IndexError:
            return
