"""All the GPU tests and benchmarks, on generated data, with a short table for this card."""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from rich import box
from rich.console import Console
from rich.table import Table

from bench.cases import blobs, embeddings
from bench.dense_gpu import FLOOR_BYTES, DenseRun, bandwidth, device_seconds
from gpuap import AffinityPropagation
from gpuap.backends.cuda import device_memory, gpu_obstacle

ROOT = Path(__file__).parents[1]
SANITIZED = "tests/cuda/test_kernels.py"
SANITIZER_SECONDS = 75  # after which it starts no more tests
WORST_DIFFERENCE = 0.01  # rounding may lead large fits to neighbouring optima
TINY = 48  # points
QUICK = {"damping": 0.7, "convergence_iter": 10}


class Job(NamedTuple):
    n: int
    make: Callable[[np.random.Generator, int], np.ndarray]
    seconds: float  # the target, on an H100
    times_floor: float | None = None


JOBS = {
    "32 features": Job(50_000, lambda rng, n: blobs(rng, n, 32, 200, 2.0), 0.4, 10),
    "768 float32": Job(50_000, lambda rng, n: embeddings(rng, n, 768), 1),
    "2 features": Job(1_000_000, lambda rng, n: blobs(rng, n, 2, 1000, 0.1), 30),
}
CROSSOVER_SIZES = (1000, 2000, 4000, 8000, 16_000)


def pytest_addoption(parser: Any) -> None:
    """This module is also a plugin for the runs of pytest that it starts."""
    parser.addoption("--sanitized-until", type=float, default=0, help="seconds since the epoch")


def pytest_runtest_setup(item: Any) -> None:
    if deadline := item.config.getoption("--sanitized-until"):
        import cupy

        cupy.cuda.set_allocator(None)  # in a pool, an access out of bounds finds another array
        if time.time() > deadline:
            pytest.skip("out of time")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """Keep the tests that run on a real card where there is one."""

    def uses_card(item: Any) -> bool:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        named = any(isinstance(value, str) and value == "cuda" for value in values)
        asks = named or "cupy" in item.fixturenames or item.get_closest_marker("gpu")
        return bool(asks) and "emulator" not in item.fixturenames

    items[:] = filter(uses_card, items)


def run_tests(*arguments: str, wrapper: Sequence[str] = ()) -> tuple[bool, str]:
    """Whether the tests passed, and pytest's last line. The rest is shown if they failed."""
    command = [*wrapper, sys.executable, "-m", "pytest", "-q", "-p", "bench.gpu", *arguments]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if run.returncode:
        print(run.stdout[-8000:], run.stderr[-2000:], file=sys.stderr)
    last = [line for line in run.stdout.splitlines() if not line.startswith("====")][-1:]
    return not run.returncode, "".join(last)


def checks(tests: str, sanitized: str) -> tuple[Table, bool]:
    results = {"Tests": run_tests(tests)}
    sanitizer = shutil.which("compute-sanitizer")
    for tool in ("memcheck", "racecheck") if sanitizer else ():
        wrapper = sanitizer, "--tool", tool, "--error-exitcode", "1"
        deadline = f"--sanitized-until={time.time() + SANITIZER_SECONDS}"
        results[tool] = run_tests(sanitized, deadline, wrapper=wrapper)
    table = Table("Check", "Result", box=box.SIMPLE)
    for name, (passed, line) in results.items():
        table.add_row(name, f"{'passed' if passed else 'FAILED'}: {line}")
    if not sanitizer:
        table.add_row("compute-sanitizer", "not run: it is not on the PATH")
    return table, all(passed for passed, _ in results.values())


def timed_fit(X: np.ndarray, backend: str, options: dict) -> tuple[AffinityPropagation, float]:
    """A fit from host memory to host memory, which leaves nothing running on the device."""
    start = time.perf_counter()
    return AffinityPropagation(backend=backend, **options).fit(X), time.perf_counter() - start


def dense_iteration(X: np.ndarray, preference: float) -> float:
    """The dense kernel's seconds an iteration, scaled up from as many points as the card holds."""
    size = min(len(X), 50_000, int(np.sqrt(device_memory()[0] / 16)))
    return device_seconds(DenseRun(X[:size], preference, 0.9).step, 10) * (len(X) / size) ** 2


def fits(speed: float, tiny: bool) -> tuple[Table, bool]:
    import cupy

    columns = (
        "Points",
        "Iterations",
        "Fit, s",
        "Target / fit",
        "Floor / fit",
        "Dense / fit",
        "Repeats",
    )
    caption = (
        "Whole warm fits. Targets are for an H100. The floor and the dense kernel are projected "
        "to the fit's iterations, with no set-up."
    )
    table, repeatable = Table(*columns, box=box.SIMPLE, caption=caption), True
    for name, job in JOBS.items():
        X, options = (
            job.make(np.random.default_rng(1), TINY if tiny else job.n),
            QUICK if tiny else {},
        )
        (first, _), (model, seconds) = (timed_fit(X, "cuda", options) for _ in range(2))
        same = all(
            np.array_equal(getattr(first, result), getattr(model, result))
            for result in ("labels_", "exemplar_counts_", "preference_", "net_similarity_")
        )
        repeatable &= same
        floor = FLOOR_BYTES * len(X) ** 2 / speed * model.n_iter_
        dense = dense_iteration(X, model.preference_) * model.n_iter_
        cupy.get_default_memory_pool().free_all_blocks()
        table.add_row(
            f"{len(X):,} x {name}",
            f"{model.n_iter_}{'' if model.converged_ else ', unconverged'}",
            f"{seconds:.2f}",
            verdict(job.seconds / seconds, 1),
            verdict(floor / seconds, job.times_floor),
            verdict(dense / seconds, None),
            "yes" if same else "NO",
        )
    return table, repeatable


def verdict(ratio: float, target: float | None) -> str:
    outcome = "" if target is None else f" ({'met' if ratio >= target else 'MISSED'} {target})"
    return f"{ratio:,.1f}{outcome}"


def beside_the_cpu(tiny: bool) -> tuple[Table, bool]:
    """From which size backend="auto" should take the GPU, and whether the two backends agree."""
    sizes, options = ((TINY,), QUICK) if tiny else (CROSSOVER_SIZES, {})
    table = Table("Points of 8 features", "cpu / cuda", "Net similarity differs by", box=box.SIMPLE)
    inputs, worst = [blobs(np.random.default_rng(1), n, 8, 20, 2.0) for n in sizes], 0.0
    for backend in ("cpu", "cuda"):
        timed_fit(inputs[0], backend, options)  # which compiles
    for X in inputs:
        (cpu, slow), (cuda, fast) = (timed_fit(X, name, options) for name in ("cpu", "cuda"))
        difference = abs(cuda.net_similarity_ / cpu.net_similarity_ - 1)
        worst = np.maximum(worst, difference)
        table.add_row(f"{len(X):,}", f"{slow / fast:.1f}", f"{difference:.0e}")
    return table, bool(worst <= WORST_DIFFERENCE)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a check fails, or fits do not repeat or agree. A missed time is only shown."""
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help=f"fit only {TINY} points, as a trial")
    parser.add_argument("--tests", metavar="PATH", help="run only these tests")
    options, console = parser.parse_args(arguments), Console(markup=False, highlight=False)
    if obstacle := gpu_obstacle():
        parser.exit(1, f"No GPU is usable. {obstacle.reason}\n")
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    speed = bandwidth(2**16 if options.tiny else min(2**30, device_memory()[0] // 4))
    cupy.get_default_memory_pool().free_all_blocks()
    console.print(f"{card}: copies at {speed / 1e9:,.0f} GB/s")
    table, passed = checks(options.tests or "tests", options.tests or SANITIZED)
    console.print(table)
    table, repeatable = fits(speed, options.tiny)
    console.print(table)
    table, agrees = beside_the_cpu(options.tiny)
    console.print(table)
    return int(not (passed and repeatable and agrees))


if __name__ == "__main__":
    sys.exit(main())
