"""Reading a result. Pandas and rich load when a method needs them."""

from typing import Any

lazy import pandas as pd

lazy from gpuap.report import tables
lazy from gpuap.report.summary import Summary


class Reports:
    """The methods of a fitted model that describe its result.

    Points are called by `names` where that is given. Otherwise a DataFrame's index names them,
    strings name themselves, and other points are numbered from 0.
    """

    def summary(
        self, *, names: Any = None, max_clusters: int | None = 20, max_members: int | None = 5
    ) -> Summary:
        """The sums and the clusters, to print; `.as_dict()` gives them for JSON.

        The printed form shows the `max_clusters` largest clusters, and the first `max_members` of
        each. None shows all.
        """
        return Summary(self, names, max_clusters, max_members)

    def clusters(self, *, names: Any = None) -> pd.DataFrame:
        """A row for each cluster: its exemplar, size and mean_similarity, and any total weight.

        The mean is that of the other members to the exemplar, and NaN where there are none.
        """
        return tables.clusters(self, names)

    def points(self, *, names: Any = None, min_size: float = 2) -> pd.DataFrame:
        """A row for each point: its cluster, exemplar, similarity, margin and noise.

        The margin is the similarity less that to the best other exemplar, and infinite if there
        is none to link to. Noise marks the clusters of under `min_size` points, counted by weight.
        """
        return tables.points(self, names, min_size)

    def crosstab(self, classes: Any) -> pd.DataFrame:
        """How many points of each cluster (a row) have each known class (a column), by weight.

        `classes` has one for each point. A Series is matched by index if it has the fit's names.
        """
        return tables.crosstab(self, classes)

    def trace(self, *, sums: bool = False) -> pd.DataFrame:
        """A row for each iteration of the attempt that gave the result: the number of exemplars.

        `sums` adds sum_similarities, sum_preferences and net_similarity, with each point at its
        best exemplar of that iteration, before refining and polishing. With none, they are NaN.
        """
        return tables.trace(self, sums)
