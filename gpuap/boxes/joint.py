"""Improving all boxes together: refitting, regrowing, and parting boxes that were found as one."""

from dataclasses import dataclass

import numpy as np

from gpuap.arrays import to_host
from gpuap.boxes.growth import information, regrow
from gpuap.boxes.model import Model
from gpuap.boxes.regression import Regression

ROUGH = 0.01  # while boxes come and go, regrowing stops at this share of the weakest box's gain


@dataclass
class Fit:
    """A model whose intensities are the least-squares ones."""

    model: Model
    unexplained: float  # the residual's sum of squares
    losses: np.ndarray  # what dropping each box would add to that

    def cost(self, price: float) -> float:
        naming = information(self.model.rows) + information(self.model.columns)
        return self.unexplained + price * float(naming.sum())


@dataclass
class JointFitter:
    signs: tuple[int, ...]
    fit_intercept: bool

    def solve(self, model: Model) -> Fit:
        """Refit the intercept and the intensities, and drop the boxes that are then idle."""
        regression = Regression.of(model, self.fit_intercept)
        kept = np.arange(model.n_boxes)
        while True:
            part = regression.only(kept)
            needed = np.sort(part.ranking(model.table.rounding)[0])
            if len(needed) == len(kept):
                intensities, losses = part.intensities(self.signs), part.losses()
                if not intensities.all():
                    needed = np.flatnonzero(intensities)
                elif losses.min(initial=np.inf) <= model.table.rounding:
                    needed = np.delete(needed, losses.argmin())
                else:
                    break
            kept = kept[needed]
        model = model.only(kept + 1)
        intercept = part.mean - part.coverage @ intensities
        model.intensities = model.table.xp.asarray(np.append(intercept, intensities))
        return Fit(model, max(part.squares - intensities @ part.totals, 0.0), losses)

    def refit(self, model: Model, price: float, tolerance: float = ROUGH) -> Fit:
        """Solve and regrow by turns. With no tolerance, until no box can be improved."""
        signs = model.table.xp.asarray(self.signs, dtype=float)
        fit = self.solve(model)
        while fit.model.n_boxes:
            gained = regrow(fit.model, range(1, fit.model.n_boxes + 1), signs, price)
            enough = tolerance * fit.losses.min()
            fit = self.solve(fit.model)
            if gained <= enough:
                break
        return fit

    def untangle(self, fit: Fit, price: float) -> Fit:
        """Try the last box as a hole in another, and keep the better reading.

        Two boxes that share some rows and columns are often found as one that spans both, and then
        a box of the other sign that cancels an empty corner. No regrowing leads from there to the
        two, but the spanning box less the hole's rows, and less its columns, are close to them.
        """
        model, hole = fit.model, fit.model.n_boxes
        if hole < 2:
            return fit
        overlaps, intensities = model.normal_equations()[0][hole], to_host(model.intensities)
        inside = (overlaps / overlaps[hole] * (intensities * intensities[hole] < 0))[1:]
        if inside.max() < 0.5:
            return fit
        span = int(inside.argmax()) + 1
        (rows, columns), (hole_rows, hole_columns) = model.box(span), model.box(hole)
        intensity = model.intensities[span : span + 1]
        parted = model.without(span, hole)
        parted = parted.with_box(rows * (1 - hole_rows), columns, intensity)
        parted = parted.with_box(rows, columns * (1 - hole_columns), intensity)
        return min(fit, self.refit(parted, price), key=lambda each: each.cost(price))
