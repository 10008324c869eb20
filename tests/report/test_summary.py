import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from gpuap import AffinityPropagation, similarity

IRIS = load_iris().data
TWO_GROUPS = np.array([[0.0], [1], [2], [10], [11], [12]])


def fit(X, sample_weight=None, **options):
    return AffinityPropagation(backend="numpy", **options).fit(X, sample_weight=sample_weight)


def words(summary):
    return " ".join(str(summary).split())


def test_iris_reads_as_in_apcluster():
    text = words(fit(IRIS, polish=False).summary(names=range(1, 151)))
    assert text.startswith(
        "6 clusters of 150 samples. Converged in 162 iterations. Preference -5.57 "
        "Sum of similarities -45.96 Sum of preferences -33.42 Net similarity -79.38"
    )
    assert "0 8 50 -0.3137 1, 2, 3, 4, 5 and 45 more" in text


def test_many_clusters_are_cut_short_to_the_largest():
    X = np.repeat(np.arange(30) * 100.0, np.arange(1, 31))[:, None]
    model = fit(X, preference=-1)
    lines = str(model.summary()).splitlines()
    assert [int(line.split()[2]) for line in lines[-21:-1]] == list(range(30, 10, -1))
    assert "10 more clusters, with 55 samples" in lines[-1]
    assert "more" not in str(model.summary(max_clusters=None, max_members=None))
    assert len(model.summary().as_dict()["clusters"]) == 30


def test_as_dict_is_strict_json():
    days = pd.date_range("2020-01-01", periods=7)
    X = pd.DataFrame(np.vstack([TWO_GROUPS, [[50]]]), index=days)
    model = fit(X, preference=[-5, -5, -np.inf, -5, -5, -5, np.inf])
    facts = json.loads(json.dumps(model.summary().as_dict(), allow_nan=False))

    assert facts["preference"] == [-5, -5, None, -5, -5, -5, None]
    assert (facts["samples"], facts["n_clusters"], facts["converged"]) == (7, 3, True)
    assert (facts["sum_similarities"], facts["net_similarity"]) == (-4, -14)
    assert facts["clusters"][1] == {
        "cluster": 1,
        "exemplar": "2020-01-05 00:00:00",
        "size": 3,
        "mean_similarity": -1,
        "members": [f"2020-01-0{day} 00:00:00" for day in (4, 5, 6)],
    }
    assert facts["clusters"][2]["mean_similarity"] is None
    assert "Preference -inf to inf" in words(model.summary())


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("[red]x", "[red]x"),
        ("[/bold]", "[/bold]"),
        (":smile:", ":smile:"),
        ("a\x1b[2Jb\x07", r"a\x1b[2Jb\x07"),
        ("a\x9b1m\u202eb\r\n", r"a\x9b1m\u202eb\r\n"),
        ("Zürich 東京", "Zürich 東京"),
    ],
)
def test_names_stay_text_in_a_terminal(name, shown):
    summary = fit(TWO_GROUPS, preference=-5).summary(names=["a", name, "c", "d", "e", "f"])
    screen = io.StringIO()
    Console(file=screen, force_terminal=True, color_system=None, width=120).print(summary)
    assert screen.getvalue().count(shown) == 2  # as the exemplar, and as a member
    assert screen.getvalue().replace("\n", "").isprintable()
    assert summary.as_dict()["clusters"][0]["exemplar"] == name


def test_a_very_long_name_is_shortened():
    assert len(str(fit(TWO_GROUPS).summary(names=["x" * 10**5] * 6))) < 2000


def test_strings_name_themselves():
    by_length = similarity.Pairwise(lambda a, b: -abs(len(a) - len(b)))
    items = ["a", "bb", "ccc", "d" * 10, "e" * 11, "f" * 12]
    assert "0 bb 3 -1 a, bb, ccc" in words(fit(items, affinity=by_length).summary())


def test_weights_get_a_column():
    text = words(fit(TWO_GROUPS, [1, 2.5, 1, 1, 1, 1], preference=-5).summary())
    assert "Size Weight" in text
    assert "0 1 3 4.5 " in text


def test_a_failure_to_converge_is_in_the_headline():
    with pytest.warns(ConvergenceWarning):
        model = fit(IRIS, max_iter=40)
    assert "Did not converge in 40 iterations." in str(model.summary()).splitlines()[0]


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        AffinityPropagation().summary()
    with pytest.raises(ValueError, match="each of the 6 points, not 2"):
        fit(TWO_GROUPS).summary(names=["a", "b"])
    with pytest.raises(ValueError, match="max_clusters"):
        fit(TWO_GROUPS).summary(max_clusters=-1)


def test_a_fit_loads_no_library_for_reports():
    code = (
        "import sys, gpuap; gpuap.AffinityPropagation().fit([[0], [1], [5], [6]]);"
        "print({'gpuap.report.tables', 'gpuap.report.summary', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
