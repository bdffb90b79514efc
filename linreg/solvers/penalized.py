"""Paths of ridge and elastic-net coefficients.

Both minimize |b - A x|^2 / 2 + alpha (l1_ratio |x|_1 + (1 - l1_ratio) |x|^2 / 2), where A is a
triangle whose columns have length 1. Paths have a row for each alpha.
"""

import warnings

import numpy as np

from linreg.arrays import Array
from linreg.errors import ConvergenceError
from linreg.extras import require

PATH_LENGTH = 100
_MOST_SWEEPS = 200_000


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


def lasso_path(a: Array, b: Array, alphas: Array, l1_ratio: float, tolerance: float) -> Array:
    """Coordinate descent by scikit-learn, for ``alphas`` in decreasing order."""
    linear_model, exceptions = require("sklearn.linear_model"), require("sklearn.exceptions")
    root = np.sqrt(len(a))  # scikit-learn divides the loss by the number of rows
    with warnings.catch_warnings():
        warnings.simplefilter("error", exceptions.ConvergenceWarning)
        try:
            _, path, _ = linear_model.enet_path(
                np.asfortranarray(a * root),
                b * root,
                l1_ratio=l1_ratio,
                alphas=alphas,
                precompute=False,
                tol=tolerance,
                max_iter=_MOST_SWEEPS,
                check_input=False,
            )
        except exceptions.ConvergenceWarning:
            raise ConvergenceError(
                "Coordinate descent has not converged: the columns are too collinear for so small "
                "a penalty. Use a larger alpha, an l1_ratio below 1, poly() for powers, or ridge."
            ) from None
    return path.T + 0.0
