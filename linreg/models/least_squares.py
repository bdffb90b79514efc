"""``ols`` and ``wls``."""

from collections.abc import Mapping, Sequence
from typing import Any

from linreg.choices import (
    CovType,
    Method,
    Missing,
)
from linreg.covariance.choose import CovarianceChoice
from linreg.data.kinds import Data, PerRow
from linreg.errors import OptionError
from linreg.fit.estimators import solve_by
from linreg.fit.observations import Observations
from linreg.fit.troubles import warn_of_troubles
from linreg.models.base import Model, private, specify
from linreg.options import choice, public, whole
from linreg.results.least_squares import LeastSquaresResult


@public
class LeastSquaresModel(Model):
    """What ``ols``, ``wls``, ``gls``, ``glsar``, ``OLS`` and ``WLS`` give."""

    _takes_bar = True

    def fit(
        self,
        method: Method = "qr",
        cov_type: CovType = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool = True,
        maxiter: int = 200_000,
    ) -> LeastSquaresResult:
        """Find the b that minimizes ``sum(w (y - X b)²)``.

        Parameters
        ----------
        method : {"qr", "pinv", "cholesky", "gram-schmidt", "gradient-descent"}
            Under ``"qr"`` an aliased column is NaN; ``"pinv"`` gives the minimum-norm solution.
            The others are for teaching, and raise an error if they cannot reach the answer.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "HC4", "HAC", "cluster"}
        cov_kwds : dict, optional
            ``{"maxlags": 4}`` for HAC; ``{"groups": "firm"}``, or a list of two, for clusters.
            Both take ``use_correction``, which is on for clusters and off for HAC.
        use_t : bool
            Use t and F, on G - 1 degrees of freedom for G clusters; or the normal and chi-squared.
        maxiter : int
            The most steps of gradient descent.

        Examples
        --------
        >>> model = ols("mpg ~ weight", auto)
        >>> model.fit(cov_type="cluster", cov_kwds={"groups": "year"}).bse.round(4).tolist()
        [2.7621, 0.0007]
        """
        choice("method", method, Method)
        chosen = CovarianceChoice.of(cov_type, private(cov_kwds), use_t)
        observed, losses = solve_by(self._least_squares(), method, whole("maxiter", maxiter))
        result = self._result(observed, chosen, method=method, maxiter=maxiter)
        result.loss_history = losses
        warn_of_troubles(observed.estimate)
        return result

    def _result(
        self,
        observed: Observations,
        chosen: CovarianceChoice,
        notes: Sequence[str] = (),
        **options: Any,
    ) -> LeastSquaresResult:
        covariance = chosen.announced(observed)
        return LeastSquaresResult(self, observed, covariance, options | chosen.options, notes)


@public
def ols(
    formula: str,
    data: Data,
    *,
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
) -> LeastSquaresModel:
    """Specify the linear model ``y = X b + e``, to be fitted by least squares.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x * g + log(z)"``, or ``"y ~ x | firm + year"`` to absorb fixed effects.
        A formula is code: never take one from someone you do not trust.
    data : table or source
        A pandas, polars or pyarrow table, or a dict of columns. For data beyond memory: a Parquet
        path or pattern, a pyarrow dataset, a polars LazyFrame, a DuckDB relation, a Dask
        DataFrame, or a function that returns an iterator of frames.
    weights : str, Series or array, optional
        Inverse variances: a column's name, a Series matched by index, or an array matched by
        position. Rows of weight 0 are dropped.
    subset : str, Series or array, optional
        True for the rows to use.
    missing : {"drop", "raise"}
        What to do with incomplete rows.

    Returns
    -------
    LeastSquaresModel
        Call ``.fit()`` on it.

    Examples
    --------
    >>> ols("mpg ~ horsepower", auto).fit().params.round(4).tolist()
    [39.9359, -0.1578]
    """
    return LeastSquaresModel(specify(formula, data, weights, subset, missing))


@public
def wls(
    formula: str,
    data: Data,
    weights: PerRow,
    *,
    subset: PerRow | None = None,
    missing: Missing = "drop",
) -> LeastSquaresModel:
    """``ols`` with weights: the error of a row has variance ``sigma² / weight``.

    Examples
    --------
    >>> wls("mpg ~ horsepower", auto, 1 / auto["weight"]).fit().params.round(3).tolist()
    [41.655, -0.171]
    """
    if weights is None:
        raise OptionError("wls needs weights. Without them use ols.")
    return ols(formula, data, weights=weights, subset=subset, missing=missing)
