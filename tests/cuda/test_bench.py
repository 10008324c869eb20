"""The GPU benchmark's whole path, at a tiny size, and its dense baseline."""

import re
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bench import dense_gpu, gpu
from gpuap.backends.dense import DenseMessages
from tests.backends.engines import blobs
from tests.emulator.nvrtc import compile_kernels


def test_the_dense_baseline_follows_the_textbook(cupy):
    X = blobs(70, 3)
    run = dense_gpu.DenseRun(X, -30.0, 0.9)
    textbook = DenseMessages(-cdist(X, X, "sqeuclidean"), np.full(70, -30.0), 0.9, 0.0)
    for _ in range(20):
        lagging = textbook.A.copy()
        run.step()
        textbook.step()
    np.testing.assert_allclose(run.R.get(), textbook.R, atol=1e-3)
    np.testing.assert_allclose(run.A.get(), lagging, atol=1e-3)


def test_the_dense_baseline_compiles_with_no_spills(real_cupy_installed):
    assert compile_kernels(dense_gpu.PROGRAM.source, [90])[90]["dense_step"].spilled_bytes == 0


def test_the_one_command_runs_the_checks_and_prints_the_table(
    real_cupy_installed, emulator, tmp_path, monkeypatch, capsys
):
    # Stands in for compute-sanitizer: memcheck runs the command, and racecheck finds a fault.
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text('#!/bin/sh\n[ "$2" = memcheck ] && shift 4 && "$@" && echo "==== OK"\n')
    sanitizer.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("COLUMNS", "140")
    monkeypatch.setattr(gpu, "SANITIZER_SECONDS", 0)
    status = gpu.main(["--tiny", "--tests", "tests/cuda/test_bench.py"])
    text = capsys.readouterr().out
    assert text.startswith("Emulated GPU: copies at")
    assert re.search(r"Tests +passed: 1 passed", text)  # the baseline's: no other needs a card
    assert re.search(r"memcheck +passed: 1 skipped.*\s+racecheck +FAILED", text)
    assert status == 1
    for job in gpu.JOBS:
        assert re.search(rf"{gpu.TINY} x {job} +\d+ .*yes", text)
    assert float(re.search(rf"\n +{gpu.TINY} +[\d.]+ +(\S+)", text)[1]) < 1e-9  # beside the CPU


def test_without_a_gpu_the_command_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(SystemExit, match="1"):
        gpu.main([])
    assert "gpuap[cuda13]" in capsys.readouterr().err
