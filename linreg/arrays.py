"""Array types, constants and small tools that every layer shares."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)


def column_norms(matrix: Array) -> Array:
    """The Euclidean length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def row_squares(matrix: Array) -> Array:
    """The sum of squares of each row."""
    return np.einsum("ij,ij->i", matrix, matrix)


def or_ones(weights: Array | None, rows: int) -> Array:
    """The weights, or 1 for each row if there are none."""
    return np.ones(rows) if weights is None else weights


def either(first: Array | None, second: Array | None) -> Array | None:
    """The union of two masks, where None is empty."""
    if first is None or second is None:
        return second if first is None else first
    return first | second


def ratio(top: Any, bottom: Any) -> Any:
    """``top / bottom``, and NaN where ``bottom`` is not positive."""
    if isinstance(bottom, np.ndarray):
        return top / np.where(bottom > 0, bottom, np.nan)
    return top / bottom if bottom > 0 else top * np.nan


def bisect(
    is_inside: Callable[[Array], Array], inside: Array, outside: Array, steps: int = 54
) -> Array:
    """The border between each of some points that are inside a set and one that is outside."""
    for _ in range(steps):
        middle = (inside + outside) / 2
        moves_out = is_inside(middle)
        inside, outside = np.where(moves_out, middle, inside), np.where(moves_out, outside, middle)
    return (inside + outside) / 2


def add_by_group(totals: Array, codes: Array, block: Array, weights: Array | None = None) -> None:
    """Add each column's weighted sums by code to its row of ``totals``."""
    if len(codes) < max(2000, 2 * totals.shape[1]):
        for total, column in zip(totals, block.T):
            np.add.at(total, codes, column if weights is None else column * weights)
    else:  # which lets other threads run
        totals += sum_by_group(codes, block, weights, totals.shape[1]).T


def sum_by_group(
    codes: Array, values: Array, weights: Array | None = None, groups: int | None = None
) -> Array:
    """The weighted sums of the rows that have each code."""
    rows = len(codes)
    shape = groups or codes.max() + 1, rows
    return (
        scipy.sparse.csc_array((or_ones(weights, rows), codes, np.arange(rows + 1)), shape) @ values
    )


def add_each(first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
    """The sums of two lists of arrays."""
    return [a + b for a, b in zip(first, second)]
