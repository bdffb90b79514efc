"""``gls`` and ``glsar``."""

from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.align import per_row, read_weights
from linreg.data.sources import Source
from linreg.data.table import Table
from linreg.design.plan import Plan
from linreg.errors import DataError, warn
from linreg.fit.least_squares import least_squares
from linreg.fit.record import Fit
from linreg.fit.whitening import KnownErrors, estimate_autoregression, whiten
from linreg.models.base import specify
from linreg.models.least_squares import LeastSquaresModel
from linreg.options import public, whole
from linreg.threads import blas_threads_for


class KnownCovarianceModel(LeastSquaresModel):
    """What ``gls`` gives for a matrix."""

    _takes_bar = False

    def __init__(self, plan: Plan, data: Table | Source, sigma: Any) -> None:
        super().__init__(plan, data)
        self._sigma = _read_sigma(sigma, self.rows.in_memory("gls").table)

    def _by_row_arguments(self) -> dict[str, Any]:
        return super()._by_row_arguments() | {"sigma": self._sigma}

    def solved(self) -> Fit:
        sample = self.rows.in_memory("gls")
        sigma = (
            self._sigma if sample.rows is None else self._sigma[np.ix_(sample.rows, sample.rows)]
        )
        return least_squares(self.design, sample, whiten(sample, KnownErrors(sigma)))


def _read_sigma(sigma: Any, table: Table) -> Array:
    if np.shape(sigma) != (len(table), len(table)):
        raise DataError(
            f"sigma has shape {np.shape(sigma)}, but the data has {len(table):,} rows. Give it a "
            "row and a column for each, dropped ones too."
        )
    if np.asarray(sigma).dtype.kind not in "fiub":
        raise DataError("sigma must hold numbers. Convert it with .astype(float).")
    if not isinstance(sigma, pd.DataFrame):
        return np.array(sigma, dtype=float)
    order = per_row(pd.Series(np.arange(len(sigma)), sigma.index), table, "the rows of sigma")
    return sigma.to_numpy(float)[np.ix_(order, order)]


class AutoregressiveModel(LeastSquaresModel):
    """What ``glsar`` gives."""

    _takes_bar = False

    def __init__(self, plan: Plan, data: Table | Source, order: int) -> None:
        super().__init__(plan, data)
        self.order = whole("order", order, 1, max(1, len(self.rows.in_memory("glsar")) // 4))

    def solved(self) -> Fit:
        sample = self.rows.in_memory("glsar")
        if breaks := np.count_nonzero(np.diff(sample.positions) > 1):
            warn(
                f"Dropped rows leave {breaks:,} gaps in the series, and the rows on each side of a "
                "gap are taken as neighbours. Fill the gaps, or use gls with the covariance."
            )
        with blas_threads_for(len(sample), self.design.width * (self.order + 1)):
            process = estimate_autoregression(sample, self.order)
        return least_squares(self.design, sample, whiten(sample, process))


@public
def gls(
    formula: str, data: Any, sigma: Any, *, subset: Any = None, missing: str = "drop"
) -> LeastSquaresModel:
    """Least squares for errors of covariance ``scale * sigma``: ``b = inv(X'S⁻¹X) X'S⁻¹y``.

    Parameters
    ----------
    formula, data, subset, missing
        As for ``ols``.
    sigma : matrix or vector
        A row and a column for each row of ``data``; a DataFrame is matched by its index. A vector
        or a column's name gives the variances of independent errors.

    Examples
    --------
    >>> lags = abs(np.subtract.outer(range(392), range(392)))
    >>> gls("mpg ~ horsepower", auto, 0.5**lags).fit().params.round(3).tolist()
    [37.07, -0.13]
    """
    plan, held = specify(formula, data, None, subset, missing)
    if np.ndim(sigma) == 2 or isinstance(held, Source):
        return KnownCovarianceModel(plan, held, sigma)
    variances = read_weights(sigma, held)
    if len(rows := np.flatnonzero(variances <= 0)):
        raise DataError(f"Variances must be above 0, but sigma is not in {held.row_labels(rows)}.")
    return LeastSquaresModel(*specify(formula, held, 1 / variances, subset, missing))


@public
def glsar(
    formula: str, data: Any, order: int = 1, *, subset: Any = None, missing: str = "drop"
) -> LeastSquaresModel:
    """Least squares for errors ``e[t] = rho[1] e[t-1] + ... + noise``, with rows in time order.

    ``fit`` alternates the regression and Yule-Walker estimates of ``rho`` until they settle. The
    first rows are kept and whitened exactly (Prais-Winsten).

    Parameters
    ----------
    formula, data, subset, missing
        As for ``ols``.
    order : int
        The number of lags.

    Examples
    --------
    >>> glsar("mpg ~ horsepower", auto).fit().rho.round(2)
    array([0.61])
    """
    return AutoregressiveModel(*specify(formula, data, None, subset, missing), order)
