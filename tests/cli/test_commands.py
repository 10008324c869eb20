"""The commands and their flags."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuap as library
from gpuap.cli.parser import EXAMPLES, parse

DOCS = Path(__file__).parents[2] / "docs" / "cli.md"


def test_help_loads_no_numeric_library():
    command = [sys.executable, "-X", "importtime", "-m", "gpuap", "cluster", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "examples:" in done.stdout
    assert len(done.stdout.splitlines()) < 60
    assert " gpuap.cli.parser" in done.stderr
    assert not re.search(r"\b(numpy|scipy|pandas|pyarrow|rich)\b", done.stderr)


def test_every_example_parses():
    lines = re.findall(
        r"(?m)^ *gpuap (.*)", "\n".join([*EXAMPLES.values(), DOCS.read_text("utf-8")])
    )
    commands = {
        parse(shlex.split(line, comments=True)).command for line in lines if "--help" not in line
    }
    assert commands == {"cluster", "path", "boxes", "demo", "doctor"}


@pytest.mark.parametrize("command", ["cluster", "path", "boxes"])
def test_the_docs_have_every_flag(gpuap, command):
    flags = set(re.findall(r"--[a-z-]+", gpuap(f"{command} --help-all")))
    assert flags > set(re.findall(r"--[a-z-]+", gpuap(f"{command} --help")))
    assert flags - set(re.findall(r"--[a-z-]+", DOCS.read_text("utf-8"))) == set()


def test_demo(gpuap):
    assert gpuap.exemplars("demo") == [8, 55, 70, 106, 113, 139]
    shown = gpuap("demo")
    assert "-79.38" in shown
    assert "versicolor" in shown
    assert "\x1b" not in shown + gpuap.err


def test_flags_reach_the_estimator(gpuap, line, monkeypatch):
    seen, fit = {}, library.AffinityPropagation.fit

    def spy(model, *data):
        seen.update(model.get_params())
        return fit(model, *data)

    monkeypatch.setattr(library.AffinityPropagation, "fit", spy)
    gpuap(
        "cluster line.csv -k 2 -q 0.25 --damping 0.7 --max-iter 300 --convergence-iter 20 --quiet "
        "--stop assignments --no-polish --random-state 3 --backend numpy --jobs 1 --within 4"
    )
    given = {
        "n_clusters": 2, "quantile": 0.25, "damping": 0.7, "max_iter": 300, "convergence_iter": 20,
        "stop": "assignments", "polish": False, "random_state": 3, "backend": "numpy", "n_jobs": 1,
        "min_similarity": -16,
    }  # fmt: skip
    assert seen == library.AffinityPropagation(**given).get_params()


def test_a_warning_names_the_flag(gpuap, line):
    assert not gpuap.json("cluster line.csv --max-iter 2")["converged"]
    assert re.search("gpuap: warning: .* raise --max-iter", gpuap.err)


def test_the_gap_covers_the_true_optimum(gpuap, iris):
    assert 0.024 < gpuap.json("cluster iris.csv --gap")["optimality_gap"] < 0.03  # -77.40 is best


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-k 7", "--clusters=7 is more than the 6 points"),
        ("-k 0", "whole number from 1"),
        ("-q 1.5", "from 0 to 1"),
        ("-p 1,5", "like 0.5"),
        ("-p -3 -q 0", "--preference and --quantile"),
        ("--within -1", "cannot be negative"),
        ("--within 5 --measure cosine", "from -1 to 1"),
        ("--distances", "--precomputed"),
        ("--lat x", "--lat and --lon"),
        ("--text name --standardize", "cannot be used together"),
        ("--ignore x", "no numeric column"),
        ("--backend abacus", "abacus"),
        ("--encoding klingon", "no encoding"),
        ("--ids line.csv", "--id"),
        ("--colour", "--colour"),
    ],
)
def test_a_mistake_gets_one_line(gpuap, line, flags, cause):
    assert cause in gpuap.error(f"cluster line.csv {flags}")


def test_a_missing_file_or_a_folder(gpuap):
    assert "Cannot read nothing.csv" in gpuap.error("cluster nothing.csv")
    assert "Cannot read ." in gpuap.error("boxes .")


def test_a_scheduler_needs_dask(gpuap, line, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.distributed", None)
    assert "gpuap[dask]" in gpuap.error("cluster line.csv --scheduler inproc://none")


def test_path(gpuap, line):
    path = gpuap.json("path line.csv --preferences -1e3 -10 -0.1 -o path.csv --plot path.png")[
        "path"
    ]
    clusters = {row["preference"]: row["clusters"] for row in path}
    assert clusters == {-1000: 1, -10: 2, -0.1: 6}
    assert pd.read_csv("path.csv").to_dict("records") == [pytest.approx(row) for row in path]
    assert Path("path.png").stat().st_size
    assert len(gpuap("path line.csv --steps 4").split("\n")) == 4 + 4


def test_boxes(gpuap):
    table = pd.DataFrame(np.ones((6, 5)), list("abcdef"), list("vwxyz")).rename_axis("who")
    table.loc[["a", "c", "d"], ["w", "z"]] = 5
    table.loc["b", "v"], table.loc["e", "w"], table.loc["nobody"] = np.nan, -1, np.nan
    table.to_csv("t.csv", sep=";", decimal=",")
    result = gpuap.json("boxes t.csv -k 1 --missing -1 -o members.csv --plot boxes.png")
    (box,) = result["boxes"]
    assert (box["rows"], box["columns"]) == (["a", "c", "d"], ["w", "z"])
    assert (result["intercept"], box["intensity"], box["contribution"]) == pytest.approx((1, 4, 1))
    assert "7 missing cells" in gpuap.err
    assert pd.read_csv("members.csv").name.tolist() == list("acdwz")
    assert "a, c, d" in gpuap("boxes t.csv -k 1 --missing -1")


def test_a_stray_word_is_no_missing_cell(gpuap, write):
    write("t.csv", "who,x,y\na,1,2\nb,NA,3\nc,4,five\nd,6,7\n")
    assert "row 3 (line 4), column 'y': 'five'" in gpuap.error("boxes t.csv")
