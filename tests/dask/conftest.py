import pytest

from tests.dask.clusters import local_client


@pytest.fixture(scope="session")
def client():
    """Three one-thread worker processes. It is not Dask's default client, so that gpuap must
    use the one it is given, and so that other tests find none."""
    with local_client(3) as client:
        yield client
