"""Matching weights, subsets and cluster ids to the rows of a table."""

from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.columns import Column, floats, kind_of, normalize, take
from linreg.data.misread import missing_column, not_numbers
from linreg.data.table import Table, own_copy
from linreg.errors import DataError, listing


def per_row(given: Any, table: Table, role: str, rows: Array | None = None) -> Column:
    """A value for each of ``rows`` (default: all) from a name, a Series or an array."""
    if isinstance(given, str):
        if given not in table.names:
            raise missing_column(given, table, f"For {role}, the data")
        column = table.use(given)
    elif isinstance(given, pd.Series) and not given.index.equals(table.index):
        return _by_label(given, table, role, rows)
    else:
        column = own_copy(given, role.capitalize())
        if column is None:
            raise DataError(f"For {role} give a column's name, a Series or an array: {given!r}.")
        if rows is not None and len(column) == len(rows) != len(table):
            return column
        if len(column) != len(table):
            raise DataError(
                f"There are {len(column):,} values for {role} and {len(table):,} rows of data. "
                "Give one per row."
            )
    return column if rows is None else take(column, rows)


def _by_label(given: pd.Series, table: Table, role: str, rows: Array | None) -> Column:
    wanted = table.index if rows is None else table.index[rows]
    if given.index.equals(wanted):
        return normalize(given.copy())
    cure = "Give it the data's index, or pass .to_numpy() to match by position."
    if not (given.index.is_unique and wanted.is_unique):
        raise DataError(f"Repeated index labels make the Series for {role} ambiguous. {cure}")
    same_depth = given.index.nlevels == wanted.nlevels
    positions = given.index.get_indexer(wanted) if same_depth else np.full(len(wanted), -1)
    if (positions < 0).any():
        absent = listing(wanted[positions < 0].tolist(), 4)
        raise DataError(f"The Series for {role} has no value for the rows {absent}. {cure}")
    return normalize(given.iloc[positions])


def read_weights(given: Any, table: Table) -> Array:
    """Weights as floats, NaN where missing. A single number weights all rows alike."""
    if isinstance(given, int | float | np.number):
        given = np.full(len(table), given)
    column = per_row(given, table, "the weights")
    if kind_of(column) not in ("number", "boolean"):
        raise not_numbers(given if isinstance(given, str) else "weights", column, "weights")
    return floats(column)


def check_weights(
    weights: Array, table: Table, among: Array | None = None, are_counts: bool = False
) -> None:
    """Refuse negative and infinite weights, and counts that are not whole."""
    bad = (weights < 0) | (weights == np.inf)
    if len(positions := np.flatnonzero(bad if among is None else bad & among)):
        raise DataError(
            f"Weights must be finite and not negative, but the weight is {weights[positions[0]]:g} "
            f"in {table.row_labels(positions)}. Mend them, or set them to 0 to drop those rows."
        )
    if are_counts:
        bad = np.abs(weights - np.round(weights)) > 0
        if len(positions := np.flatnonzero(bad if among is None else bad & among)):
            raise DataError(
                f"Frequency weights are counts, but the weight is {weights[positions[0]]:g} in "
                f"{table.row_labels(positions)}. For survey weights use weight_type='sampling'."
            )


def read_subset(given: Any, table: Table) -> Array:
    """Which rows are in the subset. A missing value is out, as in R."""
    if isinstance(given, pd.Index) and given.dtype.kind != "b":
        if len(absent := given.difference(table.index)):
            raise DataError(f"The subset names rows not in the data: {listing(absent.tolist())}.")
        return table.index.isin(given)
    column = per_row(given, table, "the subset")
    if kind_of(column) != "boolean" and not pd.isna(column).all():
        raise DataError(
            f"The subset must be True or False for each row, not {listing(column[:3].tolist())}. "
            "Give a condition, such as data['year'] > 75."
        )
    return floats(column) == 1
