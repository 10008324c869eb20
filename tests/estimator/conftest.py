import pytest

from gpuap import AffinityPropagation


def pytest_itemcollected(item):
    """Every warning is an error, unless a test expects it."""
    item.add_marker(pytest.mark.filterwarnings("error"), append=False)


@pytest.fixture(params=["numpy", "cpu"])
def backend(request):
    return request.param


@pytest.fixture
def fit(backend):
    """Fits on each backend, and checks what holds for every fit."""

    def fit(X, sample_weight=None, seeds=None, **options):
        model = AffinityPropagation(backend=backend, **options).fit(X, None, sample_weight, seeds)
        exemplars = model.cluster_centers_indices_
        assert model.labels_[exemplars].tolist() == list(range(len(exemplars)))
        assert set(model.labels_) == set(range(len(exemplars)))
        assert sorted(exemplars) == list(exemplars)
        assert model.backend_ == backend
        return model

    return fit
