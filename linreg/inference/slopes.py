"""The derivative of the fitted mean by one column of the data, through every term."""

import functools
import itertools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.design.sample import Sample
from linreg.errors import FormulaError, OptionError, UnavailableError, did_you_mean, listing
from linreg.fit.record import Fit
from linreg.inference.covariance import Covariance, Estimates
from linreg.inference.grid import Setting, evaluate_at, input_columns, predictors
from linreg.inference.hypotheses import combinations, derivative
from linreg.tables.columns import floats, kind_of, take
from linreg.tables.table import ColumnTable


def slopes(
    fit: Fit, covariance: Covariance, column: str, at: Any
) -> tuple[list[Setting], Estimates]:
    """The slope at each combination of the values ``at``, averaged over the rows otherwise."""
    design = fit.design
    if at is not None and not isinstance(at, Mapping | pd.DataFrame):
        at = {column: at}
    at = {} if at is None else at
    check_inputs([column, *at], input_columns(design))
    for variable in predictors(design):
        if variable.levels is not None and column in variable.recipe.columns:
            raise UnavailableError(
                f"{column!r} enters as the factor {variable.label}, which has no slope. "
                f"Use pairwise({column!r})."
            )
    if isinstance(at, pd.DataFrame):
        settings = at.to_dict("records")
    else:
        choices = [list(v) if pd.api.types.is_list_like(v) else [v] for v in at.values()]
        settings = [dict(zip(at, values)) for values in itertools.product(*choices)]
    if not settings:
        raise OptionError("at= has no values. Give some, as in at={'weight': [2000, 4000]}.")
    rows = (
        fit.rows.reduce(functools.partial(_sum_slopes, column, settings), operator.add) / fit.nobs
    )
    return settings, combinations(fit, covariance, rows[:, design.columns], -rows[:, -1])


def check_inputs(names: list[str], inputs: list[str]) -> None:
    """Refuse a name that is not among the columns that the model reads."""
    for name in names:
        if name not in inputs:
            raise FormulaError(
                f"The model's predictors do not use {name!r}.{did_you_mean(name, inputs)} "
                f"They use {listing(inputs, 12)}."
            )


def _sum_slopes(column: str, settings: list[Setting], sample: Sample) -> Array:
    """The derivative of each block column, summed over the rows; the last is minus the offset's."""
    design, size = sample.design, len(sample)
    sums = np.zeros((len(settings), design.width))
    if not size:
        return sums
    observed = {c: take(sample.table.column(c), sample.positions) for c in input_columns(design)}
    if kind_of(observed[column]) != "number":
        raise UnavailableError(f"{column!r} is not numeric. Make a numeric column of it.")
    data = floats(observed[column])
    spread = np.nanstd(data) or np.nanmax(np.abs(data)) or 1.0
    for total, setting in zip(sums, settings):
        columns = observed | {c: pd.Series([v]).repeat(size) for c, v in setting.items()}
        x = floats(ColumnTable(columns, size).column(column))
        known = {
            position: sample.variable(position)
            for position, variable in enumerate(design.variables)
            if not {column, *setting} & set(variable.recipe.columns)
        }
        # A column that is never 0 may be under a logarithm, so its steps must not cross 0.
        is_signed = np.nanmin(data) <= 0 <= np.nanmax(data)
        reach = np.full(size, spread) if is_signed else np.minimum(np.abs(x), spread)
        steps = np.ldexp(1.0, np.frexp(1e-3 * np.where(reach > 0, reach, spread))[1])
        moved = [
            evaluate_at(design, ColumnTable(columns | {column: x + k * steps}, size), known)
            for k in (-2, -1, 1, 2)
        ]
        for parts in zip(*(each.blocks() for each in moved)):
            blocks = dict(zip((-2, -1, 1, 2), (block for _, block in parts)))
            total += (1 / steps[parts[0][0]]) @ derivative(blocks.__getitem__)
    return sums
