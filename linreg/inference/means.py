"""Marginal means of a factor and their pairwise differences, as R's emmeans gives them."""

import math
from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array
from linreg.choices import Adjust
from linreg.covariance.covariance import Covariance, Quantities
from linreg.distributions import range_critical, range_pvalue, t_critical
from linreg.errors import LimitError, UnavailableError
from linreg.fit.estimate import Estimate
from linreg.inference.grid import Grid, absorbed_columns, averaged_rows, require_level
from linreg.inference.hypotheses import combinations
from linreg.options import choice, fraction

_MOST_LEVELS = 300


class Pairs(NamedTuple):
    """Differences, first minus second, with adjusted p-values and limits."""

    first: list[Any]
    second: list[Any]
    differences: Quantities
    pvalues: Array
    lower: Array
    upper: Array


def _mean_rows(fit: Estimate, grid: Grid, factor: str) -> tuple[list[Any], Array, Array]:
    absorbed = absorbed_columns(fit.design)
    if factor in absorbed or not set(grid.axis(factor).columns).isdisjoint(absorbed):
        raise UnavailableError(
            f"{factor!r} is absorbed, and absorbed effects have no standard errors. To compare its "
            "levels, write it with C() before '|'."
        )
    settings = grid.axis(factor).settings
    return list(settings), *averaged_rows(fit.design, grid, list(settings.values()))


def marginal_means(
    fit: Estimate, covariance: Covariance, grid: Grid, factor: str
) -> tuple[list[Any], Quantities]:
    """The levels and their means."""
    require_level(fit)
    levels, rows, offset = _mean_rows(fit, grid, factor)
    return levels, combinations(fit, covariance, rows, offset)


def pairwise(
    fit: Estimate,
    covariance: Covariance,
    grid: Grid,
    factor: str,
    adjust: Adjust | None,
    alpha: float,
) -> Pairs:
    """Every difference of two marginal means."""
    choice("adjust", adjust, Adjust | None)
    fraction("alpha", alpha)
    levels, rows, offset = _mean_rows(fit, grid, factor)
    if len(levels) > _MOST_LEVELS:
        raise LimitError(
            f"{factor!r} has {len(levels):,} levels; pairs are limited to {_MOST_LEVELS} levels. "
            "Use marginal_means, or t_test for the pairs that matter."
        )
    first, second = np.triu_indices(len(levels), 1)
    shift = offset[first] - offset[second]
    differences = combinations(fit, covariance, rows[first] - rows[second], shift)
    pvalues, df = differences.p(), differences.df
    known = ~np.isnan(pvalues)
    tests = max(int(known.sum()), 1)
    if adjust == "tukey" and known.any():
        groups = len({*first[known], *second[known]})
        ranges = math.sqrt(2) * np.abs(differences.t())
        degrees = np.broadcast_to(df, len(ranges))
        pvalues = np.array([range_pvalue(q, groups, each) for q, each in zip(ranges, degrees)])
        limits = {each: range_critical(alpha, groups, each) for each in set(degrees[known])}
        critical = np.array([limits.get(each, math.nan) for each in degrees]) / math.sqrt(2)
    else:
        # Holm's method has no intervals of its own, so like emmeans it takes Bonferroni's.
        critical = t_critical(alpha / (tests if adjust else 1), df)
    if adjust == "bonferroni":
        pvalues = np.minimum(pvalues * tests, 1)
    elif adjust == "holm":
        order = np.argsort(pvalues)[:tests]
        stepped = np.maximum.accumulate(pvalues[order] * np.arange(tests, 0, -1))
        pvalues[order] = np.minimum(stepped, 1)
    names = [levels[at] for at in first], [levels[at] for at in second]
    value, margin = differences.value, critical * differences.se
    return Pairs(*names, differences, pvalues, value - margin, value + margin)
