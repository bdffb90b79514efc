"""Array types, constants and small tools that every layer shares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)


def column_norms(matrix: Array) -> Array:
    """The Euclidean length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def ratio(top: Any, bottom: Any) -> Any:
    """``top / bottom``, and NaN where ``bottom`` is not positive."""
    if isinstance(bottom, np.ndarray):
        return top / np.where(bottom > 0, bottom, np.nan)
    return top / bottom if bottom > 0 else top * np.nan


def bisect(is_inside: Callable[[Array], Array], inside: Array, outside: Array) -> Array:
    """The border between each of some points that are inside a set and one that is outside."""
    for _ in range(54):
        middle = (inside + outside) / 2
        moves_out = is_inside(middle)
        inside, outside = np.where(moves_out, middle, inside), np.where(moves_out, outside, middle)
    return (inside + outside) / 2
