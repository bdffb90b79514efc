"""``add_constant``."""

from typing import Any

import numpy as np
import pandas as pd

from linreg.choices import IfConstant
from linreg.data.matrices import framed, has_names, is_ones, unmasked
from linreg.data.table import as_table
from linreg.errors import DataError
from linreg.options import choice, public


def _has_constant(data: Any, place: int) -> bool:
    """A column of ones elsewhere is most often an indicator that is 1 in these few rows."""
    if isinstance(data, pd.DataFrame):
        named = [at for at, name in enumerate(data.columns) if str(name).lower() == "intercept"]
        if "const" in data.columns or any(is_ones(data.iloc[:, at]) for at in named):
            return True
    if len(data) < 2 or not data.shape[1]:
        return False
    column = data.iloc[:, place] if isinstance(data, pd.DataFrame) else data[:, place]
    return column.dtype != bool and is_ones(column)


@public
def add_constant(data: Any, prepend: bool = True, has_constant: IfConstant = "skip") -> Any:
    """Add a column of ones, named ``const``, to a copy of ``data``.

    Parameters
    ----------
    data : DataFrame, Series or array
    prepend : bool
        Put it first, or else last.
    has_constant : {"skip", "add", "raise"}
        What to do if there is a constant already: a column named ``const`` or ``Intercept``, or
        one of two or more ones where the new one would go.

    Examples
    --------
    >>> add_constant([[3.0], [4.0]])
    array([[1., 3.],
           [1., 4.]])
    """
    choice("has_constant", has_constant, IfConstant)
    data = framed(data)
    if has_names(data) and not isinstance(data, pd.DataFrame):
        data = as_table(data).frame()
    is_frame = isinstance(data, pd.DataFrame)
    data = data.copy() if is_frame else np.column_stack([unmasked(data)])
    if has_constant != "add" and _has_constant(data, 0 if prepend else -1):
        if has_constant == "raise":
            raise DataError("The data has a constant column already.")
        return data
    if not is_frame:
        return np.insert(
            data.astype(float) if data.dtype.kind in "iub" else data,
            0 if prepend else data.shape[1],
            1,
            axis=1,
        )
    data.insert(0 if prepend else data.shape[1], "const", 1.0, allow_duplicates=True)
    return data
