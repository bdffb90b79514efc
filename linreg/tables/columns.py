"""One form for each kind of column, whichever library or dtype it came in.

Numbers and booleans without gaps are numpy arrays, and so are floats with NaN. Everything else
(text, categories, dates, integers and booleans with gaps) is a pandas Series on a range index.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from linreg.arrays import Array

Column = Any

_OBJECT_FLOATS = ("floating", "mixed-integer-float", "decimal", "empty", "integer-na")


def normalize(values: Any) -> Column:
    """A Series, array or list in its one form. Shares memory with ``values`` where it can."""
    if isinstance(values, np.ma.MaskedArray):
        values = pd.Series(values)
    elif not hasattr(values, "dtype"):
        values = pd.Series(list(values), dtype=object)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return values if isinstance(values, np.ndarray) else values.to_numpy()
    series = pd.Series(values.array if isinstance(values, pd.Series) else values, copy=False)
    if isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
        return series
    if isinstance(dtype, pd.SparseDtype):
        return normalize(series.sparse.to_dense())
    if series.dtype == object:
        return _from_objects(series)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return from_dictionary(series.array.__arrow_array__(), dtype.pyarrow_dtype.ordered)
    if dtype.kind in "iub":
        if not series.hasnans:
            return series.to_numpy(dtype.numpy_dtype)
        return series.astype({"b": "boolean", "i": "Int64", "u": "UInt64"}[dtype.kind])
    if dtype.kind == "f":
        return series.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind == "O":
        return _from_objects(series.astype(object))
    return series


def from_dictionary(arrow: Any, keep_order: bool) -> pd.Series:
    """An Arrow dictionary column as a Categorical. Its own order is mostly that of arrival."""
    series = arrow.to_pandas()
    return series if keep_order else series.cat.reorder_categories(sorted(series.cat.categories))


def _from_objects(series: pd.Series) -> Column:
    kind = types.infer_dtype(series, skipna=True)
    if kind == "boolean":
        return normalize(series.astype("boolean"))
    if kind == "integer" and series.dropna().abs().max() < 2**63:
        return normalize(series.astype("Int64"))
    if kind == "integer" or kind in _OBJECT_FLOATS or (kind != "string" and series.isna().all()):
        return series.where(series.notna(), np.nan).to_numpy(np.float64)
    return series


def kind_of(column: Column) -> str:
    """One of number, boolean, category, date, complex and text."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if dtype.kind in "fiu":
        return "number"
    if dtype.kind == "b":
        return "boolean"
    if dtype.kind in "Mm" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "c":
        return "complex"
    if types.is_object_dtype(dtype):
        inferred = types.infer_dtype(column.iloc[:1000], skipna=True)
        if inferred in ("date", "datetime", "datetime64", "time", "timedelta", "period"):
            return "date"
        if inferred == "complex":
            return "complex"
    return "text"


def floats(column: Column) -> Array:
    """Numbers or booleans as float64, with NaN in the gaps."""
    if isinstance(column, np.ndarray):
        return column.astype(np.float64, copy=False)
    return column.to_numpy(np.float64, na_value=np.nan)


def gaps(column: Column) -> Array | None:
    """Which rows are missing, or None if none is."""
    if not isinstance(column, np.ndarray):
        mask = column.isna().to_numpy()
    elif column.dtype.kind == "f":
        mask = np.isnan(column) if column.ndim == 1 else np.isnan(column).any(axis=1)
    else:
        return None
    return mask if mask.any() else None


def factorize(column: Column) -> tuple[Array, Any]:
    """A code for each row, -1 if it is missing, and the distinct values in any order."""
    if not isinstance(column, np.ndarray):
        return column.array.factorize()
    if column.dtype.kind == "i" and len(column):
        low = int(column.min())
        if int(column.max()) - low < 2 * len(column):  # ids: counting beats hashing
            offsets = np.subtract(column, low, dtype=np.intp)
            present = np.bincount(offsets) > 0
            codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
            return codes, np.flatnonzero(present) + low
    return pd.factorize(column)


def take(column: Column, rows: Array) -> Column:
    """Some rows of a column, by position."""
    if isinstance(column, np.ndarray):
        return column[rows]
    return pd.Series(column.array.take(rows), dtype=column.dtype)
