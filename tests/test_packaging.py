"""What an install relies on. `.ci/image.py` checks the built wheel and the image."""

import ast
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import gpuap

PACKAGE = Path(gpuap.__file__).parent
PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]

RUN_A_KERNEL = """
from gpuap.backends.cpu import iteration, lanes
print(iteration.update_rows.stats.cache_path, lanes.first_lane(0b11000))
"""
A_KERNEL = """
from gpuap.backends.cpu.jit import kernel

@kernel
def first_lane(mask):
    return lowest_lane(mask)
"""


def imported_modules():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_imported_library_is_a_declared_dependency():
    requirements = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dask"]]
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}
    owners = importlib.metadata.packages_distributions()
    provided = {
        module for module, names in owners.items() if declared & set(map(canonicalize_name, names))
    }
    brought_along = {"llvmlite", "distributed", "cupy", "cupyx"}  # by Numba and by the extras

    imported = {name.partition(".")[0] for name in imported_modules()}
    assert imported - sys.stdlib_module_names - provided - brought_along == {"gpuap"}


def test_kernels_run_where_no_cache_folder_can_be_written(tmp_path):
    # Permissions do not stop root, but a file in the place of each folder does.
    copy = shutil.copytree(PACKAGE, tmp_path / "gpuap", ignore=shutil.ignore_patterns("__py*"))
    blocker = copy / "backends" / "cpu" / "__pycache__"
    blocker.touch()
    with (copy / "backends" / "cpu" / "lanes.py").open("a") as lanes:
        lanes.write(A_KERNEL)  # a whole fit would take long to compile
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))

    done = subprocess.run(
        [sys.executable, "-c", RUN_A_KERNEL],
        cwd=tmp_path,
        env={**os.environ, **folders},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["None", "3"], done.stderr
