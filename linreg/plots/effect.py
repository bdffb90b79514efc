"""The fitted curve or means of one variable, with the data and the intervals."""

from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array, row_squares
from linreg.covariance.covariance import Covariance
from linreg.data.columns import floats, kind_of
from linreg.errors import OptionError, UnavailableError, confidence
from linreg.extras import require
from linreg.fit.observations import Observations
from linreg.inference.cells import At, axis_at, cells, check_inputs
from linreg.inference.errors import Conformal
from linreg.inference.grid import Grid, input_columns, reference_grid, require_level
from linreg.inference.hypotheses import combinations
from linreg.inference.response import Inverse
from linreg.plots import canvas, estimates
from linreg.plots.canvas import COLOURS, GUIDE
from linreg.rows.sample import Sample

_CURVE_POINTS = 150


class Style(NamedTuple):
    """The user's choices, and what the bands are made from."""

    alpha: float
    inverse: Inverse
    label: str | None
    colour: Any
    has_points: bool
    covariance: Covariance | None
    noise: float | Conformal | None  # for a prediction band: one variance, or a spread that varies


def effect(observed: Observations, ax: Any, name: str, by: str | None, at: At, style: Style) -> Any:
    """Other covariates are at their means and other factors averaged; points are moved to match."""
    fit, sample, at = observed.estimate, observed.rows.in_memory("A plot"), dict(at or {})
    require_level(fit)
    if not isinstance(by, str | None):
        raise OptionError("by= takes one column. Hold another with at=, or plot marginal_means.")
    grid, inputs = reference_grid(observed), input_columns(fit.design)
    check_inputs(
        [name, *([by] if by else [])],
        list(dict.fromkeys([*inputs, *(axis.label for axis in grid.axes)])),
    )
    if listed := [key for key, value in at.items() if np.ndim(value) and key not in (name, by)]:
        raise OptionError(
            f"at= has several values of {listed[0]!r}. For a curve each, pass it as by=."
        )
    levels, x = (
        _places(observed, grid, name, at) if grid.find(name) else (None, _numbers(sample, name))
    )
    groups, members = _places(observed, grid, by, at) if by else ([None], np.zeros(len(sample)))
    shown = {c for each in (name, by) if each and (a := grid.find(each)) for c in a.columns}
    is_adjusted = not {name, *shown}.issuperset(inputs)
    ax = canvas.one_panel(ax)
    drawn = vars(ax).setdefault("_linreg_curves", [])
    for number, (group, shift) in enumerate(zip(groups, estimates.shifts(len(groups)))):
        rows = (members == number) & ~np.isnan(x)
        own = at | ({by: group} if by else {})
        if levels is None and name not in at:
            span = x[rows] if rows.sum() > 1 else x
            own[name] = np.linspace(np.nanmin(span), np.nanmax(span), _CURVE_POINTS).tolist()
        found = cells(fit.design, grid, name, at=own)
        keys = [key[0] for key in found.keys]
        places = np.array(keys if levels is None else list(map(levels.index, keys)), float)
        mean, bands = _curve(observed, found.rows, found.offset, style)
        if not is_adjusted:
            y = sample.response()[rows]
        else:
            y = np.interp(x[rows], places, mean, np.nan, np.nan) + observed.resid[rows]
        colour = style.colour or COLOURS[len(drawn) % len(COLOURS)]
        if style.has_points:
            jitter = (
                0
                if levels is None
                else shift + np.random.default_rng(0).uniform(-0.06, 0.06, len(y))
            )
            sizes = None if levels is None else np.full(len(y), 8)
            canvas.cloud(ax, x[rows] + jitter, style.inverse(y), colour, sizes)
        mean = style.inverse(mean)
        if levels is None:
            handle = _draw_curve(ax, places, mean, bands, colour, len(y) > canvas.MOST_POINTS)
        else:
            if bands[1] is not None:
                ax.vlines(places + shift, *bands[1], color=colour, linewidth=0.6)
            handle = estimates.joined(ax, places + shift, mean, bands[0], colour, has_line=bool(by))
            canvas.name_levels(ax, levels)
        drawn.append(handle)
        value = f"{group:.4g}" if isinstance(group, float) else group
        parts = [style.label, f"{by} = {value}" if by else None]
        canvas.legend(ax, [(handle, ", ".join(filter(None, parts)) or "fit")])
    if style.label is None:
        _explain_bands(ax, bands, levels is None, style.alpha)
    response = style.inverse.name + (", adjusted for other terms" if is_adjusted else "")
    return canvas.describe(ax, "", name, response)


def _numbers(sample: Sample, name: str) -> Array:
    column = sample.column(name)
    if kind_of(column) != "number":
        raise UnavailableError(f"{name!r} is not numeric. Make a numeric column of it.")
    return floats(column)


def _places(
    observed: Observations, grid: Grid, name: str, at: dict[str, Any]
) -> tuple[list[Any], Array]:
    """Some levels, and each row's place among them, or NaN. A number is split into thirds."""
    if (axis := grid.find(name)) is None:
        values = _numbers(observed.sample, name)
        thirds = np.nanquantile(values, [1 / 6, 1 / 2, 5 / 6], method="nearest")
        centres = np.unique(np.ravel(at.get(name, thirds)).astype(float))
        return centres.tolist(), np.abs(values[:, None] - centres).argmin(axis=1).astype(float)
    levels = list(axis_at(observed.estimate.design, grid, name, at).settings)
    places = [levels.index(level) if level in levels else np.nan for level in axis.settings]
    return levels, np.array([*places, np.nan])[axis.codes(observed.sample)]


def _curve(
    observed: Observations, rows: Array, offset: Array, style: Style
) -> tuple[Array, list[Any]]:
    """The mean on the model's scale; and the confidence and prediction limits as they are drawn."""
    fit, noise = observed.estimate, style.noise
    if style.covariance is None:
        return rows @ fit.solution.coef + offset, [None, None]
    mean = combinations(fit, style.covariance, rows, offset)
    single = None
    if isinstance(noise, Conformal):
        leverage = row_squares(fit.basis.project(rows))
        margins = noise.margins(fit, mean.value, rows @ noise.coef, leverage, style.alpha)
        single = style.inverse(mean.value + margins)
    elif noise is not None:
        single = style.inverse.limits(mean._replace(se=np.sqrt(mean.se**2 + noise)), style.alpha)
    return mean.value, [style.inverse.limits(mean, style.alpha), single]


def _draw_curve(
    ax: Any, x: Array, mean: Array, bands: list[Any], colour: Any, is_dense: bool
) -> Any:
    # Over a dense cloud of the same colour, a line needs an edge.
    edge = [require("matplotlib.patheffects").withStroke(linewidth=3.5, foreground="white")]
    line = ax.plot(x, mean, color=colour, linewidth=1.8, path_effects=edge if is_dense else [])[0]
    if bands[0] is not None:
        ax.fill_between(x, *bands[0], color=colour, alpha=0.25, linewidth=0)
    if bands[1] is not None:
        ax.plot(x, np.transpose(bands[1]), "--", color=colour, linewidth=0.8)
    return line


def _explain_bands(ax: Any, bands: list[Any], is_curve: bool, alpha: float) -> None:
    """In grey, so that the key takes no group's colour."""
    line, patch = require("matplotlib.lines").Line2D, require("matplotlib.patches").Patch
    keys = [
        patch(color=GUIDE, alpha=0.25, linewidth=0)
        if is_curve
        else line([], [], color=GUIDE, linewidth=1.8),
        line([], [], color=GUIDE, linewidth=0.7, linestyle="--" if is_curve else "-"),
    ]
    for band, key, kind in zip(bands, keys, ("confidence", "prediction")):
        if band is not None:
            canvas.legend(ax, [(key, f"{confidence(alpha)} {kind}")])
