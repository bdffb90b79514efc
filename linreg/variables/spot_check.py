"""Finding out whether code that is not ours treats each row on its own.

A few rows of the fit are kept with the values that they got. Code that gives them other values
when they come alone has looked at other rows, or has changed since, and cannot be replayed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.columns import Column, floats, gaps, kind_of
from linreg.data.table import Table
from linreg.errors import LinregError
from linreg.variables.recipe import Recipe
from linreg.variables.state import Key, LearnedState
from linreg.variables.values import Values, evaluate


@dataclass(frozen=True)
class SpotCheck:
    """Small tables, each with the outcome that its rows had among all the others."""

    cases: tuple[tuple[Table, Any], ...]
    wanted: str
    ordered: bool

    @classmethod
    def of(cls, recipe: Recipe, table: Table, values: Values) -> "SpotCheck":
        """Rows spread over the table, and alone those that an aggregate would treat specially."""
        if recipe.layout:  # a row needs its history, so it cannot be tried alone
            return cls((), "labels", values.ordered)
        size = len(table)
        groups = [np.linspace(size - 1, 0, min(16, (size + 1) // 2)).astype(int)]
        alone = {size // 2}
        # Among the results too: a rare one may be the only sign that other rows were read.
        results = values.data if values.data.ndim == 1 else values.data[:, 0]
        for column in (*map(table.column, recipe.columns), results):
            alone.update(extreme_rows(column))
            if (missing := gaps(column)) is not None:
                alone.add(int(missing.argmax()))
        groups += [np.array([row]) for row in sorted(alone)]
        cases = tuple((table.part(recipe.columns, rows), outcome(values, rows)) for rows in groups)
        return cls(cases, "a predictor" if values.labels is None else "labels", values.ordered)

    def agrees(self, recipe: Recipe, states: dict[Key, Any]) -> bool:
        """Whether every case has the same outcome on its own."""
        if self.ordered:
            return False
        for table, expected in self.cases:
            try:
                values = evaluate(recipe, table, LearnedState("replay", states), self.wanted)
            except LinregError:
                return False
            if not same(outcome(values, np.arange(len(table))), expected):
                return False
        return True


def extreme_rows(column: Column) -> list[int]:
    """The rows of the lowest and the highest number, or of the first few labels."""
    if kind_of(column) not in ("number", "boolean"):
        return pd.Series(column[:1000]).drop_duplicates().index[:3].tolist()
    numbers = floats(column)
    if np.isnan(numbers).all():
        return []
    return [int(np.nanargmin(numbers)), int(np.nanargmax(numbers))]


def outcome(values: Values, rows: Array) -> Any:
    """The numbers or labels of some rows."""
    if values.labels is None:
        return values.data[rows].astype(float)
    return [values.labels[code] if code >= 0 else None for code in values.data[rows]]


def same(got: Any, expected: Any) -> bool:
    """Whether two outcomes are equal but for rounding."""
    if isinstance(got, list) or isinstance(expected, list):
        return type(got) is type(expected) and got == expected
    return got.shape == expected.shape and np.allclose(got, expected, 1e-11, 0, equal_nan=True)
