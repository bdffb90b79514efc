"""A covariance as a value, held in the fit's orthonormal basis.

There it is as well conditioned as the residuals allow, whatever the columns are like, and every
test of a linear hypothesis is a matter of a few directions in that basis.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array, column_norms, ratio
from linreg.distributions import f_pvalue, t_critical, t_pvalue
from linreg.fit.record import Fit


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of Q'y: ``scale`` times the identity, unless there is a ``meat``."""

    kind: str
    label: str
    df: float
    scale: float = 0.0  # beside a meat, only the yardstick that tells rounding from variance
    meat: Array | None = None
    # Directions, one in each row, that rest on a single observation and so have no estimate.
    blind: Array | None = None
    notes: tuple[str, ...] = ()
    clusters: int = 0  # the fewest of any way of clustering
    lags: int | None = None  # how far correlation in time is allowed to reach

    def variances(self, directions: Array) -> Array:
        """The variance along each row."""
        squares = np.einsum("ij,ij->i", directions, directions)
        if self.meat is None:
            return squares * self.scale
        values = np.einsum("ij,ij->i", directions @ self.meat, directions)
        rounding = squares * self._rounding(1e-15)
        unknown = (values < -100 * rounding) | self._is_blind(directions)
        return np.where(unknown, np.nan, values * (values > rounding) + 0.0)

    def between(self, directions: Array) -> Array:
        """The covariance matrix of the rows."""
        if self.meat is None:
            return directions @ directions.T * self.scale
        known = np.where(self._is_blind(directions)[:, None], np.nan, directions)
        matrix = known @ self.meat @ known.T
        return (matrix + matrix.T) / 2

    def wald(self, directions: Array, departure: Array) -> float:
        """F for orthonormal rows along which the estimate is ``departure`` from the hypothesis."""
        if not len(departure):
            return math.nan
        if self.meat is None:
            return ratio(float(departure.dot(departure)) / len(departure), self.scale)
        matrix = self.between(directions)
        if not np.isfinite(matrix).all():
            return math.nan
        values, vectors = np.linalg.eigh(matrix)
        if not values[0] > self._rounding(1e-12):
            return math.nan
        return float(((departure @ vectors) ** 2 / values).mean())

    def _rounding(self, share: float) -> float:
        """A variance that cannot be told from 0, beside the meat or beside the classical one."""
        assert self.meat is not None
        return share * np.abs(self.meat).max(initial=0) + 1e-20 * self.scale

    def _is_blind(self, directions: Array) -> Array:
        if self.blind is None:
            return np.zeros(len(directions), dtype=bool)
        return np.abs(directions @ self.blind.T).max(axis=1) > 1e-7 * column_norms(directions.T)


def classical(fit: Fit, use_t: bool = True) -> Covariance:
    """Independent errors of equal variance."""
    return Covariance("nonrobust", "classical", fit.df_resid if use_t else math.inf, fit.scale)


class Quantities(NamedTuple):
    """Estimates with standard errors."""

    value: Array
    se: Array
    df: float

    def t(self, null: Any = 0.0) -> Array:
        """The t statistics against ``null``."""
        return ratio(self.value - null, self.se)

    def p(self, null: Any = 0.0) -> Array:
        """The two-sided p-values."""
        return t_pvalue(self.t(null), self.df)

    def interval(self, alpha: float) -> tuple[Array, Array]:
        """The lower and upper confidence limits."""
        margin = t_critical(alpha, self.df) * self.se
        return self.value - margin, self.value + margin


def coefficient_values(fit: Fit) -> Array:
    """The coefficients, NaN where a column was aliased."""
    coef = fit.solution.coef.copy()
    if fit.tie_break == "alias" and fit.basis.rank < len(coef):
        coef[fit.basis.aliased] = np.nan
    return coef


def coefficient_directions(fit: Fit) -> Array:
    """Each coefficient as a row in the basis; NaN for one that has no sampling variance."""
    basis = fit.basis
    if basis.rank == len(basis.norms):
        return basis.inverse
    directions = np.full((len(basis.norms), basis.rank), np.nan)
    directions[basis.kept] = basis.inverse
    if fit.tie_break == "minimum norm":
        directions[~basis.estimable(np.eye(len(basis.norms)))] = np.nan
    return directions


def coefficients(fit: Fit, covariance: Covariance) -> Quantities:
    """The coefficients with their standard errors."""
    se = np.sqrt(covariance.variances(coefficient_directions(fit)))
    return Quantities(coefficient_values(fit), se, covariance.df)


def slope_directions(fit: Fit) -> Array:
    """Orthonormal rows that span the model beyond the constant."""
    if fit.constant is None or fit.design.intercept:
        return np.eye(fit.basis.rank)[fit.design.intercept :]
    return np.linalg.qr(fit.constant[:, None], mode="complete")[0].T[1:]


def overall_test(fit: Fit, covariance: Covariance) -> tuple[float, int, float]:
    """F, its numerator's degrees of freedom and p, for all slopes being zero."""
    if covariance.meat is None and not fit.absorbed:
        df, f = fit.df_model, ratio(ratio(fit.ess, fit.df_model), covariance.scale)
    else:
        directions = slope_directions(fit)
        df, f = len(directions), covariance.wald(directions, directions @ fit.solution.effects)
    return f, df, float(f_pvalue(f, df, covariance.df))
