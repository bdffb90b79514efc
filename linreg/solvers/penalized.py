"""Paths of ridge and elastic-net coefficients.

Both minimize |b - A x|^2 / 2 + alpha (l1_ratio |x|_1 + (1 - l1_ratio) |x|^2 / 2), where A is a
triangle whose columns have length 1. Paths have a row for each alpha.
"""

import warnings

import numpy as np

from linreg.arrays import Array, column_norms
from linreg.errors import ConvergenceError
from linreg.extras import require

PATH_LENGTH = 100


class Ridge:
    """One SVD serves every alpha."""

    def __init__(self, a: Array, b: Array) -> None:
        left, self.values, self.right = np.linalg.svd(a, full_matrices=False)
        self.effects = b @ left

    def default_alphas(self, nobs: int) -> Array:
        """From nearly no coefficients to nearly least squares."""
        return np.geomspace(100 * self.values[0] ** 2, min(1e-4, 0.01 / nobs), PATH_LENGTH)

    def gains(self, alphas: Array) -> Array:
        """1 / (s^2 + alpha) for each alpha and singular value s."""
        return 1 / (self.values**2 + alphas[:, None])

    def path(self, alphas: Array) -> Array:
        """The coefficients."""
        return self.gains(alphas) * (self.values * self.effects) @ self.right


def lasso_alphas(a: Array, b: Array, l1_ratio: float, is_wide: bool) -> Array:
    """Downward from the smallest alpha that leaves every coefficient at 0, as glmnet."""
    top = max(np.abs(b @ a).max(), 1e-300) / l1_ratio
    return np.geomspace(top, top * (1e-2 if is_wide else 1e-4), PATH_LENGTH)


def lasso_path(a: Array, b: Array, alphas: Array, l1_ratio: float, exact_from: int) -> Array:
    """scikit-learn's coordinate descent, for decreasing ``alphas``.

    Rows from ``exact_from`` on are then made exact, and so is any that descent left far off.
    """
    linear_model, exceptions = require("sklearn.linear_model"), require("sklearn.exceptions")
    root = np.sqrt(len(a))  # scikit-learn divides the loss by the number of rows
    options = {"precompute": False, "tol": 1e-5, "max_iter": 100, "check_input": False}
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        _, path, gaps = linear_model.enet_path(
            np.asfortranarray(a * root), b * root, l1_ratio=l1_ratio, alphas=alphas, **options
        )
    is_far = gaps > 1e-3 * column_norms(b[:, None] - a @ path) ** 2
    path = path.T + 0.0
    for at in np.flatnonzero(is_far | (np.arange(len(path)) >= exact_from)):
        start = path[at - 1] if at and is_far[at] else path[at]
        path[at] = _sharpen(a, b, start, alphas[at] * l1_ratio, alphas[at] * (1 - l1_ratio))
    return path


def _sharpen(a: Array, b: Array, start: Array, l1: float, l2: float) -> Array:
    """The exact optimum, by Newton steps on the coefficients that are not 0.

    Coordinate descent finds most of those quickly, but on collinear columns takes millions of
    sweeps to settle. Here a step stops where a coefficient reaches 0, which then leaves, and a
    coefficient enters when its gradient exceeds the penalty.
    """
    x, signs = start.copy(), np.sign(start)
    for _ in range(200 + 50 * len(x)):
        pull = (b - a @ x) @ a - l2 * x
        rounding = 1e-10 * l1 + 1e-14 * (np.linalg.norm(b) + np.abs(x).sum())
        if np.abs(pull - l1 * signs)[signs != 0].max(initial=0) <= rounding:
            excess = np.where(signs == 0, np.abs(pull) - l1, 0)
            if excess.max() <= 10 * rounding:
                return x
            signs[excess.argmax()] = np.sign(pull[excess.argmax()])
        active = np.flatnonzero(signs)
        # The small ridge sends a step along an exact dependence until one of its columns leaves.
        gram = a[:, active].T @ a[:, active] + (l2 + 1e-13) * np.eye(len(active))
        step = np.linalg.solve(gram, (pull - l1 * signs)[active])
        reach = np.divide(
            -x[active], step, out=np.full(len(step), np.inf), where=step * signs[active] < 0
        )
        x[active] += step * min(reach.min(), 1)
        if reach.min() <= 1:
            x[active[reach.argmin()]] = signs[active[reach.argmin()]] = 0.0
    raise ConvergenceError(
        "The lasso has not converged: the columns are too collinear for so small a penalty. "
        "Use a larger alpha, an l1_ratio below 1, poly() for powers, or ridge."
    )
