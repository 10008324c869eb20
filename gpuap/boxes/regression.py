"""The intensities of given boxes by least squares. The equations are tiny: the host solves them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from gpuap.boxes.model import Model


@dataclass
class Regression:
    """The normal equations of a model's boxes, with the intercept, if any, solved out."""

    overlaps: np.ndarray
    totals: np.ndarray
    mean: float  # of the table; 0 with no intercept
    coverage: np.ndarray  # the share of the table that each box covers; 0 with no intercept
    squares: float  # the table's, about that mean

    @classmethod
    def of(cls, model: Model, fit_intercept: bool) -> Regression:
        overlaps, totals = model.normal_equations()
        share = fit_intercept / model.table.n_known
        coverage = overlaps[0, 1:] * share
        return cls(
            overlaps[1:, 1:] - np.outer(coverage, overlaps[0, 1:]),
            totals[1:] - coverage * totals[0],
            totals[0] * share,
            coverage,
            model.table.squares - totals[0] ** 2 * share,
        )

    def only(self, boxes: np.ndarray) -> Regression:
        overlaps = self.overlaps[np.ix_(boxes, boxes)]
        return Regression(
            overlaps, self.totals[boxes], self.mean, self.coverage[boxes], self.squares
        )

    def ranking(self, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The boxes in turn by what each adds to those before it, and those gains.

        Boxes that add no more than `floor` are left out.
        """
        overlaps, totals = self.overlaps.copy(), self.totals.copy()
        order, gains = [], []
        for _ in totals:
            own = overlaps.diagonal()  # the cells that the boxes so far do not account for
            gain = np.where(own > 1e-4, totals**2 / np.maximum(own, 1e-4), 0.0)
            box = gain.argmax()
            if gain[box] <= floor:
                break
            order.append(box)
            gains.append(gain[box])
            shared = overlaps[box] / own[box]
            totals -= shared * totals[box]
            overlaps -= np.outer(shared, overlaps[box])
        return np.array(order, dtype=int), np.array(gains)

    def intensities(self, signs: tuple[int, ...]) -> np.ndarray:
        """The best intensities, of the one sign if there is only one."""
        if len(signs) == 2 or not len(self.totals):
            return np.linalg.solve(self.overlaps, self.totals)
        root = np.linalg.cholesky(self.overlaps)
        return signs[0] * nnls(root.T, np.linalg.solve(root, signs[0] * self.totals))[0]

    def losses(self) -> np.ndarray:
        """The rise in the sum of squares if each box left and the others were refitted."""
        inverse = np.linalg.inv(self.overlaps)
        return (inverse @ self.totals) ** 2 / inverse.diagonal()
