import io
import tracemalloc
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.cluster.hierarchy as scipy_hierarchy
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from gpuap import AffinityPropagation, Hierarchy, leveraged, plot, similarity
from gpuap.plot import layout, matrix, scatter, sketch

IRIS = load_iris(as_frame=True).data
OF_A_MODEL = [plot.clusters, plot.heatmap, plot.dendrogram, plot.trace]

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, sample_weight=None, **options):
    return AffinityPropagation(backend="numpy", **options).fit(X, sample_weight=sample_weight)


@cache
def iris():
    return fit(IRIS, polish=False)


def blobs(n=60, width=2):
    return make_blobs(n, width, centers=4, random_state=3)[0]


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def as_svg(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def spokes(ax):
    return np.array(ax.collections[0].get_segments())


def test_each_member_is_joined_to_its_boxed_exemplar_in_one_colour():
    X = blobs()
    model = fit(X)
    lines, dots, boxes = plot.clusters(model).collections

    drawn = np.array(lines.get_segments())
    rows = cdist(drawn[:, 0], X).argmin(axis=1)
    assert sorted(rows) == list(range(60))
    assert_array_equal(drawn[:, 1], model.cluster_centers_[model.labels_[rows]])
    assert_array_equal(boxes.get_offsets(), model.cluster_centers_)
    assert_array_equal(dots.get_offsets(), X[rows])
    assert_array_equal(dots.get_facecolors(), boxes.get_facecolors()[model.labels_[rows]])
    assert len(np.unique(boxes.get_facecolors(), axis=0)) == len(model.cluster_centers_)


def test_a_few_features_make_a_scatter_matrix():
    panels = plot.clusters(iris()).child_axes
    pairs = [(0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3)]
    for panel, pair in zip(panels, pairs, strict=True):
        assert_array_equal(panel.collections[2].get_offsets(), iris().cluster_centers_[:, pair])
    assert [panel.get_xlabel() for panel in panels[3:]] == list(IRIS.columns[:3])
    assert [panels[i].get_ylabel() for i in (0, 1, 3)] == list(IRIS.columns[1:])


def test_given_coordinates_are_the_axes():
    ax = plot.clusters(iris(), IRIS.iloc[:, [3, 0]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("petal width (cm)", "sepal length (cm)")
    assert_array_equal(ax.collections[2].get_offsets(), iris().cluster_centers_[:, [3, 0]])


@pytest.mark.parametrize("form", ["features", "sparse", "matrix", "other coordinates"])
def test_a_projection_recovers_a_plane(form, monkeypatch):
    monkeypatch.setattr(layout, "LANDMARKS", 20)
    flat = blobs()
    X = flat @ np.linalg.qr(np.random.default_rng(0).normal(size=(30, 2)))[0].T + 5
    S = -cdist(X, X, "sqeuclidean")
    model, given = {
        "features": lambda: (fit(X), None),
        "sparse": lambda: (fit(scipy.sparse.csr_array(X)), None),
        "matrix": lambda: (fit(S, affinity="precomputed"), S),
        "other coordinates": lambda: (fit(S, affinity="precomputed"), X),
    }[form]()
    drawn = plot.clusters(model, given).collections[1].get_offsets()
    assert_allclose(np.sort(pdist(drawn)), np.sort(pdist(flat)), atol=1e-6)


def test_a_map_is_in_degrees_and_crosses_the_date_line_the_short_way():
    places = np.array([[-17, 178], [-18, 179], [-18.5, -179], [50, 8], [51, 9], [52, 10]])
    model = fit(np.radians(places), affinity="haversine", preference=-0.5)
    for X in None, np.radians(places), places[:, ::-1]:
        ax = plot.clusters(model, X)
        assert_allclose(ax.collections[2].get_offsets(), [[179, -18], [9, 51]])
        assert abs(np.diff(spokes(ax), axis=1)).max() == pytest.approx(2)


def test_a_graph_is_drawn_as_separate_stars(monkeypatch):
    model = fit(similarity.neighbor_graph(blobs(), 8), affinity="precomputed", preference=-10)
    drawn = spokes(plot.clusters(model))
    assert len(np.unique(drawn[:, 0], axis=0)) == 60
    own = np.linalg.norm(drawn[:, 0] - drawn[:, 1], axis=1)
    assert_allclose(own, cdist(drawn[:, 0], drawn[:, 1]).min(axis=1))

    monkeypatch.setattr(layout, "MOST_STARS", 2)
    shown = np.sort(np.bincount(model.labels_))[-2:].sum()
    assert plot.clusters(model).get_title().endswith(f"of 60 points ({shown} shown)")


def test_many_members_are_sampled_but_no_exemplar_is(monkeypatch):
    monkeypatch.setattr(scatter, "MOST_DRAWN", 4)
    ax = plot.clusters(iris(), IRIS.iloc[:, :2])
    assert [len(part.get_offsets()) for part in ax.collections[1:]] == [4, 6]
    assert ax.get_title() == "6 clusters of 150 points (4 shown)"


def test_the_heatmap_is_the_matrix_in_leaf_order_with_the_clusters_colours():
    model = iris()
    order = Hierarchy(model).point_order
    ax = plot.heatmap(model, names=range(1, 151))
    cells, above, left = (image.get_array() for image in ax.images)
    palette = plot.clusters(model, IRIS.iloc[:, :2]).collections[2].get_facecolors()[:, :3]

    assert_allclose(cells, -cdist(IRIS, IRIS, "sqeuclidean")[np.ix_(order, order)])
    assert_array_equal(above[0], palette[model.labels_[order]])
    assert_array_equal(left[:, 0], above[0])
    assert len(ax.collections[0].get_segments()) == 2 * 5
    named = sorted(zip(ax.get_yticks(), ticks(ax.yaxis), strict=True))
    assert [name for _, name in named] == ["8", "106", "70", "113", "55", "139"]


def test_a_large_graph_shows_the_strongest_link_of_each_cell(monkeypatch):
    monkeypatch.setattr(matrix, "GRAPH_CELLS", 20)
    graph = similarity.neighbor_graph(blobs(), 3)
    model = fit(graph, affinity="precomputed")
    S = np.where(graph.toarray() != 0, graph.toarray(), -np.inf)
    np.fill_diagonal(S, 0)
    order = Hierarchy(model).point_order
    expected = S[np.ix_(order, order)].reshape(20, 3, 20, 3).max(axis=(1, 3))
    assert_array_equal(plot.heatmap(model).images[0].get_array().filled(-np.inf), expected)


def test_a_leveraged_heatmap_has_only_measured_columns():
    X = blobs()
    model = leveraged(X, columns=np.arange(0, 60, 4), backend="numpy")
    order, cells = Hierarchy(model).point_order, plot.heatmap(model).images[0].get_array()
    measured = -cdist(X[order], X[::4], "sqeuclidean")
    misfit = cdist(cells.T, measured.T)
    assert_allclose(misfit.min(axis=1), 0, atol=1e-9)
    assert_array_equal(model.labels_[::4][misfit.argmin(axis=1)], model.labels_[order])


def test_the_dendrogram_has_scipys_shape_on_an_axis_of_similarity():
    tree = Hierarchy(blobs(12))
    ax = plot.dendrogram(tree)
    theirs = scipy_hierarchy.dendrogram(tree.linkage(), no_plot=True)
    drawn = spokes(ax)

    assert ticks(ax.xaxis) == theirs["ivl"]
    assert sorted(np.sort(drawn[..., 0] * 10 + 5).tolist()) == sorted(theirs["icoord"])
    assert_array_equal(drawn[:, 1, 1], tree.heights)
    assert ax.yaxis_inverted()


def test_a_large_dendrogram_shows_its_top():
    ax = plot.dendrogram(iris(), max_leaves=3)
    assert ticks(ax.xaxis) == ["7 (50)", "105 (9)", "126 (91)"]
    assert ax.get_title() == "The top 3 of 6 branches."


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan"])
def test_a_sketched_tree_is_close_to_the_exact_one_and_says_so(affinity, monkeypatch):
    monkeypatch.setattr(sketch, "SAMPLE", 150)
    monkeypatch.setattr(sketch, "MOST_TOTALS", 0)
    weights = np.random.default_rng(0).integers(0, 5, 400)
    model = fit(blobs(400), weights, affinity=affinity, quantile=0)
    exact, estimate = Hierarchy(model), sketch.sketch(model, None).tree

    assert len(estimate._start.candidates) < 170
    assert_allclose(estimate.heights[-3:], exact.heights[-3:], rtol=0.15)
    assert adjusted_rand_score(estimate.cut(2).labels, exact.cut(2).labels) == 1
    assert "estimated from a sample" in plot.heatmap(model).get_title()
    assert plot.heatmap(exact).get_title() == ""


def test_of_very_many_clusters_the_largest_are_drawn(monkeypatch):
    monkeypatch.setattr(sketch, "MOST_CLUSTERS", 2)
    ax = plot.dendrogram(iris(), names=range(1, 151))
    assert ticks(ax.xaxis) == ["8 (50)", "113 (26)"]
    assert ax.get_title() == "The 2 largest of 6 clusters."


@pytest.mark.parametrize("affinity", ["euclidean", "manhattan"])
def test_pictures_of_50000_points_hold_no_square_matrix(affinity, monkeypatch):
    monkeypatch.setattr(sketch, "SAMPLE", 2000)
    preference = np.where(np.arange(50_000) < 20, np.inf, -np.inf)
    weights = np.arange(50_000) < 40  # the others only get a label, which makes the fit quick
    model = fit(blobs(50_000), weights, affinity=affinity, preference=preference)
    model._problem.weights[:], model._preferences[:] = 1, -1
    tracemalloc.start()
    cells = plot.heatmap(model).images[0].get_array()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cells.shape == (800, 800)
    assert peak < 100e6


def test_the_trace_ends_at_the_result():
    model = iris()
    counts, result = plot.trace(model).lines
    assert_array_equal(
        counts.get_xydata(), np.column_stack([range(1, 163), model.exemplar_counts_])
    )
    assert result.get_xydata().tolist() == [[162, 6]]
    ends = [line.get_ydata()[0] for line in plot.trace(model, sums=True).lines[1::2]]
    assert_allclose(ends, [-79.38, -45.96, -33.42])


def test_the_path_marks_what_did_not_converge():
    table = pd.DataFrame(
        {"preference": [-1, -1000, -10], "clusters": [900, 2, 40], "converged": [True, True, False]}
    )
    ax = plot.path(table)
    assert ax.lines[0].get_xydata().tolist() == [[-1000, 2], [-10, 40], [-1, 900]]
    assert ax.lines[1].get_xydata().tolist() == [[-10, 40]]
    assert (ax.get_xscale(), ax.get_yscale()) == ("symlog", "symlog")
    assert "Did not converge" in as_svg(ax)


@pytest.mark.parametrize("draw", OF_A_MODEL[:3])
@pytest.mark.parametrize(
    ("name", "shown"),
    [("$a_$", "$a_$"), (r"\$b$^", r"\$b$^"), ("[red]x\x1b\n", r"[red]x\x1b\n"), ("_<", "_&lt;")],
)
def test_names_stay_text(draw, name, shown):
    X = pd.DataFrame([[0, 0], [1, 1], [2, 2], [9, 9]], ["a", name, "c", "d"], [name, "y"])
    ax = draw(fit(X, preference=-20))
    for name in ax.texts:
        name.set_path_effects([])  # which would turn it into outlines
    assert as_svg(ax).count(f">{shown}") == (1 if draw is plot.dendrogram else 2)


def lengths(a, b):
    return -abs(len(a) - len(b))


AWKWARD = {
    "one point": lambda: fit([[1.0, 2.0]]),
    "equal points": lambda: fit(np.ones((5, 12))),
    "one feature": lambda: fit(blobs(20, 1)),
    "no links": lambda: fit(scipy.sparse.csr_array((4, 4)), affinity="precomputed"),
    "missing links": lambda: fit(blobs(20, 12), min_similarity=-50),
    "missing values": lambda: fit(
        np.where(np.eye(20, 3), np.nan, blobs(20, 3)),
        affinity=similarity.NegativeDistance(skip_missing=True),
    ),
    "strings": lambda: fit(["a", "bb", "c" * 9, "d" * 8], affinity=similarity.Pairwise(lengths)),
    "ragged lists": lambda: fit([[1], [1, 2], [0] * 9], affinity=similarity.Pairwise(lengths)),
    "leveraged": lambda: leveraged(blobs(40, 12), 0.3, 2, backend="numpy"),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_fits_are_drawn_on_the_given_axes(case):
    model = AWKWARD[case]()
    figure, axes = plt.subplots(2, 2)
    for draw, ax in zip(OF_A_MODEL, axes.flat, strict=True):
        assert draw(model, ax=ax) is ax
        assert ax.has_data()
    figure.canvas.draw()
    assert len(spokes(axes[0, 0])) == len(model.labels_)
    assert plt.get_fignums() == [figure.number]


def test_device_data_is_drawn_as_host_data_is(cupy):
    X = blobs(30, 12)
    on_host, on_device = fit(X), fit(cupy.asarray(X))
    for draw in plot.clusters, plot.heatmap, plot.dendrogram:
        assert_allclose(spokes(draw(on_device)), spokes(draw(on_host)))


def test_mistakes_are_named():
    for draw in OF_A_MODEL:
        with pytest.raises(NotFittedError):
            draw(AffinityPropagation())
    with pytest.raises(ValueError, match="each of the 150 fitted points"):
        plot.clusters(iris(), IRIS[:10])
    with pytest.raises(ValueError, match="or a Hierarchy, not DataFrame"):
        plot.heatmap(IRIS)
    with pytest.raises(ValueError, match="preference_path"):
        plot.path(iris())
    with pytest.raises(ValueError, match="max_leaves"):
        plot.dendrogram(iris(), max_leaves=0)
    assert not plt.get_fignums()
