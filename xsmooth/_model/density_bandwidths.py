"""Scott's and Silverman's rules, from moments that merge across chunks."""

import numpy as np

from .kernels import GAUSSIAN, SQUARED, Kernel
from .support import Support


def area_and_spread(kernel: Kernel) -> tuple[float, float]:
    """The kernel's integral and standard deviation at a bandwidth of 1."""
    panels = 2048
    nodes, shares = np.polynomial.legendre.leggauss(3)
    distance = (np.arange(panels)[:, None] + (nodes + 1) / 2) / panels
    mass = kernel(distance) * shares / panels
    spread = kernel.support * np.sqrt((mass * distance**2).sum() / mass.sum())
    if kernel.code & ~SQUARED == GAUSSIAN:
        spread = 1.0  # Its bandwidth is its sigma before the cut.
    return float(mass.sum() * kernel.support), float(spread)


@np.errstate(invalid="ignore", over="ignore")
def merge_moments(*moments: np.ndarray) -> np.ndarray:
    """Pool moments: sum(w), sum(w^2) / sum(w), then means and squared departures (last axis)."""
    parts = np.stack(moments)
    weight, means = parts[..., :1], parts[..., 2::2]
    # Departures from one of the means keep a constant's variance exactly zero.
    pivot, merged = np.fmax.reduce(np.where(weight > 0, means, np.nan)), parts.sum(axis=0)
    offsets = np.where(weight > 0, means - pivot, 0)
    shares = np.where(weight > 0, weight / merged[..., :1], 0)
    shift = (shares * offsets).sum(axis=0)
    merged[..., 1:2] = (shares * parts[..., 1:2]).sum(axis=0)
    merged[..., 2::2] = pivot + shift
    merged[..., 3::2] += (weight * (offsets - shift) ** 2).sum(axis=0)
    return merged


def rule_of_thumb(
    moments: np.ndarray, supports: tuple[Support, ...], rules: tuple[str, ...]
) -> np.ndarray:
    """The kernel's standard deviation for each variable (last axis); NaN for a constant."""
    count, spreads = len(supports), []
    squares = iter(np.moveaxis(moments[..., 3::2], -1, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        total, effective = moments[..., 0], moments[..., 0] / moments[..., 1]
        for support, rule in zip(supports, rules, strict=True):
            variance = next(squares) / total
            if support.wraps:  # The circular variance, up to that of a uniform distribution.
                variance = -np.log1p(-np.minimum(variance + next(squares) / total, 1))
                variance = np.minimum(variance / (2 * np.pi) ** 2, 1 / 12) * support.width**2
            size = effective * ((count + 2) / 4 if rule == "silverman" else 1)
            spreads.append(np.sqrt(variance / (1 - 1 / effective)) * size ** (-1 / (count + 4)))
    stacked = np.stack(spreads, axis=-1)
    return np.where((stacked > 0) & (stacked < np.inf), stacked, np.nan)
