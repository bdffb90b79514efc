"""``lag``, ``lead`` and ``diff``: by time within the unit, whatever the order of the rows."""

import ast
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from linreg.arrays import Array
from linreg.data.columns import take
from linreg.errors import FormulaError, OptionError
from linreg.options import whole
from linreg.variables.contrasts import DeclaredFactor
from linreg.variables.operations import Rows, arithmetic, with_gaps
from linreg.variables.transforms import Expansion

_MOST_STEPS, _MOST_COLUMNS = 10**9, 1000


def read_steps(name: str, k: Any) -> list[int]:
    """How many steps back each column looks."""
    several = list(k) if isinstance(k, Sequence | np.ndarray) and not isinstance(k, str) else [k]
    if not 0 < len(several) <= _MOST_COLUMNS:
        raise OptionError(f"{name}() takes 1 to {_MOST_COLUMNS:,} values of k, such as [1, 2].")
    steps = [whole(f"k in {name}()", each, -_MOST_STEPS, _MOST_STEPS) for each in several]
    return [-step for step in steps] if name == "lead" else steps


def shifted(name: str, x: Rows, k: Any, earlier: Callable[[int], Array]) -> Any:
    """``earlier(steps)`` gives the row that each row reads, or -1."""
    if isinstance(x.data, DeclaredFactor):
        column = shifted(name, Rows(x.column, x.node), k, earlier)
        return (
            column if isinstance(column, Expansion) else dataclasses.replace(x.data, column=column)
        )

    def one(steps: int) -> Rows:
        rows = earlier(steps)
        past = Rows(with_gaps(take(x.column, np.maximum(rows, 0)), rows < 0), x.node)
        return Rows(arithmetic(ast.Sub, [x, past]), x.node) if name == "diff" else past

    columns = list(map(one, read_steps(name, k)))
    if isinstance(k, Sequence | np.ndarray):
        if x.column.ndim > 1:
            raise FormulaError(f"{x.code} has several columns, so {name}() takes one k.")
        matrix = np.column_stack([each.numbers(f"what has several {name}s") for each in columns])
        return Expansion(matrix, tuple(map(str, k)))
    is_expansion = isinstance(x.data, Expansion)
    return Expansion(columns[0].column, x.data.suffixes) if is_expansion else columns[0].data
