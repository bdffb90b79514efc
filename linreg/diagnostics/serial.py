"""Correlation of the residuals in row order."""

import math

import numpy as np
import scipy

from linreg.arrays import Array
from linreg.diagnostics.influence import require_noise
from linreg.diagnostics.residuals import Test, durbin_watson_statistic, lagged_residuals, order_of
from linreg.fit.observations import Observations
from linreg.options import choice

_EXACT_BELOW = 100  # as R's dwtest


def autocorrelations(observed: Observations, lags: int) -> Array:
    """At lags 1 and up."""
    resid = observed.weighted_resid - observed.weighted_resid.mean()
    products = [resid.dot(lagged_residuals(observed, lag, resid)) for lag in range(1, lags + 1)]
    return np.array(products) / resid.dot(resid)


def durbin_watson(observed: Observations, alternative: str) -> Test:
    """With its p-value given the design: exact for small samples, else from exact moments."""
    fit = observed.estimate
    choice("alternative", alternative, ("positive", "negative", "two-sided"))
    require_noise(observed, "The Durbin-Watson test")
    statistic = durbin_watson_statistic(observed)
    if fit.design.absorbed or observed.rows.layout.unit or fit.df_resid < 2:
        below = above = math.nan
    elif fit.nobs < _EXACT_BELOW:
        residual_space = np.linalg.qr(
            observed.basis_rows("The Durbin-Watson test"), mode="complete"
        )[0][:, fit.basis.rank :]
        weights = np.linalg.svd(np.diff(residual_space, axis=0), compute_uv=False) ** 2
        weights = np.append(weights, np.zeros(fit.df_resid - len(weights))) - statistic
        below, above = _negative_tail(weights), _negative_tail(-weights)
    else:
        mean, variance = _moments(observed)
        below, above = scipy.special.ndtr(
            np.array([1, -1]) * (statistic - mean) / math.sqrt(variance)
        )
    pvalue = {"positive": below, "negative": above}.get(alternative, 2 * min(below, above))
    null = f"the errors are not correlated {order_of(observed)} (against {alternative} correlation)"
    return Test("Durbin-Watson", null, statistic, float(np.minimum(pvalue, 1.0)))


def _moments(observed: Observations) -> tuple[float, float]:
    """With D the differences, these need (DQ)'DQ and the squares of D'DQ."""
    fit = observed.estimate
    n, df, rank = fit.nobs, fit.df_resid, fit.basis.rank
    gram, curvature = np.zeros((rank, rank)), 0.0
    last_row, last_step = np.zeros((0, rank)), np.zeros((1, rank))
    for _, rows, _ in fit.scored_blocks(observed.sample):
        steps = np.diff(np.vstack([last_row, rows]), axis=0)
        gram += steps.T @ steps
        curvature += (np.diff(np.vstack([last_step, steps]), axis=0) ** 2).sum()
        last_row, last_step = rows[-1:], steps[-1:]
    first = 2 * (n - 1) - np.trace(gram)
    second = 2 * (3 * n - 4) - 2 * (curvature + (last_step**2).sum()) + (gram**2).sum()
    return first / df, 2 * (second - first**2 / df) / (df * (df + 2))


def _negative_tail(weights: Array) -> float:
    """P(sum of weights times chi-squares < 0), inverted through the saddle point to keep digits."""
    if weights.min() >= 0:
        return 0.0

    def log_integrand(s: complex) -> complex:
        return -np.log(1 + 2 * s * weights).sum() / 2 - np.log(s)

    edge = -0.5 / weights.min()
    bounds = (1e-9 * edge, (1 - 1e-9) * edge)
    saddle = scipy.optimize.minimize_scalar(log_integrand, bounds=bounds).x
    peak, unit = log_integrand(saddle).real, min(saddle, edge - saddle)
    area = scipy.integrate.quad(
        lambda t: np.exp(log_integrand(saddle + 1j * t * unit) - peak).real, 0, np.inf, limit=200
    )[0]
    return math.exp(peak) * unit * area / math.pi
