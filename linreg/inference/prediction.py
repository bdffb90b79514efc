"""Predictions and their variances."""

import math
from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Covariance
from linreg.data.align import check_weights, read_weights
from linreg.distributions import t_critical
from linreg.errors import DataError, OptionError, UnavailableError, warn
from linreg.fit.passes import combine, is_quicker_by_lookup
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened
from linreg.rows.sample import Sample


class Predicted(NamedTuple):
    """One value for each row of a sample."""

    mean: Array
    variance: Array | None


def predict_rows(
    fit: Fit, sample: Sample, covariance: Covariance | None = None, quiet: bool = False
) -> Predicted:
    """The fitted mean and, given a covariance, its variance. NaN where it is not estimable."""
    absorbed, is_open = fit.absorbed, len(fit.basis.aliased) > 0 and fit.tie_break != "penalty"
    if absorbed and covariance is not None:
        raise UnavailableError(
            "Intervals need the variance of the absorbed effects, which is not estimated. "
            "Write the factor with C() before '|', or predict without an interval."
        )
    if covariance is None and not is_open and is_quicker_by_lookup(sample, fit.solution):
        mean, variance, known = sample.times(fit.solution.coef), None, np.ones(len(sample), bool)
    else:
        mean, variance, known = _by_blocks(fit, sample, covariance, is_open and not absorbed)
    if fit.design.offsets:
        mean += sample.offset()
    if absorbed:
        mean, known = _with_effects(fit, sample, mean)
    if not known.all():
        if not quiet:
            rows = sample.positions[~known]
            warn(
                f"The prediction is not estimable in {sample.table.row_labels(rows)}, so it is "
                "NaN: such a combination of values never occurs in the fit, and aliased columns "
                "leave it open."
            )
        mean[~known] = np.nan
        if variance is not None:
            variance[~known] = np.nan
    return Predicted(mean, variance)


def _by_blocks(
    fit: Fit, sample: Sample, covariance: Covariance | None, check: bool
) -> tuple[Array, Array | None, Array]:
    (mean, variance), known = np.empty((2, len(sample))), np.ones(len(sample), dtype=bool)
    for span, block in sample.blocks():
        mean[span] = combine(block, fit.design.columns.start, fit.solution, 0.0)
        rows = block[:, fit.design.columns]
        if check:
            known[span] = fit.basis.estimable(rows, rounding=1e-13)
        if covariance is not None:
            variance[span] = covariance.variances(fit.basis.project(rows))
    return mean, None if covariance is None else variance, known


def _with_effects(fit: Fit, sample: Sample, mean: Array) -> tuple[Array, Array]:
    absorbed, basis = fit.absorbed, fit.basis
    assert absorbed is not None
    codes = absorbed.codes(sample)
    mean = mean + sum(v[at] for v, at in zip(absorbed.contributions(fit.solution.coef), codes))
    # Levels that no chain of rows links have no common scale.
    known = np.abs(sum(slack[at] for slack, at in zip(absorbed.slack, codes))) < 1e-5
    for weights, at in zip(absorbed.table.weights, codes):
        known &= (at >= 0) & (weights[at] > 0)
    if len(basis.aliased):
        spreads = np.linalg.norm(absorbed.raw.triangle[:, fit.design.columns], axis=0)
        tolerance = 1e-6 * spreads @ np.abs(basis.null) / abs(absorbed.raw.triangle[0, 0])
        for span, block in absorbed.blocks(sample):
            known[span] &= (np.abs(block[:, fit.design.columns] @ basis.null) <= tolerance).all(1)
    return mean, known


def noise_variance(fit: Fit, sample: Sample, weights: Any, fitted_with: Any) -> Array | float:
    """The variance of a new observation about its mean."""
    if weights is None and sample.weights is not None:
        return fit.scale / sample.weights
    if weights is None and isinstance(fitted_with, str) and fitted_with in sample.table.names:
        weights = fitted_with
    if weights is not None:
        values = read_weights(weights, sample.table)
        check_weights(values, sample.table)
        return ratio(fit.scale, values if sample.rows is None else values[sample.rows])
    whitened = fit.transform if isinstance(fit.transform, Whitened) else None
    if whitened and whitened.process:
        return fit.scale * whitened.process.variance
    if fitted_with is not None or whitened:
        raise OptionError(
            "The rows of this fit differ in variance, so a prediction interval needs the weights "
            "of the new rows. Pass weights= (a column's name, one value per row, or 1)."
        )
    return fit.scale


def spread_out(sample: Sample, values: Any) -> Array:
    """Values for the rows of a sample, as one for each row of its table."""
    if sample.rows is None:
        return values
    full = np.full((len(sample.table), *values.shape[1:]), np.nan)
    full[sample.rows] = values
    return full


def score_errors(response: Array, predicted: Array, alpha: float) -> dict[str, float]:
    """Out-of-sample accuracy. The RMSE's interval is a t interval for the MSE, square-rooted."""
    scored = ~np.isnan(predicted)
    response, errors = response[scored], (response - predicted)[scored]
    if not (rows := len(errors)):
        raise DataError("No row of the new data has both a response and a prediction to score.")
    squares = errors * errors
    mse = float(squares.mean())
    spread = math.sqrt(ratio(float(((squares - mse) ** 2).sum()), rows * (rows - 1)))
    margin = t_critical(alpha, rows - 1) * spread
    return {
        "rmse": math.sqrt(mse),
        "rmse_lower": float(np.sqrt(np.maximum(mse - margin, 0.0))),
        "rmse_upper": math.sqrt(mse + margin),
        "mae": float(np.abs(errors).mean()),
        "rsquared": 1 - ratio(mse, float(response.var())),
        "nobs": rows,
    }
