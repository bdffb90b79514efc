"""Choosing the types in which code that is not ours gets its numbers.

It should see integers and float32 as pandas would hand them over, so that codes keep their digits
and ``dose > 0.3`` its meaning. But int64 wraps without a sign, and float32 loses digits. So the
code is run again on wider types, and the results are compared.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.columns import floats, gaps, is_narrow, kind_of, normalize
from linreg.errors import FormulaError
from linreg.variables import integers
from linreg.variables.operations import Rows, gaps_in

Form = Literal["int64", "float64", "python", "longdouble", "digit", "float digit"]


class Returned(NamedTuple):
    """What a call gave, and whether arithmetic in it made a NaN."""

    result: Any
    made_nan: bool


def in_form(rows: Rows, form: Form) -> Any:
    """A column of integers in one of the types that code is tried on."""
    if form == "float64" or (form == "int64" and isinstance(rows.data, integers.Wide)):
        return floats(rows.column)
    values, missing = integers.unpack(rows.data), gaps(rows.column)
    if form in ("digit", "float digit"):
        return (values % 2 + 1).astype(np.int64 if form == "digit" else np.float64)
    if form == "int64":
        values = values.astype(np.int64 if integers.magnitude(values) < 2**63 else values.dtype)
        return values if missing is None else pd.arrays.IntegerArray(values, missing)
    values = values.astype(object if form == "python" else np.longdouble)
    return values if missing is None else np.where(missing, np.nan, values)


def without_wrapping(
    run: Callable[[Form], Returned], read: list[Rows], first: Form, only_moves: bool, code: str
) -> Returned:
    """The outcome of ``run`` on the columns that it reads, as if integers had no limit."""
    missing = gaps_in(read)
    columns = [column for column in read if column.is_integer]
    is_long = any(integers.is_long(column.data) for column in columns)
    is_wide = any(isinstance(column.data, integers.Wide) for column in columns)

    def agree(one: Returned | None, other: Returned | None) -> bool:
        return one is not None and other is not None and _same(one.result, other.result, missing)

    try:
        given = run("python" if is_wide and only_moves else first)
    except Exception:
        # Such as x**-1, or a mean put into the gaps.
        return (_attempt(run, "python") if is_long else None) or run("float64")
    if only_moves:
        # A gap, given or made, turns the integers beside it into floats.
        is_rounded = (is_long or missing is not None) and _kind(given.result) == "f"
        return (_attempt(run, "python") if is_rounded else None) or given
    if not is_finished(given.result):
        return given  # such as a rolling window, which is checked with the call that ends it
    real = _attempt(run, "float64")
    if real and agree(given, real) and not is_long:
        # Only a result that could hold a gap shows whether the code filled one on purpose.
        fills = missing is not None and _kind(given.result) == "i" and _kind(real.result) == "f"
        return real if fills else given
    size = 0.0 if real is None or agree(given, real) else _largest(real.result)
    # Python's integers could take for ever to reach what is infinite in floats.
    exact = None if size == np.inf else _attempt(run, "python")
    # numpy makes int64 of Python's integers, so they can wrap too.
    if real is not None and size >= 2**63 and (exact is None or agree(given, exact)):
        return real
    if exact is not None and not agree(given, exact):
        return exact
    # Where small integers give what floats give, it is their size that made the difference.
    if real and not is_long and agree(_attempt(run, "digit"), _attempt(run, "float digit")):
        return real
    # numpy's functions, such as log, refuse Python's integers.
    if exact is not None or agree(given, _attempt(run, "longdouble")):
        return exact or given
    names = " and ".join(column.code for column in columns)
    raise FormulaError(
        f"{code} may overflow or round the integers in {names}, and cannot be checked on wider "
        f"numbers. Pass {columns[0].code}.astype(float), or compute it as a column of the data."
    )


def is_coarse(result: Any) -> bool:
    """Whether a result is in float32 or float16."""
    dtypes = result.dtypes if isinstance(result, pd.DataFrame) else [getattr(result, "dtype", None)]
    return any(map(is_narrow, dtypes))


def refined(coarse: Any, fine: Any) -> Any:
    """The digits of ``fine`` where it only adds some to ``coarse``, or ``coarse`` overflowed.

    Elsewhere a comparison or a rounding went the other way, and pandas' value stands.
    """
    rough = np.asarray(coarse)
    if rough.shape != np.shape(fine) or rough.dtype.kind != "f":
        return coarse
    tolerance = 16 * float(np.finfo(rough.dtype).eps)
    rough, smooth = rough.astype(np.float64), np.asarray(fine, np.float64)
    merged = np.where(np.isclose(rough, smooth, tolerance, 0) | np.isinf(rough), smooth, rough)
    if isinstance(coarse, pd.DataFrame):
        return pd.DataFrame(merged, coarse.index, coarse.columns)
    if isinstance(coarse, pd.Series):
        return pd.Series(merged, coarse.index)
    return merged[()]


def _attempt(run: Callable[[Form], Returned], form: Form) -> Returned | None:
    try:
        return run(form)
    except Exception:
        return None


def _kind(result: Any) -> str | None:
    """The kind of a result's dtype, if that is numpy's."""
    dtype = getattr(result, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else None


def is_finished(result: Any) -> bool:
    """Whether a result is values, and not such a thing as a rolling window."""
    return pd.api.types.is_scalar(result) or isinstance(result, dict) or hasattr(result, "shape")


def _numbers(result: Any) -> Any:
    """A result as a flat column, or None if it is not numbers."""
    if isinstance(result, dict):
        result = list(result.values())
    elif not is_finished(result):
        return None
    column = normalize(result if isinstance(result, pd.Series | list) else np.ravel(result))
    return column if kind_of(column) in ("number", "boolean") else None


def _largest(result: Any) -> float:
    numbers = _numbers(result)
    return 0.0 if numbers is None else float(np.nanmax(np.abs(floats(numbers)), initial=0))


def _same(one: Any, other: Any, missing: Array | None) -> bool:
    """Whether two results are equal, except in rows that lack an input."""
    left, right = _numbers(one), _numbers(other)
    if left is None or right is None:
        left, right = (pd.Series(np.ravel(each), dtype=object) for each in (one, other))
        return left.equals(right)
    if len(left) != len(right):
        return False
    close = np.isclose(floats(left), floats(right), 1e-12, 0, equal_nan=True)
    return bool((close if missing is None or len(missing) != len(close) else close | missing).all())
