"""Improving all boxes together: refitting, regrowing, and parting boxes that were found as one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpuap.arrays import Array, to_host
from gpuap.boxes.growth import information, regrow
from gpuap.boxes.model import Model
from gpuap.boxes.regression import Regression
from gpuap.boxes.residual import Residual

ROUGH = 0.01  # while boxes come and go, regrowing stops at this share of the weakest box's gain
CLEAR = 0.1  # a box is halved if that gains this share of what the box itself does
MOSTLY = 0.5  # a hole has this share of its cells in the box that it cancels
POWER_STEPS = 8


@dataclass
class Fit:
    """A model whose intensities are the least-squares ones."""

    model: Model
    unexplained: float  # the residual's sum of squares
    losses: np.ndarray  # what dropping each box would add to that

    @property
    def weakest(self) -> int:
        return int(self.losses.argmin()) + 1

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

    def settle(self, grown: Model, most: int, price: float, rng: np.random.Generator) -> Fit:
        """The best reading, in at most `most` boxes, of a model that has just gained one."""
        whole = self._untangle(self.refit(grown, price), price)
        readings = []
        for fit in whole, *self._halved(whole, price, rng):
            while fit.model.n_boxes > most:
                fit = self.refit(fit.model.without(fit.weakest), price)
            readings.append(fit)
        return min(readings, key=lambda each: each.cost(price))

    def _untangle(self, fit: Fit, price: float) -> Fit:
        """Try the last box as a hole in another, and keep the better reading.

        Two boxes that share some rows and columns are often found as one that spans both, and then
        a box of the other sign that cancels an empty corner. No regrowing leads from there to the
        two, but the spanning box less the hole's rows, and less its columns, are close to them.
        """
        model, hole = fit.model, fit.model.n_boxes
        if hole < 2:
            return fit
        overlaps = model.normal_equations()[0][1:, 1:]
        signs = np.sign(to_host(model.intensities[1:]))
        # [a, b]: the share of box b that lies in box a, if their signs differ
        inside = overlaps / overlaps.diagonal() * (signs[:, None] != signs)
        if inside[:, -1].max() < MOSTLY:
            return fit
        span = int(inside[:, -1].argmax()) + 1
        holes = np.flatnonzero(inside[span - 1] >= MOSTLY) + 1
        (rows, columns), (hole_rows, hole_columns) = model.box(span), model.box(hole)
        parts = (rows * (1 - hole_rows), columns), (rows, columns * (1 - hole_columns))
        parted = self._refit_with(model.without(span, *holes), parts, price)
        return min(fit, parted, key=lambda each: each.cost(price))

    def _halved(self, fit: Fit, price: float, rng: np.random.Generator) -> list[Fit]:
        """The fit with its last box as two, if that is clearly better.

        If two were found as one, the residual in the box is a chequerboard, whose squares are told
        apart by the signs of its first singular vectors.
        """
        model, box, xp = fit.model, fit.model.n_boxes, fit.model.table.xp
        if not box:
            return []
        residual = Residual(model.within(box))
        across = xp.asarray(rng.normal(size=(1, residual.table.shape[1])))
        for _ in range(POWER_STEPS):
            down = residual.sums(across)
            across = residual.T.sums(down)
            across /= xp.maximum(abs(across).max(), 1e-300)
        rows, columns = (members.copy() for members in model.box(box))
        rows[rows > 0] = (model.intensities[box] * down[0] > 0).astype(float)
        columns[columns > 0] = (across[0] > 0).astype(float)
        others = model.rows[box] - rows, model.columns[box] - columns
        parted = self._refit_with(model.without(box), [(rows, columns), others], price)
        # The halves of a true box gain a little too, from the boxes not yet found.
        return [parted] if fit.cost(price) - parted.cost(price) > CLEAR * fit.losses[-1] else []

    def _refit_with(self, rest: Model, parts: Iterable[tuple[Array, Array]], price: float) -> Fit:
        for rows, columns in parts:
            rest = rest.with_box(rows, columns, rest.table.xp.zeros(1))
        return self.refit(rest, price)
