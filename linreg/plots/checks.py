"""Plots of the residuals."""

import math
from typing import Any

import numpy as np
import scipy

from linreg.arrays import Array
from linreg.diagnostics.influence import Deletions, require_noise, scaled_residuals
from linreg.diagnostics.serial import autocorrelations
from linreg.fit.observations import Observations
from linreg.options import whole
from linreg.plots import canvas
from linreg.plots.canvas import ACCENT, GUIDE, POINTS

_QQ_TAIL, _QQ_MIDDLE = 500, 1000


def name_worst(
    ax: Any, observed: Observations, x: Array, y: Array, badness: Array, number: int
) -> None:
    """Label the ``number`` worst rows with the user's index."""
    sample, badness = observed.rows.in_memory("A plot"), np.nan_to_num(badness, nan=-1)
    number = min(whole("labels", number, 0), int((badness >= 0).sum()))
    rows = np.argpartition(-badness, number - 1)[:number]
    rows = rows[np.argsort(-badness[rows])]
    canvas.name_points(ax, x[rows], y[rows], sample.table.index[sample.positions[rows]].tolist())


def _against(
    ax: Any, observed: Observations, x: Array, y: Array, badness: Array, labels: int
) -> None:
    canvas.cloud(ax, x, y)
    canvas.smoother(ax, x, y)
    name_worst(ax, observed, x, y, badness, labels)


def _standardized(observed: Observations) -> Array:
    if observed.estimate.transform.has_leverage:
        return Deletions(observed).standardized
    return scaled_residuals(observed)


def residuals(observed: Observations, ax: Any, labels: int) -> Any:
    """Residuals against fitted values."""
    resid = observed.weighted_resid
    canvas.guide(ax)
    _against(ax, observed, observed.fitted, resid, np.abs(resid), labels)
    name = "Residual" if resid is observed.resid else "Weighted residual"
    return canvas.describe(
        ax, "Residuals vs fitted", f"Fitted {observed.estimate.design.response}", name
    )


def qq(observed: Observations, ax: Any, labels: int) -> Any:
    """Ordered standardized residuals against normal quantiles, with a pointwise 95% band."""
    require_noise(observed, "The QQ plot")
    values = _standardized(observed)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    n, offset = len(order), 3 / 8 if len(order) <= 10 else 1 / 2
    expected = np.full(len(values), np.nan)
    expected[order] = scipy.special.ndtri((np.arange(1, n + 1) - offset) / (n + 1 - 2 * offset))
    ranks = np.arange(n)
    if n > canvas.MOST_POINTS:
        edge = scipy.special.ndtri(_QQ_TAIL / n)
        middle = (scipy.special.ndtr(np.linspace(edge, -edge, _QQ_MIDDLE)) * n).astype(int)
        ranks = np.unique([*ranks[:_QQ_TAIL], *middle, *ranks[-_QQ_TAIL:]])
    x, y = expected[order[ranks]], values[order[ranks]]
    # As in R, the line goes through the quartiles, so that the tails cannot tilt it.
    low, high = np.quantile(values[order], [0.25, 0.75])
    centre = (low + high) / 2
    slope = (high - low) / (2 * scipy.special.ndtri(0.75))
    band = scipy.special.ndtri(scipy.special.betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    ax.fill_between(x, *(centre + slope * band), color=GUIDE, alpha=0.2, linewidth=0)
    ax.plot(x[[0, -1]], centre + slope * x[[0, -1]], color=ACCENT, linewidth=1.2)
    canvas.cloud(ax, x, y)
    name_worst(ax, observed, expected, values, np.abs(values), labels)
    return canvas.describe(ax, "Normal Q-Q", "Normal quantile", "Standardized residual")


def scale_location(observed: Observations, ax: Any, labels: int) -> Any:
    """The root of each standardized residual's size against the fitted values."""
    require_noise(observed, "The scale-location plot")
    roots = np.sqrt(np.abs(_standardized(observed)))
    _against(ax, observed, observed.fitted, roots, roots, labels)
    ax.set_ylim(bottom=0)
    return canvas.describe(
        ax,
        "Scale-location",
        f"Fitted {observed.estimate.design.response}",
        "√|standardized residual|",
    )


def leverage(observed: Observations, ax: Any, labels: int) -> Any:
    """Standardized residuals against leverage, with contours of Cook's distance."""
    require_noise(observed, "The leverage plot")
    deletions = Deletions(observed)
    canvas.guide(ax)
    _against(ax, observed, observed.leverage, deletions.standardized, deletions.cooks, labels)
    right, (bottom, top) = min(ax.get_xlim()[1], 1), ax.get_ylim()
    hat = np.linspace(right / 1000, right, 200)
    # R's 0.5 and 1 are out of sight in a large sample; then the contour nearest the data is drawn.
    worst = float(np.nanmax(deletions.cooks))
    levels = [0.5, 1.0] if worst > 0.25 else [float(f"{worst:.0e}")]
    entries = []
    for level, style in zip(levels, ("--", "-.")):
        edge = np.sqrt(level * observed.estimate.parameters * (1 - hat) / hat)
        lines = ax.plot(hat, edge, hat, -edge, color=GUIDE, linewidth=0.8, linestyle=style)
        entries.append((lines[0], f"Cook's distance {level:g}"))
    ax.set(xlim=(0, right), ylim=(bottom - 0.12 * (top - bottom), top))
    canvas.legend(ax, entries, loc="lower right", ncols=2)
    return _with_lone_rows(
        canvas.describe(ax, "Residuals vs leverage", "Leverage", "Standardized residual"), observed
    )


def influence(observed: Observations, ax: Any, labels: int) -> Any:
    """Studentized residuals against leverage; a point's area follows its Cook's distance."""
    require_noise(observed, "The influence plot")
    deletions, hat = Deletions(observed), observed.leverage
    sizes = 6 + 350 * np.nan_to_num(deletions.cooks / np.nanmax(deletions.cooks))
    for level in (-2, 0, 2):
        canvas.guide(ax, level)
    ax.axvline(min(2 * hat.mean(), 1), color=GUIDE, linewidth=0.7, linestyle=":")
    canvas.cloud(ax, hat, deletions.studentized, sizes=sizes)
    ax.margins(0.08)
    name_worst(ax, observed, hat, deletions.studentized, deletions.cooks, labels)
    has_areas = observed.estimate.nobs <= canvas.MOST_POINTS
    title = "Influence (area follows Cook's distance)" if has_areas else "Influence"
    return _with_lone_rows(canvas.describe(ax, title, "Leverage", "Studentized residual"), observed)


def _with_lone_rows(ax: Any, observed: Observations) -> Any:
    if lone := np.count_nonzero(observed.leverage == 1):
        ax.set_xlabel(f"Leverage ({lone:,} at 1, not drawn)")
    return ax


def acf(observed: Observations, ax: Any, lags: int | None) -> Any:
    """The autocorrelation of the residuals in row order, with the 95% band of independent ones."""
    fit = observed.estimate
    require_noise(observed, "The autocorrelation plot")
    default = min(int(10 * math.log10(fit.nobs)), fit.nobs - 1)
    values = autocorrelations(
        observed, whole("lags", default if lags is None else lags, 1, fit.nobs - 1)
    )
    steps, bound = np.arange(1, len(values) + 1), 1.96 / math.sqrt(fit.nobs)
    ax.axhspan(-bound, bound, color=GUIDE, alpha=0.2, linewidth=0)
    ax.axhline(0, color=GUIDE, linewidth=0.7)
    ax.vlines(steps, 0, values, color=POINTS, linewidth=1.2)
    ax.plot(steps, values, "o", color=POINTS, markersize=3.5)
    ax.xaxis.get_major_locator().set_params(integer=True)
    return canvas.describe(ax, "Residual autocorrelation", "Lag (rows)", "Correlation")
