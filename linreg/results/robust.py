"""The results of ``rlm`` and ``quantreg``. They have no R², likelihood or sums of squares."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Covariance, Quantities
from linreg.fit.record import Fit
from linreg.render.content import Number, fixed, integer, number
from linreg.results.comparison import ModelColumn
from linreg.results.inferential import InferentialResult
from linreg.solvers.reweighted import Reweighted

NO_SCALE = (
    "More than half of the rows are fitted exactly, so the scale is 0, the other rows have no "
    "weight and there are no standard errors. If that is not wanted, give fit(scale=...)."
)


class RobustResult(InferentialResult):
    """The result of ``rlm``, with the standard errors of ``MASS::rlm``.

    Attributes
    ----------
    scale : float
        The scale of the residuals: ``median(abs(resid)) / 0.6745``, unless it was fixed.
        It is 0 if most rows are fitted exactly, and then the standard errors are NaN.
    iterations : int
        The number of reweighting steps.

    Examples
    --------
    >>> result = rlm("mpg ~ horsepower", auto).fit()
    >>> round(float(result.weights.min()), 2)
    0.35
    """

    _glanced = ("nobs", "df_model", "df_resid", "scale", "iterations")

    def __init__(
        self, model: Any, fit: Fit, outcome: Reweighted, options: Mapping[str, Any]
    ) -> None:
        covariance = Covariance("robust", "Huber's", fit.df_resid, outcome.variance)
        super().__init__(model, fit, covariance, options)
        self._method, self._weights = model.method, outcome.weights
        self.scale, self.iterations = outcome.scale, outcome.steps

    @property
    def weights(self) -> pd.Series:
        """The final weight of each row, from 0 to 1."""
        return self._by_row(self._weights)

    def _augmented(self) -> dict[str, Array]:
        return super()._augmented() | {"robust_weight": self._weights}

    def _statistics(self, digits: int) -> list[tuple[str, Number]]:
        return [
            ("Scale", number(self.scale, digits)),
            ("Residual df", integer(self.df_resid)),
            ("Threshold", number(self.model.threshold, digits)),
            ("Rows below half weight", integer(float((self._weights < 0.5).sum()))),
        ]

    def _troubles(self) -> list[str]:
        return [*super()._troubles(), NO_SCALE] if self.scale == 0 else super()._troubles()


class QuantileResult(InferentialResult):
    """The result of ``quantreg`` for one quantile, with Powell's kernel standard errors.

    Attributes
    ----------
    q : float
        The quantile.

    Examples
    --------
    >>> result = quantreg("mpg ~ horsepower", auto).fit(q=0.9)
    >>> round(float((result.resid < 0).mean()), 1)
    0.9
    """

    _glanced = ("q", "nobs", "df_model", "df_resid", "objective", "prsquared")

    def __init__(self, model: Any, fit: Fit, q: float, meat: Array) -> None:
        super().__init__(
            model, fit, Covariance("kernel", "kernel", fit.df_resid, meat=meat), {"q": q}
        )
        self._method, self.q = f"Quantile {q:g}", q

    def _loss(self, resid: Array) -> float:
        return float(resid.dot(self.q - (resid < 0)))

    @property
    def objective(self) -> float:
        """The minimized loss, ``sum(resid * (q - (resid < 0)))``."""
        return self._loss(self._fit.resid)

    @property
    def prsquared(self) -> float:
        """Koenker and Machado's pseudo R²: 1 less the loss over that of the plain quantile."""
        sample = self._fit.sample
        y = sample.response() - sample.offset()
        centre = np.quantile(y, self.q, method="inverted_cdf") if self._fit.has_constant else 0.0
        return 1 - ratio(self.objective, self._loss(y - centre))

    def _statistics(self, digits: int) -> list[tuple[str, Number]]:
        return [
            ("Pseudo R²", number(self.prsquared, digits)),
            ("Check loss", number(self.objective, digits)),
        ]

    def _troubles(self) -> list[str]:
        if self._fit.is_perfect or not np.isnan(self._covariance.meat).all():  # type: ignore[arg-type]
            return super()._troubles()
        return [
            *super()._troubles(),
            "Half of the residuals or more are tied, so there are no standard errors.",
        ]

    def _column(self, digits: int, estimates: Quantities | None = None) -> ModelColumn:
        column = super()._column(digits)
        column.facts["Pseudo R²"] = fixed(self.prsquared, digits)
        return column
