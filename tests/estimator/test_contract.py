"""The estimator as scikit-learn, notebooks and terminals see it."""

import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench import cases
from gpuap import AffinityPropagation
from tests.estimator.samples import PRE, B, blobs, expect, expect_best_for_b, rng, sim

RENUMBERED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "shuffled rows renumber the clusters"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([AffinityPropagation()], expected_failed_checks=lambda _: RENUMBERED)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_pipeline_passes_weights_and_seeds(backend):
    pipeline = make_pipeline(StandardScaler(), AffinityPropagation(backend=backend))
    assert (pipeline.fit_predict(B) == pipeline.predict(B)).all()
    expect(pipeline[-1], [5, 5, 5])
    pipeline.fit(B, affinitypropagation__seeds=[0, 1] + [-1] * 13)
    assert pipeline[-1].labels_[0] != pipeline[-1].labels_[1]
    pipeline.fit(B, affinitypropagation__sample_weight=[1] * 14 + [1000])
    assert 14 in pipeline[-1].cluster_centers_indices_


def test_a_grid_search_splits_a_precomputed_matrix():
    S = sim(rng(0).permutation(blobs(10)))
    search = GridSearchCV(AffinityPropagation(**PRE), {"n_clusters": [1, 3]}, cv=2).fit(S)
    assert search.best_params_ == {"n_clusters": 3}


def test_clone_and_pickle(fit):
    model = fit(B)
    assert not hasattr(clone(model), "labels_")
    expect_best_for_b(clone(model).fit(B))
    copy = pickle.loads(pickle.dumps(model))
    expect_best_for_b(copy)
    assert (copy.predict(B) == model.labels_).all()
    assert (copy.affinity_matrix_ == model.affinity_matrix_).all()


def test_the_matrix_is_computed_only_when_read(fit):
    model = fit(B)
    for name in dir(model):
        getattr(model, name, None)
    assert "AffinityPropagation" in estimator_html_repr(model)
    assert model._repr_mimebundle_()
    assert "affinity_matrix_" not in vars(model)
    assert model.affinity_matrix_ == pytest.approx(np.where(np.eye(15), model.preference_, sim(B)))
    assert model.fit(B[:9]).affinity_matrix_.shape == (9, 9)


def test_changing_the_input_after_a_fit_gives_no_wrong_result(fit):
    X, S = B.copy(), sim(B)
    model, precomputed = fit(X), fit(S, **PRE)
    X *= 10
    S *= 10
    assert model.points().equals(fit(B).points())
    assert model.affinity_matrix_[0, 1] == pytest.approx(sim(B)[0, 1])
    with pytest.raises(ValueError, match="changed after the fit"):
        _ = precomputed.affinity_matrix_


def test_a_refit_forgets_the_earlier_one():
    model = AffinityPropagation().fit(pd.DataFrame(B, columns=["x", "y"]))
    assert model.feature_names_in_.tolist() == ["x", "y"]
    model.set_params(**PRE).fit(sim(B))
    assert not hasattr(model, "cluster_centers_")
    assert not hasattr(model, "feature_names_in_")


def test_verbose_goes_to_standard_error(fit, capsys):
    fit(B)
    assert capsys.readouterr().out == ""
    fit(B, verbose=True)
    out, err = capsys.readouterr()
    assert out == ""
    for words in ("Measuring", "damping 0.9: iteration 1, 0 exemplars, stable for", "Polishing"):
        assert words in err


def test_ctrl_c_stops_a_fit_at_once(backend):
    X = cases.blobs(rng(0), 1500, 2, 5, 1.0)
    model = AffinityPropagation(backend=backend).fit(X[:50])  # loads the kernels
    model.set_params(convergence_iter=10**5, max_iter=10**6)
    timer, start = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]), time.monotonic()
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X)
    finally:
        timer.cancel()
    assert time.monotonic() - start < 10
    assert not hasattr(model, "labels_")
    expect_best_for_b(model.set_params(convergence_iter=100).fit(B))


def test_a_small_fit_imports_no_heavy_library():
    script = (
        "import sys, gpuap; gpuap.AffinityPropagation().fit([[0], [1], [5]]);"
        "print({'numba', 'matplotlib', 'cupy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
