"""Replay the Dockerfile in a temporary folder, with no Docker engine, and use the result.

    uv run --group ci python .ci/image.py [CUDA=13]

The running Python stands in for the base image's, so it must be where any user can run it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

import pandas as pd
from dockerfile_parse import DockerfileParser
from sklearn.datasets import make_blobs
from sklearn.metrics import homogeneity_score

CHECKOUT = Path(__file__).resolve().parents[1]
IMAGE_FOLDERS = re.compile(r"(?<![\w./])/(src|opt|cache|data)\b")
# As with --user, this is neither the image's user nor any known one. Only root can switch.
STRANGER = {"user": 54321, "group": 54321, "extra_groups": []} if os.geteuid() == 0 else {}

WARM_UP_ON_ANOTHER_PROCESSOR = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name = lambda: "another"
llvm.get_host_cpu_features = llvm.FeatureMap
import runpy, numba.core.event
with numba.core.event.install_recorder("numba:compile") as compiled:
    runpy.run_module("warm_up", run_name="__main__")
assert not compiled.buffer, compiled.buffer[0][1].data
"""
LIST_KERNELS = """
from importlib import resources
kernels = resources.files("gpuap") / "kernels"
print(*(file.relative_to(kernels) for file in kernels.rglob("*.cu*")))
"""
LOAD_CUDA = """
import cupy, cupyx.scipy.sparse
from cuda.pathfinder import load_nvidia_dynamic_lib
for library in "nvrtc", "cublas", "cusparse":
    print(load_nvidia_dynamic_lib(library).abs_path)
"""


class Image:
    """The Dockerfile's instructions as methods, with the image's folders moved under `root`."""

    def __init__(self, root: Path, arguments: dict[str, str]) -> None:
        self.root, self.arguments = root, arguments
        root.chmod(0o755)
        subprocess.run([Path(sys.executable).resolve(), "-m", "venv", root / "base"], check=True)
        for line in DockerfileParser(str(CHECKOUT)).structure:
            if line["instruction"] != "COMMENT":
                print(line["content"], end="", flush=True)
                value = IMAGE_FOLDERS.sub(lambda folder: f"{root}{folder[0]}", line["value"])
                getattr(self, line["instruction"])(value)
        shutil.rmtree(root / "src")

    def FROM(self, base: str) -> None:
        # The rest stays, since it may tell pip how to reach its index.
        own = re.compile("PYTHON|NUMBA_|CUDA_|CUPY_|MPL|VIRTUAL_ENV|XDG_CACHE")
        self.env = {name: value for name, value in os.environ.items() if not own.match(name)}
        self.env["PATH"] = f"{self.root}/base/bin:/usr/bin:/bin"
        self.folder = self.root

    def ARG(self, setting: str) -> None:
        name, default = setting.split("=")
        self.env[name] = self.arguments.get(name, default)

    def ENV(self, settings: str) -> None:
        expanded = Template(settings).substitute(self.env)
        self.env |= dict(setting.split("=", 1) for setting in shlex.split(expanded))

    def WORKDIR(self, folder: str) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def COPY(self, paths: str) -> None:
        *earlier_stage, source, target = paths.split()
        if earlier_stage:
            shutil.copytree(source, target)
            return
        rules = (CHECKOUT / ".dockerignore").read_text().split()
        context = {rule[1:] for rule in rules if rule.startswith("!")}

        def left_out(folder: str, names: list[str]) -> set[str]:
            return set(names) - context if Path(folder) == CHECKOUT else {"__pycache__"}

        target_path = self.folder / target
        shutil.copytree(CHECKOUT / source, target_path, True, left_out, dirs_exist_ok=True)

    def RUN(self, command: str) -> None:
        quiet = {**self.env, "PIP_QUIET": "2"}
        subprocess.run(command, shell=True, check=True, cwd=self.folder, env=quiet)

    def USER(self, user: str) -> None:
        assert user.partition(":")[0] not in ("0", "root")

    def ENTRYPOINT(self, words: str) -> None:
        self.entrypoint = json.loads(words)

    def run(self, *command: str) -> str:
        """The output of a command that must not fail, warn or compile."""
        env = {**self.env, "HOME": str(self.root), "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, text=True, **STRANGER
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert not re.search("(?i)warning|compiling", done.stderr), done.stderr
        return done.stdout


def check_main_job(image: Image) -> None:
    X, blobs = make_blobs(3000, centers=[[0, 0, 0], [20, 0, 0], [0, 20, 0]], random_state=0)
    pd.DataFrame(X, columns=list("xyz")).to_csv(image.folder / "points.csv", index=False)
    job = "cluster points.csv -o labels.csv --plot clusters.png --json --quiet"
    assert json.loads(image.run(*image.entrypoint, *job.split()))["backend"] == "cpu"
    labels = pd.read_csv(image.folder / "labels.csv")["cluster"]
    assert 3 <= labels.nunique() <= 30
    assert homogeneity_score(blobs, labels) > 0.9999
    assert (image.folder / "clusters.png").read_bytes().startswith(b"\x89PNG")


def check_caches(image: Image) -> None:
    for cache in "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "MPLCONFIGDIR":
        image.run("touch", f"{image.env[cache]}/written")
    for source in image.root.glob("opt/gpuap/lib/*/site-packages/gpuap/**/*.py"):
        os.utime(source, (1e9, 1e9))  # an image's layers do not keep file times exactly
    image.run("python", "-c", WARM_UP_ON_ANOTHER_PROCESSOR)


def check_cuda(image: Image) -> None:
    folder = CHECKOUT / "kernels"
    kernels = {str(file.relative_to(folder)) for file in folder.rglob("*.cu*")}
    assert kernels
    assert set(image.run("python", "-c", LIST_KERNELS).split()) == kernels
    libraries = image.run("python", "-c", LOAD_CUDA).split()
    assert all(Path(library).is_relative_to(image.root) for library in libraries), libraries
    print(image.run(*image.entrypoint, "doctor"))


if __name__ == "__main__":
    os.umask(0o022)  # as in a build
    with tempfile.TemporaryDirectory() as root:
        image = Image(Path(root), dict(argument.split("=") for argument in sys.argv[1:]))
        for check in check_main_job, check_caches, check_cuda:
            print(check.__name__, flush=True)
            check(image)
