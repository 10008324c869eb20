"""Adding boxes one at a time, and deciding how many to keep."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpuap.arrays import to_host
from gpuap.boxes.joint import ROUGH, Fit, JointFitter
from gpuap.boxes.model import Model
from gpuap.boxes.noise import beats_noise
from gpuap.boxes.regression import Regression
from gpuap.boxes.residual import Residual
from gpuap.boxes.search import Search

PATIENCE = 3  # boxes in a row that noise could give; those still unfound make noise look larger
OUTLIER = 5  # standard deviations
SECOND_TRIES = 30  # small tables have many local optima, and second tries cost little there
SECOND_TRY_CELLS = 100_000  # the cells of all the tries together
MOST_DROPPED = 3
FEW_CELLS = 1000  # a smaller table says too little about its noise to set a price on members


@dataclass
class Goal:
    n_boxes: int
    test_noise: bool  # if so, n_boxes is only a limit
    fit_intercept: bool

    def misses(self, so_far: int, model: Model, grown: Model, unexplained: float) -> int:
        """How many boxes in a row, up to the one just grown, are no better than noise.

        A lone outlier does not count, since real boxes may lie hidden behind it.
        """
        rows, columns = grown.box(grown.n_boxes)
        if not self.test_noise or beats_noise(model, rows, columns, self.fit_intercept):
            return 0
        level, size = Residual(model).mean_in(rows, columns)
        is_outlier = size == 1 and level**2 > OUTLIER**2 * unexplained / model.table.n_known
        return max(so_far + (not is_outlier), 1)


def extract_in_sequence(
    model: Model, search: Search, goal: Goal, intensity: str
) -> tuple[Model, np.ndarray]:
    """The published method: each box is found in what the earlier ones leave, and stays as found.

    Returns the model and each box's gain.
    """
    squares = Regression.of(model, goal.fit_intercept).squares
    gains: list[float] = []
    n_real = misses = 0
    while model.n_boxes < goal.n_boxes and misses < PATIENCE:
        grown = search.add_max_box(model) if intensity == "max" else search.add_mean_box(model, 0)
        gain = _last_gain(grown)
        if gain <= model.table.rounding:
            break
        misses = goal.misses(misses, model, grown, squares - sum(gains))
        if not misses:
            n_real = grown.n_boxes
        model = grown
        gains.append(gain)
    return model.only(np.arange(1, n_real + 1)), np.array(gains[:n_real])


def extract_jointly(
    model: Model, search: Search, goal: Goal, signs: tuple[int, ...]
) -> tuple[Model, np.ndarray]:
    """Add boxes, improving all after each. At the goal, trade the weakest for a new one if it pays.

    Returns the model, with its boxes ranked, and what each gains over those before it.
    """
    joint = JointFitter(signs, goal.fit_intercept)
    fit, misses = joint.solve(model), 0
    for _ in range(2 * goal.n_boxes + 4):  # refitting may drop boxes, so some steps add none
        price = _price(fit)
        grown = search.add_mean_box(fit.model, price)
        if _last_gain(grown) <= model.table.rounding:
            break
        misses = goal.misses(misses, fit.model, grown, fit.unexplained)
        new = joint.settle(grown, goal.n_boxes, price, search.rng)
        gained = fit.cost(price) - new.cost(price)
        if fit.model.n_boxes == goal.n_boxes and gained <= ROUGH * fit.losses.min():
            break
        fit = new
        if misses == PATIENCE:
            break

    if goal.test_noise:
        fit = _without_noise(fit, joint)
    for _ in range(min(SECOND_TRIES, SECOND_TRY_CELLS // math.prod(model.table.shape))):
        fit = _found_anew(fit, joint, search)
    if goal.test_noise:
        fit = _without_noise(fit, joint)

    # The price chose among local optima. Eased off, it leads to a plain least-squares one close by.
    for share in 1 / 2, 1 / 4, 1 / 8, 0:
        fit = joint.refit(fit.model, share * _price(fit), tolerance=0.0)
    model = fit.model
    while not goal.test_noise and model.n_boxes < goal.n_boxes:  # in noise, a price drops boxes
        grown = search.add_mean_box(model, price=0.0)
        if _last_gain(grown) <= model.table.rounding:
            break
        model = joint.refit(grown, price=0.0, tolerance=0.0).model
    order, gains = Regression.of(model, goal.fit_intercept).ranking(floor=0.0)
    return model.only(order + 1), gains


def _without_noise(fit: Fit, joint: JointFitter) -> Fit:
    """Drop the weakest box until it beats noise."""
    while fit.model.n_boxes:
        fewer = joint.refit(fit.model.without(fit.weakest), _price(fit))
        if beats_noise(fewer.model, *fit.model.box(fit.weakest), joint.fit_intercept):
            break
        fit = fewer
    return fit


def _found_anew(fit: Fit, joint: JointFitter, search: Search) -> Fit:
    """Drop some boxes at random and find as many again, and keep the better fit.

    Each new box has a sign drawn at random, or the search would mostly retrace its steps.
    """
    n_boxes, price, rng = fit.model.n_boxes, _price(fit), search.rng
    dropped = rng.permutation(n_boxes)[: rng.integers(1, MOST_DROPPED + 1)] + 1
    new = joint.solve(fit.model.without(*dropped))
    for _ in dropped:
        one_sided = replace(search, signs=search.signs[rng.integers(len(search.signs)), None])
        new = joint.refit(one_sided.add_mean_box(new.model, price), price)
    return new if new.cost(price) < fit.cost(price) - fit.model.table.rounding else fit


def _price(fit: Fit) -> float:
    """Twice the noise's variance: then gain net of its price is a log posterior, to scale."""
    n_known = fit.model.table.n_known
    return 2 * fit.unexplained / n_known if n_known >= FEW_CELLS else 0.0


def _last_gain(model: Model) -> float:
    """The fall in the sum of squares that the last box brings: l (2 T - l size)."""
    (overlaps, totals), intensities = model.normal_equations(), to_host(model.intensities)
    total = totals[-1] - overlaps[-1, :-1] @ intensities[:-1]
    return intensities[-1] * (2 * total - intensities[-1] * overlaps[-1, -1])
