"""Inference by dense matrices, from the rows of the plain least-squares reference."""

import numpy as np
from scipy import optimize, stats

from reference import reference


def correlation_matrix(x, phi):
    """AR(1) correlations, with `phi` per median step; tied positions are one step apart."""
    order = np.argsort(x, kind="stable")
    steps = np.diff(x[order])
    clock = np.empty(len(x))
    clock[order] = np.r_[0, np.where(steps > 0, steps / np.median(steps[steps > 0]), 1).cumsum()]
    return phi ** np.abs(clock[:, None] - clock)


def dense_fit(x, y, bandwidth=None, *, noise="white", weights=None, **options):
    """What `fit` should give for one series, with `phi` per median step of its valid samples."""
    w = np.ones(len(x)) if weights is None else weights
    valid = np.isfinite(y) & (w > 0) & np.isfinite(x)
    asked = reference(x, y, bandwidth, weights=weights, **options)
    for name in ("deriv", "at", "fill_gaps", "max_gap", "min_periods"):
        options.pop(name, None)
    own = reference(x, y, bandwidth, weights=weights, **options)
    hat, root, n = own.rows[valid][:, valid], np.sqrt(w[valid]), valid.sum()
    r, rest = (y - own.values)[valid] * root, np.eye(n) - hat
    phi, freedom = 0.0, n - np.trace(hat)
    if noise == "ar1":
        order = np.argsort(x[valid], kind="stable")
        rest = (root[:, None] * rest / root)[order]
        steps = np.diff(rest, axis=0)

        def excess(phi):
            c = correlation_matrix(x[valid], phi)
            expected = np.sum(steps @ c * steps) / np.sum(rest @ c * rest)
            return expected - np.sum(np.diff(r[order]) ** 2) / (r @ r)

        if excess(0.0) > 0:  # With unequal weights there may be a second root.
            high = next((phi for phi in np.linspace(0.09, 0.99, 19) if excess(phi) < 0), None)
            phi = 0.99 if high is None else optimize.brentq(excess, 0, high)
        freedom = max(2, freedom * (1 - phi) / (3 + phi))
    c = correlation_matrix(x[valid], phi)
    sigma = np.sqrt(r @ r / np.sum(rest @ c * rest))
    rows = asked.rows[:, valid] / root
    stderr = np.where(np.isnan(asked.values), np.nan, sigma * np.sqrt((rows @ c * rows).sum(1)))
    return {
        "estimate": asked.values,
        "stderr": stderr,
        "upper": asked.values + stats.t.ppf(0.975, freedom) * stderr,
        "pvalue": 2 * stats.t.sf(np.abs(asked.values / stderr), freedom),
        "residual": y - own.values,
        "leverage": np.where(valid, np.diag(own.rows), np.nan),
        "sigma": sigma,
        "phi": phi,
        "dof": np.trace(hat),
    }


def ar1_noise(rng, phi, shape):
    """Stationary noise of unit variance along the last axis."""
    noise = rng.normal(size=shape)
    for i in range(1, noise.shape[-1]):
        noise[..., i] = phi * noise[..., i - 1] + np.sqrt(1 - phi**2) * noise[..., i]
    return noise
