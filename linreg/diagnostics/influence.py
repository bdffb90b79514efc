"""What deleting each row would change, in closed form. NaN at leverage 1, where it is 0 / 0."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg.arrays import Array, column_norms, ratio
from linreg.distributions import f_pvalue, t_pvalue
from linreg.errors import UnavailableError
from linreg.fit.estimate import Estimate
from linreg.fit.goodness import rmse
from linreg.fit.observations import Observations
from linreg.rows.sample import allocate


def require_noise(observed: Observations, purpose: str) -> None:
    """Refuse a fit whose residuals are all zero."""
    fit = observed.estimate
    observed.rows.in_memory(purpose)
    if fit.is_perfect or not fit.df_resid:
        raise UnavailableError(f"{purpose} needs residuals, and this fit is perfect.")


def scaled_residuals(observed: Observations) -> Array:
    """Where there is no leverage: they have nearly equal variance if the levels are well linked."""
    return observed.weighted_resid / rmse(observed.estimate)


@dataclass(frozen=True, eq=False)
class Deletions:
    """The measures of R's ``influence.measures``, on weighted residuals."""

    observed: Observations

    @property
    def fit(self) -> Estimate:
        """The estimate from all the rows."""
        return self.observed.estimate

    @cached_property
    def inflation(self) -> Array:
        """1 / (1 - leverage)."""
        return ratio(1.0, 1 - self.observed.leverage)

    @cached_property
    def standardized(self) -> Array:
        """Each residual over its own standard error."""
        return self.observed.weighted_resid * np.sqrt(ratio(self.inflation, self.fit.scale))

    @cached_property
    def variance_ratio(self) -> Array:
        """The error variance without each row, over that with it."""
        df = self.fit.df_resid
        return ratio(np.maximum(df - self.standardized**2, 1e-14), df - 1)

    @cached_property
    def studentized(self) -> Array:
        """As ``standardized``, with the variance estimated without the row."""
        return self.standardized / np.sqrt(self.variance_ratio)

    @cached_property
    def cooks(self) -> Array:
        """Cook's distance."""
        return ratio(
            self.standardized**2 * self.observed.leverage * self.inflation, self.fit.parameters
        )

    @property
    def cooks_pvalues(self) -> Array:
        """The upper tail of each distance in F."""
        return f_pvalue(self.cooks, self.fit.parameters, self.fit.df_resid)

    @property
    def dffits_threshold(self) -> float:
        """The customary one."""
        return 2 * math.sqrt(self.fit.parameters / self.fit.nobs)

    def worth_a_look(self, alpha: float) -> Array:
        """The rows that are far from the fit or move it much, the largest residual first."""
        sizes, pvalues = np.abs(self.studentized), self.outlier_pvalues()[1]
        flagged = (sizes > 3) | (pvalues < alpha) | (self.cooks > 0.5)
        rows = np.flatnonzero(flagged | (self.observed.leverage == 1))
        return rows[np.argsort(-sizes[rows])]

    def dffits(self, resid: Array) -> Array:
        """The change in each row's own fitted value, in the units of ``resid``."""
        return resid * np.sqrt(self.observed.leverage * self.inflation)

    @property
    def cov_ratio(self) -> Array:
        """The determinant of the covariance without each row, over that with it."""
        return self.variance_ratio**self.fit.parameters * self.inflation

    @property
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors."""
        return self.observed.sample.total((self.observed.weighted_resid * self.inflation) ** 2)

    def coefficient_changes(self, scaled: bool, spare: int = 0) -> Array:
        """DFBETAS if ``scaled``, else DFBETA; with ``spare`` empty columns after them."""
        fit, directions = self.fit, self.fit.directions
        sizes = self.observed.weighted_resid * self.inflation
        if scaled:
            directions = directions / column_norms(directions.T)[:, None]
            sizes = self.studentized * np.sqrt(self.inflation)
        out = allocate(len(sizes), len(directions) + spare, "DFBETAS")
        for span, rows, _ in fit.scored_blocks(self.observed.rows.in_memory("DFBETAS")):
            np.multiply(directions @ rows.T, sizes[span], out=out.T[: len(directions), span])
        return out

    def outlier_pvalues(self, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """For some rows, the p-value of the studentized residual, and Bonferroni's bound."""
        df = self.fit.df_resid - 1
        plain = t_pvalue(self.studentized[rows], df if df > 0 else math.nan)
        return plain, np.minimum(plain * self.observed.sample.total(self.observed.leverage < 1), 1)
