import re
import shutil
import sys

import numpy as np
import pytest

from gpuap import __version__, doctor
from gpuap.cli import main
from tests.emulator import counters, has_gpu, machine


@pytest.fixture
def report(capsys, monkeypatch):
    """Runs the command, and gives its status, each backend's line, and the whole text."""
    monkeypatch.setenv("COLUMNS", "1000")
    for name in "FORCE_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(name, raising=False)

    def report():
        status, text = main(["doctor"]), capsys.readouterr().out
        return status, dict(re.findall(r"^(\S+) +(ok|absent|failed) ", text, re.MULTILINE)), text

    return report


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


def nvidia_smi(monkeypatch, path):
    monkeypatch.setattr(shutil, "which", {"nvidia-smi": path}.get)


def spoil_the_cpu_fit(monkeypatch, spoil):
    fit = doctor._fit

    def spoilt(backend):
        model = fit("numpy")
        if backend == "cpu":
            spoil(model)
        return model

    monkeypatch.setattr(doctor, "_fit", spoilt)


def test_every_card_is_described_and_runs_the_fit(emulator, report):
    status, verdicts, text = report()

    assert verdicts == dict.fromkeys(("numpy", "cpu", "cuda:0", "cuda:1"), "ok"), text
    assert status == 0
    assert {card for card, _ in counters.streams} == {0, 1}
    assert "Emulated GPU, 2.1 of 2.1 GB free, compute capability 9.0, driver for CUDA 13.0" in text
    assert f"gpuap {__version__}" in text
    assert f"numpy {np.__version__}" in text


def test_a_full_card_fails(emulator, report):
    machine.memory = 0
    status, verdicts, text = report()

    assert (status, verdicts["cpu"], verdicts["cuda:0"]) == (1, "ok", "failed")
    assert "no free memory" in text


@pytest.mark.parametrize(
    ("driver", "expected"), [(None, (0, "absent")), ("nvidia-smi", (1, "failed"))]
)
def test_without_cupy_it_says_what_to_install(no_cupy, report, monkeypatch, driver, expected):
    nvidia_smi(monkeypatch, driver)
    status, verdicts, text = report()

    assert (status, verdicts["cuda"]) == expected
    assert verdicts["cpu"] == "ok"
    assert "CuPy is not installed" in text
    assert "cuda12" in text


def test_real_cupy_without_a_driver_is_no_failure(real_cupy_installed, report, monkeypatch):
    if has_gpu():
        pytest.skip("needs a machine with no GPU")
    nvidia_smi(monkeypatch, None)
    status, verdicts, text = report()

    assert (status, verdicts["cuda"]) == (0, "absent")
    assert "driver" in text
    assert re.search(r"cupy\S* \d+\.", text)


@pytest.mark.parametrize(
    "name", ["n_iter_", "cluster_centers_indices_", "labels_", "net_similarity_"]
)
def test_a_backend_with_another_result_fails(no_cupy, report, monkeypatch, name):
    spoil_the_cpu_fit(monkeypatch, lambda model: setattr(model, name, getattr(model, name) + 1))
    status, verdicts, text = report()

    assert (status, verdicts["cpu"]) == (1, "failed")
    assert "differs from the reference" in text


def test_an_error_is_shown_as_text_and_the_report_goes_on(no_cupy, report, monkeypatch):
    def crash(model):
        raise OSError("[bold]no\x1b[2J library")

    spoil_the_cpu_fit(monkeypatch, crash)
    status, verdicts, text = report()

    assert (status, verdicts["cpu"]) == (1, "failed")
    assert r"OSError: [bold]no\x1b[2J library" in text
    assert "cuda" in verdicts
