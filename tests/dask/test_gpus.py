"""Workers with GPUs: real ones where there is a card, else two workers with an emulated one."""

import shutil
from contextlib import ExitStack

import pytest

from gpuap import AffinityPropagation, Dask
from tests.backends.engines import blobs
from tests.conftest import require
from tests.dask.clusters import assert_answers_as_the_textbook, assert_released
from tests.emulator import emulated, has_gpu


@pytest.fixture
def with_gpus(client):
    """The workers that have a GPU."""

    def plug_in(dask_worker):
        dask_worker.card = ExitStack()
        dask_worker.card.enter_context(emulated())

    if has_gpu():
        yield list(client.nthreads())
        return
    require(shutil.which("g++"), "g++, to emulate CUDA")
    workers = list(client.nthreads())[:2]
    client.run(plug_in, workers=workers)
    yield workers
    client.run(lambda dask_worker: dask_worker.card.close(), workers=workers)


@pytest.mark.parametrize("kind", ["skewed", "gappy", "links"])
def test_gpus_answer_as_the_textbook(client, with_gpus, kind):
    assert_answers_as_the_textbook(Dask(client, "cuda"), kind)


def test_workers_with_gpus_are_chosen_and_their_cards_freed(client, with_gpus):
    def pooled():
        import cupy

        return cupy.get_default_memory_pool().total_bytes()

    X, options = blobs(100, 5), {"damping": 0.5, "convergence_iter": 5}
    sharded = AffinityPropagation(backend=Dask(client), **options).fit(X)
    assert sharded.backend_ == "dask:cuda"
    assert list(sharded.labels_) == list(AffinityPropagation(**options).fit_predict(X))
    assert_released(client)
    assert not any(client.run(pooled, workers=with_gpus).values())


def test_asking_for_gpus_that_are_not_there(client):
    if has_gpu():
        pytest.skip("needs a machine with no GPU")
    with pytest.raises(RuntimeError, match=r"worker tcp://127\S+ cannot use a GPU"):
        AffinityPropagation(backend=Dask(client, "cuda")).fit(blobs(100, 2))
    assert_released(client)
