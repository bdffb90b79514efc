"""The fitted curve of one variable, with the data and its bands."""

from typing import Any

import numpy as np

from linreg.arrays import Array
from linreg.covariance.covariance import Covariance, Quantities
from linreg.data.columns import floats, kind_of
from linreg.errors import LimitError, UnavailableError
from linreg.fit.observations import Observations
from linreg.inference.grid import (
    Axis,
    Grid,
    Setting,
    averaged_rows,
    input_columns,
    reference_grid,
    require_level,
)
from linreg.inference.hypotheses import combinations
from linreg.inference.slopes import check_inputs
from linreg.plots import canvas
from linreg.plots.canvas import COLOURS, GUIDE
from linreg.rows.sample import Sample

_CURVE_POINTS = 150


def effect(
    observed: Observations, covariance: Covariance, ax: Any, name: str, by: str | None, alpha: float
) -> Any:
    """Other covariates are at their means and other factors averaged; points are moved to match."""
    fit = observed.estimate
    require_level(fit)
    sample, grid, inputs = (
        observed.rows.in_memory("A plot"),
        reference_grid(observed),
        input_columns(fit.design),
    )
    axis = _find_axis(grid, name, inputs)
    groups, members = _groups(sample, grid, by, inputs)
    if axis is None:
        x = _numbers(sample, name)
    else:
        x, places = _codes(sample, axis).astype(float), np.arange(len(axis.settings))
    shown = {
        *(axis.columns if axis else [name]),
        *(column for g in groups.values() for column in g),
    }
    is_adjusted = not shown.issuperset(inputs) or (by is not None and by in grid.means)
    has_one_variance = sample.weights is None and not fit.transform.mixes_rows
    ax, entries = canvas.one_panel(ax), []
    for at, ((label, group), colour) in enumerate(zip(groups.items(), COLOURS)):
        rows = members == at
        if axis is None:
            places = np.linspace(np.nanmin(x[rows]), np.nanmax(x[rows]), _CURVE_POINTS)
        settings = list(axis.settings.values()) if axis else [{name: value} for value in places]
        mean = combinations(
            fit, covariance, *averaged_rows(fit.design, grid, [s | group for s in settings])
        )
        y = (
            np.interp(x[rows], places, mean.value) + observed.resid[rows]
            if is_adjusted
            else sample.response()[rows]
        )
        single = Quantities(mean.value, np.sqrt(mean.se**2 + fit.scale), mean.df)
        bands = mean.interval(alpha), single.interval(alpha) if has_one_variance else None
        if axis is None:
            handles = _curve(ax, x[rows], y, places, mean.value, bands, colour)
        else:
            step = 0.8 / len(groups)
            shift = (at - (len(groups) - 1) / 2) * step
            jitter = np.random.default_rng(0).uniform(-0.3, 0.3, rows.sum()) * step
            handles = _levels(
                ax, x[rows] + shift + jitter, y, places + shift, mean.value, bands, colour
            )
            ax.set_xticks(places, list(map(canvas.literal, axis.settings)))
        entries.append((handles[0], label))
    if by is not None and axis is None:
        # Empty bands, so that the key does not take the last group's colour.
        empty = np.zeros(0)
        handles = _curve(
            ax, empty, empty, empty, empty, ((empty, empty), bands[1] and (empty, empty)), GUIDE
        )
    level = f"{100 - 100 * alpha:g}%"
    keys = list(zip(handles[1:], (f"{level} confidence", f"{level} prediction")))
    canvas.legend(ax, [*(entries if by else [(handles[0], "fit")]), *keys])
    return canvas.describe(
        ax, "", name, fit.design.response + ", adjusted for other terms" * is_adjusted
    )


def _find_axis(grid: Grid, name: str, inputs: list[str]) -> Axis | None:
    check_inputs([name], [*inputs, *(axis.label for axis in grid.axes if axis.label not in inputs)])
    return None if name in grid.means else grid.axis(name)


def _numbers(sample: Sample, name: str) -> Array:
    column = sample.column(name)
    if kind_of(column) != "number":
        raise UnavailableError(f"{name!r} is not numeric. Make a numeric column of it.")
    return floats(column)


def _codes(sample: Sample, axis: Axis) -> Array:
    labels = [variable.label for variable in sample.design.variables]
    if axis.label not in labels:
        raise UnavailableError(
            f"{axis.label!r} is not a factor of the model. Add it to the formula."
        )
    return sample.variable(labels.index(axis.label))


def _groups(
    sample: Sample, grid: Grid, by: str | None, inputs: list[str]
) -> tuple[dict[str, Setting], Array]:
    """The setting of each group, and each row's group. A number is split into thirds."""
    if by is None:
        return {"": {}}, np.zeros(len(sample), dtype=int)
    if (axis := _find_axis(grid, by, inputs)) is None:
        values = _numbers(sample, by)
        centres = np.unique(np.nanquantile(values, [1 / 6, 1 / 2, 5 / 6], method="nearest"))
        nearest = np.abs(values[:, None] - centres).argmin(axis=1)
        return {f"{by} = {centre:.4g}": {by: centre} for centre in centres}, nearest
    if len(axis.settings) > len(COLOURS):
        raise LimitError(
            f"{by!r} has {len(axis.settings)} levels, and by= draws up to {len(COLOURS)}."
        )
    return {f"{by} = {level}": setting for level, setting in axis.settings.items()}, _codes(
        sample, axis
    )


def _curve(
    ax: Any, x: Array, y: Array, places: Array, mean: Array, bands: Any, colour: str
) -> list[Any]:
    canvas.cloud(ax, x, y, colour)
    shade = 0.55 * np.array([int(colour[at : at + 2], 16) for at in (1, 3, 5)]) / 255
    handles = [
        ax.plot(
            places, mean, color=shade if len(x) > canvas.MOST_POINTS else colour, linewidth=1.8
        )[0],
        ax.fill_between(places, *bands[0], color=colour, alpha=0.25, linewidth=0),
    ]
    if bands[1] is not None:
        handles.append(
            ax.plot(places, np.transpose(bands[1]), "--", color=colour, linewidth=0.8)[0]
        )
    return handles


def _levels(
    ax: Any, x: Array, y: Array, places: Array, mean: Array, bands: Any, colour: str
) -> list[Any]:
    canvas.cloud(ax, x, y, colour, sizes=np.full(len(x), 7))
    handles = [ax.plot(places, mean, "o", color=colour, markeredgecolor="black", zorder=4)[0]]
    for band, width in zip(bands, (3.5, 0.8)):
        if band is not None:
            handles.append(ax.vlines(places, *band, color="black", linewidth=width, zorder=3))
    return handles
