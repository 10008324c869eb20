"""The scikit-learn estimator."""

import warnings
from copy import copy
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from gpuap.arrays import array_module, is_sparse, to_host
from gpuap.boxes.inputs import as_matrix, check_layout, standardize
from gpuap.boxes.model import Model
from gpuap.boxes.order import canonical_order
from gpuap.boxes.regression import Regression
from gpuap.boxes.search import Search
from gpuap.boxes.selection import Goal, extract_in_sequence, extract_jointly
from gpuap.boxes.summary import Summary
from gpuap.boxes.table import Table, cut

SIGNS = {"both": (1, -1), "positive": (1,), "negative": (-1,)}
AUTO_OR_COUNT = [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")]


class BoxClustering(BiclusterMixin, BaseEstimator):
    """Explain a table as an intercept plus overlapping boxes of constant intensity.

    A box is a set of rows times a set of columns (Mirkin's additive box clustering).

    Parameters
    ----------
    n_boxes : int or "auto", default="auto"
        "auto" stops when the next box is no better than noise would give. A number gives that many
        boxes, or fewer if they leave nothing that a box could explain.
    intensity : {"mean", "max"}, default="mean"
        A box's least-squares level, or the largest residual cell, around which the box is grown
        (Eckes and Orlik). "max" gives small boxes of extreme values, and is never refitted.
    sign : {"both", "positive", "negative"}, default="both"
        The intensities that are allowed.
    fit_intercept : bool, default=True
        If False, boxes are measured from zero.
    refit : bool, default=True
        Refit and regrow all boxes after each new one. False is the plain sequential method.
    max_boxes : int, default=30
        The most boxes that "auto" gives. Reaching it warns.
    n_starts : int or "auto", default="auto"
        Starts of the search for each box. "auto" is 64 up to a million cells, and falls to 16.
    random_state : int, RandomState or None, default=0
        Seeds the starts.

    Attributes
    ----------
    rows_, columns_ : bool ndarrays of shapes (n_boxes_, n_rows) and (n_boxes_, n_columns)
        Each box's members. Like all the attributes, they are on the host.
    intensities_ : ndarray of shape (n_boxes_,)
        What each box adds to its cells.
    intercept_ : float
    contributions_ : ndarray of shape (n_boxes_,)
        The share of the sum of squares (centred, with an intercept) that each box removes when it
        joins those before it.
    unexplained_ : float
        The residual's share. It and the contributions add up to 1.
    n_boxes_ : int
    row_names_, column_names_ : pandas.Index
        A DataFrame's index and columns; otherwise positions.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_columns,)
        Only if the columns' names are all strings.

    Examples
    --------
    >>> X = [[3, 3, 0, 0], [3, 5, 2, 2], [0, 2, 2, 2], [0, 2, 2, 2]]
    >>> np.sort(BoxClustering(2, fit_intercept=False).fit(X).intensities_).round(6)
    array([2., 3.])
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_boxes": AUTO_OR_COUNT,
        "intensity": [StrOptions({"mean", "max"})],
        "sign": [StrOptions(set(SIGNS))],
        "fit_intercept": ["boolean"],
        "refit": ["boolean"],
        "max_boxes": [Interval(Integral, 1, None, closed="left")],
        "n_starts": AUTO_OR_COUNT,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_boxes: int | str = "auto",
        *,
        intensity: str = "mean",
        sign: str = "both",
        fit_intercept: bool = True,
        refit: bool = True,
        max_boxes: int = 30,
        n_starts: int | str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_boxes = n_boxes
        self.intensity = intensity
        self.sign = sign
        self.fit_intercept = fit_intercept
        self.refit = refit
        self.max_boxes = max_boxes
        self.n_starts = n_starts
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> BoxClustering:
        """Find the boxes of X: an array, DataFrame or sparse matrix, on the host or a CUDA device.

        NaN cells are missing. The cells that a sparse matrix does not store are zeros.
        """
        self._validate_params()
        table, unit, origin = standardize(as_matrix(X), centre=self.fit_intercept)
        shape, (rows, columns) = table.shape, canonical_order(table)
        table = table.cut(rows, columns)
        wide = table.shape[0] < table.shape[1]  # starts come from rows, so let those be many
        model, self.contributions_ = self._extract(table.T if wide else table)
        model = model.T if wide else model

        intensities = unit * to_host(model.intensities)
        self.rows_, self.columns_ = (np.zeros((model.n_boxes, n), dtype=bool) for n in shape)
        self.rows_[:, rows] = to_host(model.rows[1:] > 0)
        self.columns_[:, columns] = to_host(model.columns[1:] > 0)
        self.intercept_, self.intensities_ = float(origin + intensities[0]), intensities[1:]
        self.unexplained_ = max(1.0 - float(self.contributions_.sum()), 0.0)
        self.n_boxes_ = model.n_boxes
        self._keep_names(X, shape)
        if self.n_boxes == "auto" and self.n_boxes_ == self.max_boxes:
            warnings.warn(
                f"The search stopped at max_boxes={self.max_boxes}, and the table may hold more "
                "boxes. Raise max_boxes to find them, or set n_boxes.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def reconstruct(self) -> np.ndarray:
        """The intercept plus the boxes, as a dense array. It has values for missing cells too."""
        check_is_fitted(self)
        return self._reconstruct(np)

    def residual(self, X: Any) -> Any:
        """X less the reconstruction: dense, and NaN where X is. A DataFrame stays one."""
        check_is_fitted(self)
        check_layout(X, self.row_names_, self.column_names_)
        matrix = as_matrix(X)
        dense = matrix.toarray() if is_sparse(matrix) else matrix
        residual = dense - self._reconstruct(array_module(dense))
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(residual, index=X.index, columns=X.columns)
        return residual

    def get_names(self, i: int) -> tuple[list, list]:
        """The names of box i's rows and of its columns."""
        rows, columns = self.get_indices(i)
        return self.row_names_[rows].tolist(), self.column_names_[columns].tolist()

    def get_submatrix(self, i: int, data: Any) -> Any:
        """Box i's cells of `data`. A DataFrame, sparse matrix or CuPy array stays one."""
        check_layout(data, self.row_names_, self.column_names_)
        rows, columns = self.get_indices(i)
        if isinstance(data, pd.DataFrame):
            return data.iloc[rows, columns]
        return cut(as_matrix(data), rows, columns)

    def summary(self, max_names: int | None = 12) -> Summary:
        """The boxes with up to `max_names` of their rows and columns, for `print` or for rich."""
        check_is_fitted(self)
        return Summary(copy(self), max_names)

    def _extract(self, table: Table) -> tuple[Model, np.ndarray]:
        """The model, and its boxes' contributions."""
        model = Model.flat(table, self.fit_intercept)
        squares = Regression.of(model, self.fit_intercept).squares
        if squares <= table.rounding:
            return model, np.zeros(0)

        signs = SIGNS[self.sign]
        affordable = np.clip(64e6 // (table.shape[0] * table.shape[1]), 16, 64)
        search = Search(
            table.xp.asarray(signs, dtype=float),
            int(affordable if self.n_starts == "auto" else self.n_starts),
            np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1)),
        )
        auto = self.n_boxes == "auto"
        goal = Goal(int(self.max_boxes if auto else self.n_boxes), auto, self.fit_intercept)
        if self.refit and self.intensity == "mean":
            model, gains = extract_jointly(model, search, goal, signs)
        else:
            model, gains = extract_in_sequence(model, search, goal, self.intensity)
        return model, gains / squares

    def _keep_names(self, X: Any, shape: tuple[int, int]) -> None:
        axes = X.axes if isinstance(X, pd.DataFrame) else map(pd.RangeIndex, shape)
        self.row_names_, self.column_names_ = axes
        self.n_features_in_ = shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in self.column_names_):
            self.feature_names_in_ = self.column_names_.to_numpy(dtype=object)

    def _reconstruct(self, xp: Any) -> Any:
        weighted_rows = xp.asarray(self.rows_.T * self.intensities_)
        return weighted_rows @ xp.asarray(self.columns_, dtype=float) + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
