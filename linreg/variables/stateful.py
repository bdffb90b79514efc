"""Users' transforms made with formulaic's ``stateful_transform``."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from linreg.data.columns import take
from linreg.variables import external, integers
from linreg.variables.operations import Rows, gaps_in
from linreg.variables.state import USER_STATE, Learner


def is_stateful(function: object) -> bool:
    """Whether formulaic has marked a function as one that learns."""
    return getattr(function, "__is_stateful_transform__", False) is True


def as_floats(value: Any) -> Any:
    """An argument whose integers cannot wrap in whatever is learned from them."""
    is_short = isinstance(value, Rows) and value.is_integer and not integers.is_long(value.data)
    return Rows(value.numbers(), value.node) if is_short else value


def with_state(
    learn: Learner, function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]
) -> Callable[..., Any]:
    """The function, bound to the state that it learns from the rows that have its inputs."""

    def learned() -> dict[str, Any]:
        state: dict[str, Any] = {}
        missing = gaps_in([*arguments, *keywords.values()])

        def complete(value: Any) -> Any:
            if missing is None or not isinstance(value, Rows):
                return value
            return Rows(take(value.column, np.flatnonzero(~missing)), value.node)

        options = {name: complete(value) for name, value in keywords.items()} | {"_state": state}
        external.Call("", function, list(map(complete, arguments)), options).run("int64", False)
        return state

    state = learn.whole(learned, "Compute it as a column of the data first.", USER_STATE)

    def replay(*given: Any, **options: Any) -> Any:
        result = function(*given, _state=copy.deepcopy(state), **options)
        result = getattr(result, "__wrapped__", result)  # formulaic's FactorValues
        if not isinstance(result, dict):
            return result
        return pd.DataFrame({k: v for k, v in result.items() if not str(k).startswith("__")})

    return replay
