"""The code in the docs runs, prints what the docs show, and draws their pictures."""

import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import gpuap

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("page", ["tutorial.md", "recipes.md", "guide.md"])
def test_the_code_prints_and_draws_what_the_page_shows(page, capsys, tmp_path):
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    examples = EXAMPLE.findall(text)
    assert len(examples) >= 5
    for code, output in examples:
        exec(code, names)
        assert lines(capsys.readouterr().out) == lines(output), code

    pictures = set(re.findall(r"\(images/(.*?)\)", text))
    assert pictures == {path.name for path in tmp_path.iterdir()}
    assert all((DOCS / "images" / name).exists() for name in pictures)


def test_the_tutorial_shows_the_published_figures_of_iris():
    text = " ".join((DOCS / "tutorial.md").read_text(encoding="utf-8").split())
    assert "Sum of similarities -45.96 Sum of preferences -33.42" in text
    assert "Sum of similarities -84.44 Sum of preferences -150.6" in text
    assert "0 50 0 0 1 0 45 12 2 0 5 38" in text


def test_every_call_in_the_table_of_peers_works():
    section = (DOCS / "peers.md").read_text(encoding="utf-8").split("\n## ")[1]
    cells = [row.split("|")[-2] for row in section.splitlines() if row.startswith("|")]
    calls = re.findall("`(.*?)`", " ".join(cells))
    X = load_iris().data[:101]
    model = gpuap.AffinityPropagation().fit(X)
    names = {name: getattr(gpuap, name) for name in gpuap.__all__ if name in section}
    names |= {"X": X, "S": -cdist(X, X), "model": model, "tree": gpuap.Hierarchy(model)}

    assert len(calls) > 50
    for call in calls:
        if re.match(r"\w+=", call):
            assert len(eval(f"AffinityPropagation({call}).fit_predict(X)", names)) == len(X), call
        else:
            assert eval(call, names) is not None, call
