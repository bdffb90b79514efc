"""The array interface: ``OLS``, ``WLS`` and ``add_constant``."""

from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from linreg import limits
from linreg.data.align import per_row
from linreg.data.table import ColumnTable, Table, as_table
from linreg.design.coding import too_many_columns
from linreg.design.plan import Plan
from linreg.errors import DataError, UnavailableError, count
from linreg.formula.expression import column_expression
from linreg.formula.terms import Formula
from linreg.models.base import private
from linreg.models.least_squares import LeastSquaresModel
from linreg.options import choice, public
from linreg.variables.recipe import bind

_COPY_ROWS = 2048


@public
class WLS(LeastSquaresModel):
    """Weighted least squares from arrays. No intercept is added: see ``add_constant``.

    Parameters
    ----------
    endog : Series or array
        The response. A Series must have the index of the frame.
    exog : DataFrame or array
        The columns, all numeric. Those of an array are named ``const``, ``x1``, ``x2`` and so on.
    weights : Series or array
        Inverse variances.
    missing : {"drop", "raise"}

    Examples
    --------
    >>> X = add_constant(auto[["horsepower"]])
    >>> WLS(auto["mpg"], X, 1 / auto["weight"]).fit().params.round(3).tolist()
    [41.655, -0.171]
    """

    def __init__(self, endog: Any, exog: Any, weights: Any, missing: str = "drop") -> None:
        choice("missing", missing, ("drop", "raise"))
        endog, exog = _one_column(endog), _framed(exog)
        self._is_named = _has_names(exog)
        self.gives_arrays = not (self._is_named or isinstance(endog, pd.Series))
        self.labels = exog.columns.view() if isinstance(exog, pd.DataFrame) else None
        table = as_table(exog) if self._is_named else _from_array(exog, None, endog)
        if len(table.labels) > limits.COLUMNS:
            raise too_many_columns()
        self._columns = table.data_names
        response = "y" if getattr(endog, "name", None) in (None, "") else str(endog.name)
        if response in table.names and response != "y":
            raise DataError(f"X has a column {response!r}, which is the response. Drop it from X.")
        response += "_" * (response in table.names)
        table = table.with_column(response, per_row(_in_step(endog, exog), table, "the response"))
        left, *right = map(column_expression, [response, *self._columns])
        formula = Formula("", (left,), tuple((column,) for column in right), intercept=False)
        recipes = tuple(bind(variable, table, {}) for variable in formula.variables)
        super().__init__(
            Plan(formula, recipes, private(weights), None, missing, is_matrix=True), table
        )

    @property
    def description(self) -> str:
        return f"{self.endog_names} on {count(len(self._columns), 'column')}"

    def new_table(self, new: Any) -> Table:
        if isinstance(new, pd.Series) and set(self._columns) <= set(map(str, new.index)):
            return as_table(new)
        if _has_names(new):
            table = super().new_table(new)
            if set(self._columns) - set(table.names) == {"const"} and self._has_ones():
                table = table.with_column("const", np.ones(len(table)))
            if self._is_named or set(self._columns) <= set(table.names):
                return table
        elif isinstance(new, pd.Series) and len(self._columns) > 1 and self._is_named:
            return as_table(new)
        return _from_array(new, self._columns, new)

    def _has_ones(self) -> bool:
        return _is_ones(self.rows.in_memory("This").column("const"))

    def takes_as_array(self, new: Any) -> bool:
        return not isinstance(new, pd.Series | pd.DataFrame)

    def updated(self, text: str, data: Any = None, options: Any = None) -> NoReturn:
        raise UnavailableError(
            "A fit from arrays has no formula to change. Use ols(formula, data)."
        )


@public
class OLS(WLS):
    """Least squares from arrays. No intercept is added: see ``add_constant``.

    Parameters
    ----------
    endog, exog, missing
        As for ``WLS``.

    Examples
    --------
    >>> OLS(auto["mpg"], add_constant(auto[["horsepower"]])).fit().params.round(4).to_dict()
    {'const': 39.9359, 'horsepower': -0.1578}
    """

    def __init__(self, endog: Any, exog: Any, missing: str = "drop") -> None:
        super().__init__(endog, exog, None, missing)


def _one_column(endog: Any) -> Any:
    if isinstance(endog, str):
        raise DataError("This takes arrays. For a formula use ols(formula, data).")
    if np.ndim(endog) < 2:
        return endog
    if np.shape(endog)[1:] != (1,):
        raise DataError(f"y has shape {np.shape(endog)}. The order is OLS(y, X), with one y.")
    return endog.iloc[:, 0] if isinstance(endog, pd.DataFrame) else np.ravel(endog)


def _in_step(endog: Any, exog: Any) -> Any:
    """The response by position. Matching labels would be wrong for an X rebuilt from an array."""
    if not isinstance(endog, pd.Series):
        return endog
    if isinstance(exog, pd.DataFrame) and not endog.index.equals(exog.index):
        raise DataError(
            "y and X have different indexes. Pass y.loc[X.index] to match them by label, or "
            "y.to_numpy() to match them by position."
        )
    return endog.array


def _framed(data: Any) -> Any:
    if isinstance(data, pd.Series):
        return data.to_frame("x1" if data.name is None else data.name)
    return data


def _has_names(data: Any) -> bool:
    return isinstance(data, dict) or nw.dependencies.is_into_dataframe(data)


def _from_array(given: Any, names: list[str] | None, indexed: Any) -> Table:
    array = _unmasked(given)
    if array.ndim < 2:
        is_one_row = names is not None and len(names) > 1
        array, indexed = (
            (array.reshape(1, -1), None) if is_one_row else (array.reshape(-1, 1), indexed)
        )
    if array.ndim != 2 or (names is not None and array.shape[1] != len(names)):
        wanted = (
            "rows by columns" if names is None else f"{count(len(names), 'column')}, as in the fit"
        )
        raise DataError(
            f"X has shape {np.shape(given)}, but needs {wanted}. "
            "If the constant is missing, use add_constant(X, has_constant='add')."
        )
    columns = np.empty(array.shape[::-1], array.dtype)
    for start in range(0, len(array), _COPY_ROWS):  # in pieces that stay in the cache
        columns[:, start : start + _COPY_ROWS] = array[start : start + _COPY_ROWS].T
    if names is None:
        constant = next((at for at, column in enumerate(columns) if _is_constant(column)), None)
        names = [f"x{at}" for at in range(1, len(columns) + (constant is None))]
        if constant is not None:
            names.insert(constant, "const")
    has_index = isinstance(indexed, pd.Series | pd.DataFrame) and len(indexed) == len(array)
    return ColumnTable(dict(zip(names, columns)), indexed.index if has_index else len(array))


def _unmasked(given: Any) -> Any:
    return (
        np.ma.filled(given.astype(float), np.nan)
        if np.ma.isMaskedArray(given)
        else np.asarray(given)
    )


def _is_constant(column: Any) -> bool:
    values = np.asarray(column)
    is_numeric = values.dtype.kind in "fiub" and len(values) > 0
    return bool(
        is_numeric and values[0] != 0 and values[-1] == values[0] and (values == values[0]).all()
    )


def _is_ones(column: Any) -> bool:
    return _is_constant(column) and np.asarray(column)[0] == 1


def _has_constant(data: Any, place: int) -> bool:
    """A column of ones elsewhere is most often an indicator that is 1 in these few rows."""
    if isinstance(data, pd.DataFrame):
        named = [at for at, name in enumerate(data.columns) if str(name).lower() == "intercept"]
        if "const" in data.columns or any(_is_ones(data.iloc[:, at]) for at in named):
            return True
    if len(data) < 2 or not data.shape[1]:
        return False
    column = data.iloc[:, place] if isinstance(data, pd.DataFrame) else data[:, place]
    return column.dtype != bool and _is_ones(column)


@public
def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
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
    choice("has_constant", has_constant, ("skip", "add", "raise"))
    data = _framed(data)
    if _has_names(data) and not isinstance(data, pd.DataFrame):
        data = as_table(data).frame()
    is_frame = isinstance(data, pd.DataFrame)
    data = data.copy() if is_frame else np.column_stack([_unmasked(data)])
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
