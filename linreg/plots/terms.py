"""Plots of single coefficients and terms."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.covariance.covariance import Quantities
from linreg.data.columns import floats, kind_of
from linreg.errors import FormulaError, UnavailableError, choices_hint, confidence
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.inference.grid import input_columns
from linreg.plots import canvas
from linreg.plots.canvas import ACCENT, GUIDE, POINTS
from linreg.plots.checks import name_worst
from linreg.plots.estimates import forest

_LABEL_CHARACTERS = 70  # that fit under a panel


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
    return FormulaError(f"There is no {name!r} to draw.{choices_hint(name, known)}")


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
    return canvas.describe(ax, "", name, "Component + residual")


def coefficients(
    ax: Any, names: Sequence[str], estimates: Quantities, alpha: float, unit: str
) -> Any:
    """Estimates with their intervals, the first on top."""
    ticks = [
        f"{name} (aliased)" if np.isnan(v) else name for name, v in zip(names, estimates.value)
    ]
    label = f"{unit} and {confidence(alpha)} interval"
    return forest(ax, ticks, estimates.value, estimates.interval(alpha), label)


class LevelAxis(NamedTuple):
    """The ordered levels that a term's coefficients stand for."""

    name: str
    levels: Sequence[Any]
    shown: Array  # the level of each coefficient
    reference: list[int]


def level_axis(fit: Estimate, columns: list[int]) -> LevelAxis | None:
    """None unless the columns are one term, each an indicator of a level that is not text."""
    design = fit.design
    pieces = [p for term in design.terms if list(term.columns) == columns for p in term.pieces]
    if len(pieces) != 1 or len(set(pieces[0].monomials)) > 1:
        return None
    varying = [factor for factor in pieces[0].factors if len(factor.coding.suffixes) > 1]
    if len(varying) != 1:
        return None
    variable, matrix = design.variables[varying[0].variable], varying[0].coding.matrix
    levels, indicators = variable.levels or (), matrix[:, varying[0].columns]
    is_binary = ((indicators == 0) | (indicators == 1)).all()
    is_text = all(isinstance(level, str) and not _is_number(level) for level in levels)
    if not is_binary or indicators.sum() != len(columns) or is_text:
        return None
    shown = indicators.argmax(axis=0)
    reference = [at for at in range(len(levels)) if at not in shown]
    reference += [
        int(level)
        for at, level in zip(columns, shown)
        if at in design.references and at in fit.basis.aliased
    ]
    expression = variable.recipe.expression
    return LevelAxis(expression.plain_column or expression.label, levels, shown, reference)


def _is_number(text: str) -> bool:
    """Such as the ``"-2"`` or ``"5+"`` of a pooled period."""
    return text.strip("<>=+-≤≥ ").isdigit()


def along_levels(ax: Any, axis: LevelAxis, estimates: Quantities, alpha: float, unit: str) -> Any:
    """Estimates with their intervals, from left to right."""
    ax = canvas.one_panel(ax)
    is_numeric = all(isinstance(level, Real) for level in axis.levels)
    places = np.array(axis.levels, float) if is_numeric else np.arange(len(axis.levels))
    gaps = np.diff(np.sort(places))
    if gaps.max() > 10 * gaps.min():  # a code such as -1000 for units that are never treated
        places = np.argsort(np.argsort(places))
    ax.axhline(0, color=GUIDE, linewidth=0.7, linestyle=":")
    ax.vlines(places[axis.shown], *estimates.interval(alpha), color=POINTS, linewidth=1.5)
    ax.plot(places[axis.shown], estimates.value, "o", color=POINTS, markersize=5)
    zeros = np.zeros(len(axis.reference))
    ax.plot(places[axis.reference], zeros, "o", color=POINTS, markersize=5, fillstyle="none")
    for place in places[axis.reference]:
        ax.annotate("ref.", (place, 0), (0, 6), textcoords="offset points", ha="center", fontsize=8)
    labels = (
        pd.Index(axis.levels).map("{:.12g}".format)
        if is_numeric
        else pd.Index(axis.levels).astype(str)
    )
    step = -(-sum(len(label) + 2 for label in labels) // _LABEL_CHARACTERS)
    ax.set_xticks(places[::step], list(map(canvas.literal, labels[::step])))
    return canvas.describe(ax, "", axis.name, f"{unit} and {confidence(alpha)} interval")
