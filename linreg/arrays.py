"""Array types and constants that every layer shares."""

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
