"""The summary and the heatmap."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bench.boxes import planted_sparse
from gpuap import BoxClustering
from gpuap.plot.box_heatmap import boxes


@pytest.fixture
def frame():
    table = pd.DataFrame(1.0, index=list("abcdefg"), columns=list("uvwxyz"))
    table.loc[["b", "d", "g"], ["u", "x", "z"]] += 5
    table.loc[["a", "d"], ["v", "z"]] -= 2
    return table


def drawn(model, X):
    ax = boxes(model, X, Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def test_the_summary_names_each_boxs_rows_and_columns(frame):
    model = BoxClustering(2).fit(frame)
    text = " ".join(str(model.summary()).split())
    assert "2 boxes in a 7 x 6 table: 100.0%" in text
    assert f"0 +5 {model.contributions_[0]:.1%} (3) b, d, g (3) u, x, z" in text
    assert "(3) b and 2 more" in str(model.summary(max_names=1))


def test_the_summary_as_json_holds_every_name(frame):
    frame.index = pd.date_range("2020-01-01", periods=7)
    summary = BoxClustering(2).fit(frame).summary(max_names=1)
    result = json.loads(json.dumps(summary.as_dict(), allow_nan=False))

    assert (result["n_boxes"], result["intercept"]) == (2, pytest.approx(1))
    assert result["boxes"][1]["rows"] == ["2020-01-01 00:00:00", "2020-01-04 00:00:00"]
    assert result["boxes"][1]["columns"] == ["v", "z"]
    assert result["boxes"][1]["intensity"] == pytest.approx(-2)


def test_names_stay_text(frame):
    frame = frame.rename(index={"b": "[red]\x1b[2J", "d": r"$\bad{$"})
    model = BoxClustering(2).fit(frame)
    assert r"[red]\x1b[2J" in str(model.summary())
    assert r"\$\bad{\$" in [label.get_text() for label in drawn(model, frame).get_yticklabels()]


def test_the_heatmap_gathers_and_outlines_each_box(frame):
    model = BoxClustering(2).fit(frame)
    ax = drawn(model, frame)
    rows = [label.get_text() for label in ax.get_yticklabels()]
    columns = [label.get_text() for label in ax.get_xticklabels()]

    np.testing.assert_array_equal(ax.images[0].get_array(), frame.loc[rows, columns])
    assert len(ax.collections) == 2
    for i, outline in enumerate(ax.collections):
        (piece,) = outline.get_paths()
        left, top, right, bottom = (piece.get_extents().extents + 0.5).astype(int)
        assert (sorted(rows[top:bottom]), sorted(columns[left:right])) == model.get_names(i)


def test_the_heatmap_of_a_large_sparse_table_is_a_sample_that_shows_the_boxes():
    X, _ = planted_sparse(np.random.default_rng(0), 20_000)
    ax = drawn(BoxClustering(5).fit(X), X)
    cells = ax.images[0].get_array()
    assert max(cells.shape) <= 1001
    assert cells.mean() > 10 * X.mean()
    assert ax.get_ylabel().endswith("of 20,000 rows")


def test_no_boxes_can_be_shown(cupy):
    X = cupy.ones((5, 4))
    model = BoxClustering().fit(X)
    assert str(model.summary()).startswith("No boxes")
    assert model.summary().as_dict()["boxes"] == []
    assert not drawn(model, X).collections
