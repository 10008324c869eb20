"""What the pictures have in common."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array

from gpuap.report.text import printable

INK = "0.2"
FEW_COLOURS = ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan", "gray")
LONGEST_NAME = 24
GOLDEN = (np.sqrt(5) - 1) / 2  # steps of this share of a turn never come close to repeating


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def colours(count: int) -> np.ndarray:
    """An RGB row for each cluster, the same in every picture."""
    if count <= len(FEW_COLOURS):
        return to_rgba_array([f"tab:{name}" for name in FEW_COLOURS[:count]])[:, :3]
    label = np.arange(count)
    shades = np.array([[0.75, 0.85], [0.9, 0.6], [0.5, 0.95], [0.55, 0.7]])[label % 4]
    return hsv_to_rgb(np.column_stack([(0.58 + label * GOLDEN) % 1, shades]))


def text(name: object) -> str:
    """A user's name, short and with no mathematics in it."""
    return printable(name, LONGEST_NAME).replace("$", r"\$")


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spaced."""
    return items if len(items) <= most else items[(np.arange(most) * len(items)) // most]
