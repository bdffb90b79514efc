"""Arithmetic, comparisons and logic on columns: in float64, and missing where an input is."""

import ast
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.design.contrasts import Factor
from linreg.design.transforms import Basis
from linreg.errors import FormulaError
from linreg.tables.columns import floats, gaps, kind_of
from linreg.tables.misread import not_numbers

Operations = dict[type, Callable[..., Any]]

ARITHMETIC: Operations = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
COMPARISONS: Operations = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
LOGIC: Operations = {
    ast.BitAnd: operator.and_,
    ast.And: operator.and_,
    ast.BitOr: operator.or_,
    ast.Or: operator.or_,
    ast.Invert: operator.invert,
    ast.Not: operator.invert,
}


@dataclass(frozen=True)
class Rows:
    """A value that comes from the rows, as opposed to a constant."""

    data: Any
    node: ast.AST

    @property
    def code(self) -> str:
        """The code that gave it."""
        return ast.unparse(self.node).strip("`")

    @property
    def column(self) -> Any:
        """The value as an array or a Series."""
        if isinstance(self.data, Basis):
            return self.data.matrix
        return self.data.column if isinstance(self.data, Factor) else self.data

    @property
    def kind(self) -> str:
        """As ``kind_of``, or ``other`` for such things as a rolling window."""
        if isinstance(self.data, Factor):
            return "category"
        return kind_of(self.column) if isinstance(self.column, np.ndarray | pd.Series) else "other"

    def numbers(self, role: str = "what goes into arithmetic") -> Array:
        """The value as float64."""
        if self.kind == "other":
            raise FormulaError(f"{self.code} is not a value for each row. Is a call unfinished?")
        if self.kind not in ("number", "boolean"):
            raise not_numbers(self.code, pd.Series(self.column), role)
        return floats(self.column)


def gaps_in(values: Iterable[Any]) -> Array | None:
    """The rows that are missing in any of ``values``."""
    columns = (v.column for v in values if isinstance(v, Rows) and v.kind != "other")
    masks = [mask for mask in map(gaps, columns) if mask is not None]
    return np.logical_or.reduce(masks) if masks else None


def with_gaps(column: Any, mask: Array | None) -> Any:
    """``column`` with the rows of ``mask`` missing."""
    if mask is None:
        return column
    if not isinstance(column, np.ndarray):
        return column.mask(mask)
    if column.ndim > 1 or column.dtype.kind == "f":
        return np.where(mask, np.nan, column.T).T
    if column.dtype.kind == "b":
        return pd.Series(pd.arrays.BooleanArray(column, mask))
    return pd.Series(pd.arrays.IntegerArray(column, mask))


def arithmetic(kind: type, operands: list[Any]) -> Any:
    """One operation on columns and constants. Dates keep pandas' own arithmetic."""
    rows = [value for value in operands if isinstance(value, Rows)]
    if any(value.kind == "date" for value in rows) and kind in (ast.Add, ast.Sub, ast.Div):
        return ARITHMETIC[kind](*(v.column if isinstance(v, Rows) else v for v in operands))
    if rows:
        values: list[Any] = [v.numbers() if isinstance(v, Rows) else float(v) for v in operands]
        if any(np.ndim(value) == 2 for value in values):
            values = [value[:, None] if np.ndim(value) == 1 else value for value in values]
        result = ARITHMETIC[kind](*values)
        # IEEE makes NaN**0 and 1**NaN both 1.
        return with_gaps(result, gaps_in(rows)) if kind is ast.Pow else result
    if kind is ast.Pow:
        # Python's integers would compute 9**9**9 digit by digit.
        result = np.float64(operands[0]) ** np.float64(operands[1])
        return int(result) if result.is_integer() and abs(result) < 2**53 else result
    return ARITHMETIC[kind](*operands)


def compare(kind: type, left: Any, right: Any) -> Any:
    """A comparison, which is missing where either side is."""
    sides = [_comparable(side) for side in (left, right)]
    if kind in (ast.In, ast.NotIn):
        if not isinstance(left, Rows) or isinstance(right, Rows):
            raise FormulaError("'in' takes a column and a list, as in I(g in ['a', 'b']).")
        result = pd.Series(sides[0]).isin(sides[1]) ^ (kind is ast.NotIn)
    else:
        for side, other in ((left, right), (right, left)):
            if isinstance(side, Rows) and side.kind == "text" and isinstance(other, int | float):
                side.numbers("what is compared with a number")
        result = COMPARISONS[kind](*sides)
    if isinstance(result, pd.Series):
        result = result.to_numpy(bool, na_value=False)
    return with_gaps(result, gaps_in([left, right]))


def _comparable(value: Any) -> Any:
    if not isinstance(value, Rows):
        return value
    # Whole numbers stay whole, since float64 cannot tell large ids apart.
    is_float = value.column.dtype.kind == "f"
    return value.numbers() if is_float else value.column


def logic(kind: type, operands: list[Any]) -> Any:
    """And, or and not. As in R, ``missing or True`` is true."""
    if not all(v.kind == "boolean" if isinstance(v, Rows) else type(v) is bool for v in operands):
        raise FormulaError(
            "'&', '|' and '~' join conditions. Put each in brackets, as in I((x > 1) & (z < 2))."
        )
    values = [value.column if isinstance(value, Rows) else np.bool_(value) for value in operands]
    return LOGIC[kind](*sorted(values, key=lambda value: not isinstance(value, pd.Series)))
