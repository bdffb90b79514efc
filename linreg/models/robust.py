"""``rlm`` and ``quantreg``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linreg.data.sources import Source
from linreg.data.table import Table
from linreg.design.plan import Plan
from linreg.errors import OptionError, warn
from linreg.fit.estimators import Problem
from linreg.fit.record import Fit
from linreg.fit.troubles import warn_of_troubles
from linreg.models.base import Model, specify
from linreg.options import choice, fraction, positive, public, whole
from linreg.results.robust import NO_SCALE, QuantileResult, RobustResult
from linreg.results.several import SeveralResults
from linreg.solvers.reweighted import LOSSES


@public
class RobustModel(Model):
    """What ``rlm`` gives."""

    def __init__(
        self, plan: Plan, data: Table | Source, norm: str, threshold: float | None
    ) -> None:
        self.norm = choice("norm", norm, LOSSES)
        self.method = f"Robust ({norm})"
        self.threshold = (
            LOSSES[norm].threshold if threshold is None else positive("threshold", threshold)
        )
        super().__init__(plan, data)
        self.rows.in_memory("rlm")

    def fit(self, scale: float | None = None, maxiter: int = 1000) -> RobustResult:
        """Reweight until the coefficients settle.

        Parameters
        ----------
        scale : float, optional
            Fixes the scale of the residuals. By default it is ``median(abs(resid)) / 0.6745``
            at each step.
        maxiter : int
            The most steps.

        Examples
        --------
        >>> rlm("mpg ~ horsepower", auto).fit(scale=5).scale
        5.0
        """
        start = self.solved()
        warn_of_troubles(start)
        result = self.continued(start, scale, maxiter)
        if result.scale == 0:
            warn(NO_SCALE)
        return result

    def continued(
        self, start: Fit, scale: float | None = None, maxiter: int = 1000
    ) -> RobustResult:
        """The result that the least-squares fit of some rows leads to."""
        fixed = None if scale is None else positive("scale", scale)
        loss = LOSSES[self.norm]._replace(threshold=self.threshold)
        fit, outcome = Problem.of(start, "rlm").robust(loss, fixed, whole("maxiter", maxiter))
        return RobustResult(self, fit, outcome, {"scale": scale, "maxiter": maxiter})


@public
def rlm(
    formula: str,
    data: Any,
    norm: str = "huber",
    threshold: float | None = None,
    *,
    subset: Any = None,
    missing: str = "drop",
) -> RobustModel:
    """Specify a regression that resists outliers in the response: minimize ``sum(rho(e / scale))``.

    Parameters
    ----------
    formula, data, subset, missing
        As for ``ols``.
    norm : {"huber", "bisquare"}
        Huber's loss is quadratic up to the threshold and linear beyond. Tukey's bisquare gives
        no weight beyond it; it starts from least squares and finds a local minimum.
    threshold : float, optional
        In units of the scale; by default 1.345 and 4.685.

    Examples
    --------
    >>> rlm("mpg ~ horsepower", auto).fit().params.round(3).tolist()
    [39.487, -0.156]
    """
    return RobustModel(*specify(formula, data, None, subset, missing), norm, threshold)


@public
class QuantileModel(Model):
    """What ``quantreg`` gives."""

    method = "Quantile 0.5"

    def fit(self, q: float | Sequence[float] = 0.5) -> Any:
        """Find the exact optimum. If several coefficient vectors reach it, this is one of them.

        Parameters
        ----------
        q : float or sequence of floats
            The quantile; 0.5 is least absolute deviations.

        Returns
        -------
        QuantileResult, or for a sequence a mapping from each quantile to one.

        Examples
        --------
        >>> quantreg("mpg ~ horsepower", auto).fit(q=[0.25, 0.75]).params.shape
        (2, 2)
        """
        self.rows.in_memory("quantreg")
        start = self.solved()
        warn_of_troubles(start)
        return self.continued(start, q)

    def continued(self, start: Fit, q: float | Sequence[float] = 0.5) -> Any:
        """The result that the least-squares fit of some rows leads to."""
        quantiles = [fraction("q", each) for each in np.ravel(q).tolist()]
        if not quantiles:
            raise OptionError("q is empty. Give a quantile, such as 0.5.")
        problem, results = Problem.of(start, "quantreg"), {}
        for each in quantiles:
            fit, meat = problem.quantile(each)
            results[each] = QuantileResult(self, fit, each, meat)
        if not np.ndim(q):
            return results[quantiles[0]]
        return SeveralResults(self, results, "quantile", f"Quantile regression: {self.formula}")


@public
def quantreg(
    formula: str, data: Any, *, subset: Any = None, missing: str = "drop"
) -> QuantileModel:
    """Specify a regression for a quantile q: minimize ``sum(e * (q - (e < 0)))``.

    Parameters
    ----------
    formula, data, subset, missing
        As for ``ols``.

    Examples
    --------
    >>> quantreg("mpg ~ horsepower", auto).fit(q=0.5).params.round(3).tolist()
    [40.419, -0.165]
    """
    return QuantileModel(*specify(formula, data, None, subset, missing))
