"""Plots of single coefficients and terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linreg.covariance.covariance import Quantities
from linreg.data.columns import floats, kind_of
from linreg.errors import FormulaError, LimitError, UnavailableError, did_you_mean, listing
from linreg.fit.observations import Observations
from linreg.inference.grid import input_columns
from linreg.plots import canvas
from linreg.plots.canvas import ACCENT, GUIDE, POINTS
from linreg.plots.checks import name_worst

_MOST_ROWS = 200


def added_variable(observed: Observations, ax: Any, column: int, labels: int) -> Any:
    """The response against one column, both less what the others explain."""
    fit = observed.estimate
    direction = fit.directions[column]
    blocks = fit.scored_blocks(observed.rows.in_memory("A plot"))
    x = np.concatenate([rows @ direction for _, rows, _ in blocks]) / direction.dot(direction)
    slope = fit.solution.coef[column]
    y = slope * x + observed.weighted_resid
    canvas.cloud(ax, x, y)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, slope * ends, color=ACCENT, linewidth=1.4)
    name_worst(ax, observed, x, y, np.abs(x * observed.weighted_resid), labels)
    names = f"{fit.design.names[column]} | others", f"{fit.design.response} | others"
    return canvas.describe(ax, f"Added variable: slope {slope:.4g}", *names)


def curve_columns(observed: Observations, wanted: Sequence[str] | None) -> Sequence[str]:
    """The numeric columns that enter outside factors and interactions; or ``wanted``, checked."""
    fit = observed.estimate
    design, inputs = fit.design, input_columns(fit.design)
    mixed = {
        name
        for term in design.terms
        for name in design.inputs(term)
        if len(design.inputs(term)) > 1 or set(term.variables) & set(design.factors)
    }
    held = {name for term in design.terms for name in design.inputs(term)} - mixed
    alone = [
        n for n in inputs if n in held and kind_of(observed.sample.table.column(n)) == "number"
    ]
    for name in wanted or ():
        if name in mixed:
            raise UnavailableError(f"{name!r} is a factor or in an interaction. Use plot.effect.")
        if name not in alone:
            raise nothing_to_draw(name, alone)
    return alone if wanted is None else wanted


def nothing_to_draw(name: str, known: list[str]) -> FormulaError:
    """The error for a name that the plot does not know."""
    hint = f"{did_you_mean(name, known)} There are {listing(known, 12)}."
    return FormulaError(f"There is no {name!r} to draw.{hint}")


def partial_residual(observed: Observations, ax: Any, name: str) -> Any:
    """What the terms of one column contribute, plus the residual, against that column."""
    fit = observed.estimate
    x, coef = floats(observed.sample.column(name)), fit.solution.coef
    own = [at for t in fit.design.terms if name in fit.design.inputs(t) for at in t.columns]
    part = observed.sample.times(coef * np.isin(np.arange(len(coef)), own))
    part -= part.mean()
    canvas.cloud(ax, x, part + observed.resid)
    order = np.argsort(x)
    order = order[np.unique(np.searchsorted(x[order], np.linspace(x.min(), x.max(), 300)))]
    ax.plot(x[order], part[order], color="black", linewidth=1.1, linestyle="--")
    canvas.smoother(ax, x, part + observed.resid)
    canvas.legend(ax, list(zip(ax.lines[-2:], ("model", "smoother"))))
    return canvas.describe(ax, "Partial residuals", name, "Component + residual")


def coefficients(
    ax: Any, names: Sequence[str], estimates: Quantities, alpha: float, unit: str
) -> Any:
    """Estimates with their intervals, the first on top."""
    if len(names) > _MOST_ROWS:
        raise LimitError(
            f"{len(names):,} coefficients are too many to draw. Choose some with term=."
        )
    ax, places = canvas.one_panel(ax, max(1.8, 0.9 + 0.27 * len(names))), np.arange(len(names))
    ax.axvline(0, color=GUIDE, linewidth=0.7, linestyle=":")
    ax.hlines(places, *estimates.interval(alpha), color=POINTS, linewidth=1.5)
    ax.plot(estimates.value, places, "o", color=POINTS, markersize=5)
    ticks = [name + " (aliased)" * bool(np.isnan(v)) for name, v in zip(names, estimates.value)]
    ax.set_yticks(places, list(map(canvas.literal, ticks)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    return canvas.describe(ax, "", f"{unit} and {100 - 100 * alpha:g}% interval", "")
