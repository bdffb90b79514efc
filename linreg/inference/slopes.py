"""The derivative of the fitted mean by one column of the data, through every term."""

import functools
import itertools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import EPS, Array
from linreg.covariance.covariance import Covariance, Quantities
from linreg.data.columns import floats, kind_of
from linreg.data.table import ColumnTable
from linreg.design.design import Design
from linreg.errors import (
    DataError,
    FormulaError,
    OptionError,
    UnavailableError,
    did_you_mean,
    listing,
)
from linreg.fit.observations import Observations
from linreg.inference.grid import (
    Setting,
    absorbed_columns,
    evaluate_at,
    input_columns,
    lagged,
    predictors,
)
from linreg.inference.hypotheses import combinations, derivative
from linreg.rows.sample import Sample

_STEPS = (-2, -1, 1, 2)
_SHARES = 10.0 ** -np.arange(4, 22, 2)


def slopes(
    observed: Observations, covariance: Covariance, column: str, at: Any
) -> tuple[list[Setting], Quantities]:
    """The slope at each combination of the values ``at``, averaged over the rows otherwise."""
    fit = observed.estimate
    design = fit.design
    if at is not None and not isinstance(at, Mapping | pd.DataFrame):
        at = {column: at}
    at = {} if at is None else at
    if column in absorbed_columns(design):
        raise UnavailableError(f"{column!r} is also absorbed, as a factor, so it has no slope.")
    for variable in (design.variables[position] for position in lagged(design)):
        if not {column, *at}.isdisjoint(variable.recipe.columns):
            raise UnavailableError(
                f"{variable.label} reads other times, so a slope has no one meaning. For the "
                "lasting effect, add up the coefficients in t_test."
            )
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
    terms = [term for term in design.terms if column in design.inputs(term)]
    moving = design.only(terms)
    sums = observed.rows.reduce(
        functools.partial(_sum_slopes, moving, column, settings), operator.add
    )
    is_weighted = observed.rows.layout.weight_type != "precision"
    total = fit.totals[0, 0] ** 2 if is_weighted else fit.nobs
    rows = np.zeros((len(settings), len(design.names)))
    rows[:, [at for term in terms for at in term.columns]] = sums[:, 1:-1] / total
    return settings, combinations(fit, covariance, rows, -sums[:, -1] / total)


def check_inputs(names: list[str], inputs: list[str]) -> None:
    """Refuse a name that is not among the columns that the model reads."""
    for name in names:
        if name not in inputs:
            raise FormulaError(
                f"The model's predictors do not use {name!r}.{did_you_mean(name, inputs)} "
                f"They use {listing(inputs, 12)}."
            )


def _sum_slopes(design: Design, column: str, settings: list[Setting], sample: Sample) -> Array:
    """The derivative of each block column, summed over the rows; the last is minus the offset's."""
    size = len(sample)
    sums = np.zeros((len(settings), design.width))
    if not size:
        return sums
    observed = {c: sample.column(c) for c in input_columns(design)}
    if kind_of(observed[column]) != "number":
        raise UnavailableError(f"{column!r} is not numeric. Make a numeric column of it.")
    data = floats(observed[column])
    spread = np.nanstd(data) or np.nanmax(np.abs(data)) or 1.0
    for total, setting in zip(sums, settings):
        columns = observed | {c: pd.Series([v]).repeat(size) for c, v in setting.items()}
        if kind_of(held := ColumnTable(columns, size).column(column)) != "number":
            raise OptionError(f"at= needs numbers for {column!r}, not {setting[column]!r}.")
        x = floats(held)
        known = {
            position: sample.variable(position)
            for position, variable in enumerate(design.variables)
            if not {column, *setting} & set(variable.recipe.columns)
        }
        # A column that is never 0 may be under a logarithm, so its steps must not cross 0.
        is_signed = np.nanmin(data) <= 0 <= np.nanmax(data)
        reach = np.full(size, spread) if is_signed else np.minimum(np.abs(x), spread)
        total += _converged(
            design, columns, known, column, x, np.where(reach > 0, reach, spread), sample.shares
        )
    return sums


def _converged(
    design: Design,
    columns: dict[str, Any],
    known: Any,
    column: str,
    x: Array,
    reach: Array,
    shares: Array | None,
) -> Array:
    """Shrink the step until the three-point and the five-point derivative agree.

    A transform may bend on a far finer scale than the column's spread, and in a few rows only.
    So each entry keeps its first good estimate, before smaller steps drown it in rounding.
    """
    centre = evaluate_at(design, ColumnTable(columns, len(x)), known)
    # Below this, a step would be lost in the rounding of x, or of 1 + x.
    least = np.maximum(1e-11 * np.minimum(np.abs(x) + 1, reach), np.spacing(np.abs(x)))
    is_open = np.ones((len(x), design.width), dtype=bool)
    settled, settled_allowance = np.zeros((2, design.width))
    doubts = []
    for share in _SHARES:
        steps = np.ldexp(1.0, np.frexp(np.maximum(share * reach, least))[1])
        try:
            moved = [
                evaluate_at(design, ColumnTable(columns | {column: x + k * steps}, len(x)), known)
                for k in _STEPS
            ]
        except (DataError, UnavailableError):
            continue  # the step left a transform's domain
        rest, doubt = np.zeros((2, design.width))
        for (span, middle), *parts in zip(centre.blocks(), *(each.blocks() for each in moved)):
            at, per_step = (
                dict(zip(_STEPS, (block for _, block in parts))),
                (1 if shares is None else shares[span]) / steps[span],
            )
            change = derivative(at.__getitem__)
            error = np.abs(change - (at[1] - at[-1]) / 2)
            # Both derivatives miss a peak that lies wholly between the nearest points.
            peak = np.abs(middle - (at[1] + at[-1]) / 2)
            error += np.maximum(peak - np.abs(at[2] - at[1]) - np.abs(at[-2] - at[-1]), 0)
            allowed = 1e-5 * np.abs(change) + 16 * EPS * np.abs(at[1])
            is_good = is_open[span] & (error <= allowed)
            is_open[span] &= ~is_good
            settled += per_step @ (change * is_good)
            settled_allowance += per_step @ (allowed * is_good)
            rest += per_step @ (change * is_open[span])
            doubt += per_step @ (error * is_open[span])
        doubts.append(doubt)
        is_known = doubt <= settled_allowance
        if share == _SHARES[-1]:
            # Where the slope is 0 no relative test passes, but the doubt shrinks to the very end.
            is_known |= (doubt <= np.min(doubts, axis=0)) & (doubt < 1e-3 * doubts[0])
        if is_known.all():
            return settled + rest
    raise UnavailableError(
        f"The fit has no slope in {column!r} at some of these values: a term jumps there, or its "
        "domain ends. Choose other values with at=, or compare predictions."
    )
