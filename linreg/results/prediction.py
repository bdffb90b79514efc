"""Labelled predictions, for tables in memory and for Dask."""

import functools
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.covariance.covariance import Covariance, Quantities
from linreg.data.sources import DaskSource
from linreg.data.table import as_table
from linreg.errors import OptionError, UnavailableError, warn
from linreg.fit.record import Fit
from linreg.inference.prediction import noise_variance, predict_rows, spread_out
from linreg.options import choice, public
from linreg.rows.build import new_sample
from linreg.rows.sample import Sample

_COLUMNS = pd.Index(["fit", "lower", "upper"])


@dataclass(frozen=True)
class Predictor:
    """``has_noise`` says whether the fit models the spread of single observations."""

    model: Any
    fit: Fit
    covariance: Covariance | None
    has_noise: bool = False

    def predict(self, new: Any, interval: str | None, alpha: float, weights: Any) -> Any:
        """A Series, a frame with an interval, or either lazily."""
        choice("interval", interval, (None, "confidence", "prediction"))
        if interval and (
            self.covariance is None or (interval == "prediction" and not self.has_noise)
        ):
            raise UnavailableError(
                f"This kind of fit has no {interval} interval. Least squares has both kinds, and "
                "quantreg with q=[0.025, 0.975] brackets single observations."
            )
        covariance = self.covariance if interval else None
        options = covariance, interval, alpha, weights, self.model.plan.weights
        if new is None and isinstance(self.model.data, DaskSource):
            new = self.model.data.frame
        if not nw.dependencies.is_dask_dataframe(new):
            predicted = _labelled(self.fit, self.sample(new), new is None, *options)
            # An index made up here would be lined up with the user's own in any arithmetic.
            if interval is None and (new is None or self.model.takes_as_array(new)):
                return predicted.to_numpy(copy=True)
            return predicted
        if not (weights is None or isinstance(weights, str)):
            raise OptionError("For a Dask DataFrame, give the weights as a column's name.")
        empty = pd.DataFrame(columns=_COLUMNS, index=new._meta.index, dtype=float)
        work = functools.partial(_partition, self.fit.detached(), options)
        return new.map_partitions(work, meta=empty if interval else empty["fit"].rename(None))

    def sample(self, new: Any) -> Sample:
        """The rows to predict."""
        if new is None:
            return self.fit.checked().rows.in_memory("Predicting the rows of the fit")
        return new_sample(self.fit.design, self.model.new_table(new))


def _partition(fit: Fit, options: tuple[Any, ...], frame: pd.DataFrame) -> Any:
    return _labelled(fit, new_sample(fit.design, as_table(frame, lasting=False)), False, *options)


def _labelled(
    fit: Fit,
    sample: Sample,
    is_own: bool,
    covariance: Covariance | None,
    interval: str | None,
    alpha: float,
    weights: Any,
    fitted_with: Any,
) -> Any:
    mean, variance = predict_rows(fit, sample, covariance)
    index = sample.index if is_own else sample.table.index.view()
    if covariance is None or variance is None:
        return pd.Series(mean if is_own else spread_out(sample, mean), index, copy=False)
    if interval == "prediction":
        variance += noise_variance(fit, sample, weights, fitted_with)
    columns = np.array(
        [mean, *Quantities(mean, np.sqrt(variance), covariance.df).interval(alpha)]
    ).T
    return pd.DataFrame(
        columns if is_own else spread_out(sample, columns), index, _COLUMNS.view(), copy=False
    )


@public
class Prediction:
    """Predictions with standard errors, under statsmodels' names.

    Attributes
    ----------
    predicted_mean, se_mean : ndarray
        The fitted mean and its standard error, for each input row.
    row_labels : Index
        The index of the input.

    Examples
    --------
    >>> result = ols("mpg ~ horsepower", auto).fit()
    >>> result.get_prediction({"horsepower": 98}).conf_int(obs=True).round(2)
    array([[14.81, 34.12]])
    """

    def __init__(self, predictor: Predictor, new: Any, weights: Any) -> None:
        fit, sample, covariance = predictor.fit, predictor.sample(new), predictor.covariance
        assert covariance is not None
        mean, variance = predict_rows(fit, sample, covariance)
        assert variance is not None
        self._df, self._lacking = covariance.df, None
        try:
            noise = noise_variance(fit, sample, weights, predictor.model.plan.weights)
        except OptionError as error:
            noise, self._lacking = np.nan, str(error)
        columns = np.array([mean, np.sqrt(variance), np.sqrt(variance + noise)]).T
        self.predicted_mean, self.se_mean, self._se_obs = (
            columns if new is None else spread_out(sample, columns)
        ).T
        self.row_labels = sample.index if new is None else sample.table.index.view()

    @property
    def se_obs(self) -> Array:
        """The standard error of a new observation, sqrt(se_mean² + scale / weight)."""
        if self._lacking:
            warn(f"{self._lacking} Without them it is NaN.")
        return self._se_obs

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        """The limits for the mean, or with ``obs`` for a new observation; a row for each input."""
        se = self.se_obs if obs else self.se_mean
        return np.column_stack(Quantities(self.predicted_mean, se, self._df).interval(alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean, its standard error and both intervals."""
        parts = (
            self.predicted_mean,
            self.se_mean,
            self.conf_int(False, alpha),
            self.conf_int(True, alpha),
        )
        names = [
            "mean",
            "mean_se",
            "mean_ci_lower",
            "mean_ci_upper",
            "obs_ci_lower",
            "obs_ci_upper",
        ]
        return pd.DataFrame(np.column_stack(parts), self.row_labels, names)

    def __repr__(self) -> str:
        return repr(self.summary_frame())
