"""The cross-validated error of a penalized model along its path."""

import functools
import operator

import numpy as np

from linreg.arrays import Array, ratio
from linreg.fit.penalty import Penalized, squared_errors
from linreg.rows.sample import RowSource
from linreg.selection.folds import Folds
from linreg.selection.validation import standard_error


def leave_one_out_curve(problem: Penalized, rows: RowSource, alphas: Array) -> tuple[Array, Array]:
    """Ridge's RMSE and its standard error for each alpha, in closed form."""
    squares, fourths = rows.reduce(functools.partial(problem.leave_one_out, alphas), operator.add)
    nobs, weight = problem.reduction.nobs, problem.reduction.triangle[0, 0] ** 2
    spread = np.sqrt(np.maximum(fourths - squares**2 / nobs, 0) * nobs / (nobs - 1))
    return _as_rmse(squares / weight, spread / weight)


def fold_curve(
    problem: Penalized, rows: RowSource, folds: Folds, alphas: Array
) -> tuple[Array, Array]:
    """The same over folds, each standardized by its own training part."""
    sums, weights = [], []
    for _, training, test in folds.reductions(rows.in_memory("Cross-validation")):
        path = Penalized(problem.design, training, problem.l1_ratio).path(
            alphas, exact_from=len(alphas)
        )
        sums.append(squared_errors(problem.design, test.triangle, path))
        weights.append(test.triangle[0, 0] ** 2)
    return _as_rmse(np.sum(sums, axis=0) / sum(weights), standard_error(np.array(sums).T / weights))


def _as_rmse(mse: Array, se: Array) -> tuple[Array, Array]:
    return np.sqrt(mse), ratio(se, 2 * np.sqrt(mse))
