"""The listed engine with its rows shared among the workers of a Dask cluster.

On the client, `cluster` runs a job on a `crew` of actors, and `rows` makes their shards look like
one. On each worker, a `station` keeps that worker's `part`.
"""

from gpuap.backends.sharded.cluster import Dask

__all__ = ["Dask"]
