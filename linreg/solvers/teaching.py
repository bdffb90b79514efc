"""Other ways to solve least squares, each short enough to read as a lesson.

All take a matrix X of independent columns and a response y.
"""

import numpy as np
import scipy

from linreg.arrays import EPS, Array, column_norms
from linreg.errors import ConvergenceError


def normal_equations(x: Array, y: Array) -> Array:
    """Solve X'X b = X'y by Cholesky. Forming X'X squares the condition number."""
    scales = column_norms(x)
    gram, moments = x.T @ x / np.outer(scales, scales), x.T @ y / scales
    smallest, largest = np.linalg.eigvalsh(gram)[[0, -1]]
    if not smallest > 1e7 * EPS * largest:
        raise ConvergenceError(
            f"The normal equations would keep fewer than 7 digits: X'X has a condition number "
            f"of {largest / max(smallest, EPS * largest):.0e} or more, the square of X's. "
            "Use method='qr', or centre the columns."
        )
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), moments) / scales


def gram_schmidt(x: Array, y: Array) -> Array:
    """Take from each column its part along those before it, then solve R b = Q'y.

    Rounding leaves a trace of the earlier columns, which a second round removes.
    """
    columns = np.vstack([x.T, y])
    factor = np.zeros((len(columns), len(columns)))
    for j, column in enumerate(columns):
        for _ in range(2):
            for k in range(j):
                part = columns[k] @ column
                column -= part * columns[k]
                factor[k, j] += part
        if j < x.shape[1]:
            factor[j, j] = np.linalg.norm(column)
            column /= factor[j, j]
    return scipy.linalg.solve_triangular(factor[:-1, :-1], factor[:-1, -1])


def gradient_descent(x: Array, y: Array, constant: int | None, most: int) -> tuple[Array, Array]:
    """Walk downhill on the mean squared error. Gives the coefficients and the loss at each step.

    Columns are centred (on the column ``constant``) and scaled, which rounds the valley. The
    step is 1 over the largest eigenvalue, so the loss never rises, and the error shrinks by
    1 - smallest / largest each time.
    """
    to_user = np.eye(x.shape[1])
    if constant is not None:
        to_user[constant] = -(x[:, constant] @ x) / (x[:, constant] @ x[:, constant])
        to_user[constant, constant] = 1.0
    to_user /= column_norms(x @ to_user)
    z = x @ to_user
    gram, moments = z.T @ z, z.T @ y
    smallest, largest = np.linalg.eigvalsh(gram)[[0, -1]]
    coef, losses = np.zeros(len(gram)), [y @ y]
    for _ in range(most):
        gradient = gram @ coef - moments
        # The distance to the optimum is at most the gradient over the smallest eigenvalue.
        if np.linalg.norm(gradient) <= 1e-12 * smallest * np.linalg.norm(coef) or (
            smallest > 1e-6 and np.linalg.norm(gradient) <= 8 * EPS * largest * np.linalg.norm(coef)
        ):
            return to_user @ coef, np.maximum(losses, 0) / len(y)
        move = gradient / largest
        coef -= move
        losses.append(losses[-1] - move @ (2 * gradient - gram @ move))
    raise ConvergenceError(
        f"Gradient descent has not converged in {most:,} steps. The standardized columns have a "
        f"condition number of {largest / max(smallest, EPS):.1e} in X'X, and it needs about 28 "
        "times as many steps. Raise maxiter, remove collinear terms, or use method='qr'."
    )


def minimum_norm(coef: Array, null: Array) -> Array:
    """The pseudoinverse's solution: any solution, less its part in the null space of X."""
    directions = np.linalg.svd(null, full_matrices=False)[0]
    return coef - directions @ (directions.T @ coef)
