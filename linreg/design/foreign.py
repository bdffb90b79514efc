"""Calling code that is not ours on columns, and what is known of pandas' and numpy's by name."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from linreg.design.operations import Rows, gaps_in, with_gaps
from linreg.design.transforms import Basis
from linreg.errors import FormulaError
from linreg.tables.columns import floats, kind_of, normalize

READ_GAPS = {
    *("isna", "notna", "isnull", "notnull", "isnan", "isfinite", "fillna", "nan_to_num"),
    *("combine_first", "replace", "ffill", "bfill", "shift"),
}
# These read the gaps of their values, but a condition with gaps reaches them as plain booleans.
_CHOOSE = {"where", "mask", "select"}
USE_ORDER = {
    *("shift", "diff", "pct_change", "rank", "rolling", "expanding", "ewm", "ffill", "bfill"),
    *("interpolate", "cumsum", "cumprod", "cummax", "cummin", "cumcount", "groupby", "roll"),
}
MAKE_GAPS = {
    *("replace", "map", "cut", "qcut", "extract", "get", "getitem", "to_numeric", "to_datetime"),
    *("Categorical", *_CHOOSE),
}
TAKE_LISTS = {"isin", "cut", "qcut", "digitize", "interp", "map", "replace", "Categorical"}
_KEEP_INTEGERS = {"astype", "isin", "map", "replace", "fillna", "to_datetime", "Categorical"}


def rows_in(value: Any) -> Iterator[Rows]:
    """The columns among some arguments."""
    if isinstance(value, Rows):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from rows_in(item)


def call(
    name: str, function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]
) -> tuple[Any, bool]:
    """The result on Series that the function may edit, and whether arithmetic in it made a NaN."""
    faults: list[Any] = []
    options = {keyword: _unwrap(name, value) for keyword, value in keywords.items()}
    with np.errstate(invalid="call", call=lambda *fault: faults.append(fault)):
        result = function(*_unwrap(name, arguments), **options)
    return normalize(result) if isinstance(result, list | tuple) else result, bool(faults)


def _unwrap(name: str, value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_unwrap(name, item) for item in value)
    if not isinstance(value, Rows):
        return value
    column = value.column
    if value.kind == "other":
        return column
    if value.kind == "number" and (column.dtype.kind == "f" or name not in _KEEP_INTEGERS):
        column = floats(column)
    elif value.kind == "boolean" and isinstance(column, pd.Series) and name not in READ_GAPS:
        column = column.to_numpy(bool, na_value=False)
    elif isinstance(column, np.ndarray) and column.dtype.kind == "i":
        column = column.astype(np.int64)
    return column.copy() if column.ndim > 1 else pd.Series(column, copy=True)


def as_column(name: str, result: Any, inputs: list[Rows]) -> Any:
    """A result with a value for each row, missing where it had no way to say so."""
    if isinstance(result, pd.Series | pd.DataFrame) and not result.index.is_monotonic_increasing:
        raise FormulaError("The rows came back in another order. Use .transform() or a column.")
    if np.ndim(result) == 1:
        column = normalize(result)
    else:
        column = np.asarray(result, dtype=float).reshape(len(result), -1)
    if name not in READ_GAPS:
        # A float could have been NaN, so it speaks for itself; other results could not.
        trusted = name in _CHOOSE or (kind_of(column) == "number" and column.dtype.kind == "f")
        column = with_gaps(column, gaps_in(v for v in inputs if v.kind == "boolean" or not trusted))
    if isinstance(result, pd.DataFrame):
        return Basis(column, tuple(map(str, result.columns)))
    return column
