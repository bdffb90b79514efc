"""Noticing an edit of a column, at the speed of reading it once."""

import numpy as np
import pandas as pd

from linreg.data.columns import Column

_LANES = 1021  # a prime, so that no common period of the data fits it


def fingerprint(column: Column) -> int:
    """A number that changes if values change or move. Only arrays of numbers can be shared."""
    if not isinstance(column, np.ndarray):
        return _of_series(column)
    if len(column) <= 4 * _LANES:
        return hash(column.tobytes())
    bits = column.view(f"u{column.itemsize}")
    whole = len(bits) // _LANES * _LANES
    sums = bits[:whole].reshape(-1, _LANES).sum(axis=0, dtype=f"u{min(8, 2 * bits.itemsize)}")
    # Sums wrap, so an edit of every value, such as a change of sign, is caught by a sample.
    return hash((sums.tobytes(), bits[whole:].tobytes(), bits[:: len(bits) // 256].tobytes()))


def _of_series(column: pd.Series) -> int:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return fingerprint(column.array.codes)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return fingerprint(column.to_numpy().view(np.int64))
    return 0
