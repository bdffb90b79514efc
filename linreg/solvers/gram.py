"""The triangle from cross-products, where that is as good as the QR's and several times as quick.

The Cholesky factor of A'A loses the square of A's condition number. With the columns near their
means and of length 1, that square is about the largest variance inflation among them, the response
included, which the factor itself shows. So the factor stands only if that is small. Dependent
columns, weak residuals and every question of rank are left to the QR.
"""

import numpy as np
import scipy

from linreg.arrays import Array, row_squares

# The loss that a large QR is allowed before it is refined.
MOST_INFLATION = 1e3
_SMALLEST, _LARGEST = 1e-250, 1e250


def rough_means(rows: Array) -> Array:
    """From a few rows: the mean of each column after the first that is far from 0, and else 0."""
    means = rows.mean(axis=0)
    means[np.abs(means) <= rows.std(axis=0)] = means[0] = 0.0
    return means


def factor(gram: Array, most: float = MOST_INFLATION) -> Array | None:
    """The triangle of cross-products; None if it would lose too many digits."""
    squares = gram.diagonal()
    if not (squares.min() > _SMALLEST and squares.max() < _LARGEST):
        return None
    lengths = np.sqrt(squares)
    root, failed = scipy.linalg.lapack.dpotrf(gram / lengths / lengths[:, None], overwrite_a=True)
    if failed:
        return None
    inverse = scipy.linalg.lapack.dtrtri(root)[0]
    return root * lengths if row_squares(inverse).max() <= most else None


def is_promising(rows: Array) -> bool:
    """Whether a few rows leave it open that all of them have a good factor."""
    varied = rows[:, rows.any(axis=0)]  # these may have missed a rare level
    return factor(varied.T @ varied, 4 * MOST_INFLATION) is not None
