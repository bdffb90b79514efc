"""Plots of the residuals."""

import math
from typing import Any

import numpy as np
from scipy import special

from linreg.arrays import Array
from linreg.diagnostics.influence import Deletions, require_noise
from linreg.diagnostics.serial import autocorrelations
from linreg.fit.record import Fit
from linreg.options import whole
from linreg.plots import canvas
from linreg.plots.canvas import ACCENT, GUIDE, POINTS

_QQ_TAIL, _QQ_MIDDLE = 500, 1000


def name_worst(ax: Any, fit: Fit, x: Array, y: Array, badness: Array, number: int) -> None:
    """Label the ``number`` worst rows with the user's index."""
    sample, badness = fit.rows.in_memory("A plot"), np.nan_to_num(badness, nan=-1)
    number = min(whole("labels", number, 0), int((badness >= 0).sum()))
    rows = np.argpartition(-badness, number - 1)[:number]
    rows = rows[np.argsort(-badness[rows])]
    canvas.name_points(ax, x[rows], y[rows], sample.table.index[sample.positions[rows]].tolist())


def _against(ax: Any, fit: Fit, x: Array, y: Array, badness: Array, labels: int) -> None:
    canvas.cloud(ax, x, y)
    canvas.smoother(ax, x, y)
    name_worst(ax, fit, x, y, badness, labels)


def _standardized(fit: Fit) -> Array:
    """Without leverage, residuals have nearly equal variance if the levels are well linked."""
    if fit.has_leverage:
        return Deletions(fit).standardized
    return fit.weighted_resid / math.sqrt(fit.ssr / fit.nobs)


def residuals(fit: Fit, ax: Any, labels: int) -> Any:
    """Residuals against fitted values."""
    resid = fit.weighted_resid
    canvas.guide(ax)
    _against(ax, fit, fit.fitted, resid, np.abs(resid), labels)
    name = "Residual" if resid is fit.resid else "Weighted residual"
    return canvas.describe(ax, "Residuals vs fitted", f"Fitted {fit.design.response}", name)


def qq(fit: Fit, ax: Any, labels: int) -> Any:
    """Ordered standardized residuals against normal quantiles, with a pointwise 95% band."""
    require_noise(fit, "The QQ plot")
    values = _standardized(fit)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    n, offset = len(order), 3 / 8 if len(order) <= 10 else 1 / 2
    expected = np.full(len(values), np.nan)
    expected[order] = special.ndtri((np.arange(1, n + 1) - offset) / (n + 1 - 2 * offset))
    ranks = np.arange(n)
    if n > canvas.MOST_POINTS:
        edge = special.ndtri(_QQ_TAIL / n)
        middle = (special.ndtr(np.linspace(edge, -edge, _QQ_MIDDLE)) * n).astype(int)
        ranks = np.unique([*ranks[:_QQ_TAIL], *middle, *ranks[-_QQ_TAIL:]])
    x, y = expected[order[ranks]], values[order[ranks]]
    # As in R, the line goes through the quartiles, so that the tails cannot tilt it.
    low, high = np.quantile(values[order], [0.25, 0.75])
    centre, slope = (low + high) / 2, (high - low) / (2 * special.ndtri(0.75))
    band = special.ndtri(special.betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    ax.fill_between(x, *(centre + slope * band), color=GUIDE, alpha=0.2, linewidth=0)
    ax.plot(x[[0, -1]], centre + slope * x[[0, -1]], color=ACCENT, linewidth=1.2)
    canvas.cloud(ax, x, y)
    name_worst(ax, fit, expected, values, np.abs(values), labels)
    return canvas.describe(ax, "Normal Q-Q", "Normal quantile", "Standardized residual")


def scale_location(fit: Fit, ax: Any, labels: int) -> Any:
    """The root of each standardized residual's size against the fitted values."""
    require_noise(fit, "The scale-location plot")
    roots = np.sqrt(np.abs(_standardized(fit)))
    _against(ax, fit, fit.fitted, roots, roots, labels)
    ax.set_ylim(bottom=0)
    return canvas.describe(
        ax, "Scale-location", f"Fitted {fit.design.response}", "√|standardized residual|"
    )


def leverage(fit: Fit, ax: Any, labels: int) -> Any:
    """Standardized residuals against leverage, with contours of Cook's distance."""
    require_noise(fit, "The leverage plot")
    deletions = Deletions(fit)
    canvas.guide(ax)
    _against(ax, fit, fit.leverage, deletions.standardized, deletions.cooks, labels)
    right, (bottom, top) = min(ax.get_xlim()[1], 1), ax.get_ylim()
    hat = np.linspace(right / 1000, right, 200)
    # R's 0.5 and 1 are out of sight in a large sample; then the contour nearest the data is drawn.
    worst = float(np.nanmax(deletions.cooks))
    levels = [0.5, 1.0] if worst > 0.25 else [float(f"{worst:.0e}")]
    entries = []
    for level, style in zip(levels, ("--", "-.")):
        edge = np.sqrt(level * fit.parameters * (1 - hat) / hat)
        lines = ax.plot(hat, edge, hat, -edge, color=GUIDE, linewidth=0.8, linestyle=style)
        entries.append((lines[0], f"Cook's distance {level:g}"))
    ax.set(xlim=(0, right), ylim=(bottom - 0.12 * (top - bottom), top))
    canvas.legend(ax, entries, loc="lower right", ncols=2)
    return _with_lone_rows(
        canvas.describe(ax, "Residuals vs leverage", "Leverage", "Standardized residual"), fit
    )


def influence(fit: Fit, ax: Any, labels: int) -> Any:
    """Studentized residuals against leverage; a point's area follows its Cook's distance."""
    require_noise(fit, "The influence plot")
    deletions, hat = Deletions(fit), fit.leverage
    sizes = 6 + 350 * np.nan_to_num(deletions.cooks / np.nanmax(deletions.cooks))
    for level in (-2, 0, 2):
        canvas.guide(ax, level)
    ax.axvline(min(2 * hat.mean(), 1), color=GUIDE, linewidth=0.7, linestyle=":")
    canvas.cloud(ax, hat, deletions.studentized, sizes=sizes)
    ax.margins(0.08)
    name_worst(ax, fit, hat, deletions.studentized, deletions.cooks, labels)
    title = "Influence" + " (area follows Cook's distance)" * (fit.nobs <= canvas.MOST_POINTS)
    return _with_lone_rows(canvas.describe(ax, title, "Leverage", "Studentized residual"), fit)


def _with_lone_rows(ax: Any, fit: Fit) -> Any:
    if lone := np.count_nonzero(fit.leverage == 1):
        ax.set_xlabel(f"Leverage ({lone:,} at 1, not drawn)")
    return ax


def acf(fit: Fit, ax: Any, lags: int | None) -> Any:
    """The autocorrelation of the residuals in row order, with the 95% band of independent ones."""
    require_noise(fit, "The autocorrelation plot")
    default = min(int(10 * math.log10(fit.nobs)), fit.nobs - 1)
    values = autocorrelations(
        fit, whole("lags", default if lags is None else lags, 1, fit.nobs - 1)
    )
    steps, bound = np.arange(1, len(values) + 1), 1.96 / math.sqrt(fit.nobs)
    ax.axhspan(-bound, bound, color=GUIDE, alpha=0.2, linewidth=0)
    ax.axhline(0, color=GUIDE, linewidth=0.7)
    ax.vlines(steps, 0, values, color=POINTS, linewidth=1.2)
    ax.plot(steps, values, "o", color=POINTS, markersize=3.5)
    ax.xaxis.get_major_locator().set_params(integer=True)
    return canvas.describe(ax, "Residual autocorrelation", "Lag (rows)", "Correlation")
