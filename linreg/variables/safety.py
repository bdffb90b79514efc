"""The part of Python that a formula from a file may use. None of it reaches outside the data."""

import ast
import builtins
import functools
from collections.abc import Container, Iterator, Mapping
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd

from linreg.errors import FormulaError, OptionError
from linreg.formula.expression import dotted
from linreg.variables import contrasts
from linreg.variables.operations import ARITHMETIC, LOGIC
from linreg.variables.recipe import ELEMENTWISE, LAGS, LEARNING, PASS_THROUGH, Recipe

_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Call, ast.keyword, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Set),
    *(*ARITHMETIC, *LOGIC, ast.cmpop, ast.Load),
)
_NUMPY = """where select clip round around interp digitize isin nan_to_num sinc column_stack array
    arange linspace mean median std var sum min max quantile percentile nanmean nanmedian nanstd
    nanvar nansum nanmin nanmax nanquantile float32 float64 int64 datetime64 timedelta64
    pi e inf nan"""
_PANDAS = "cut qcut to_datetime to_timedelta to_numeric Timestamp Timedelta Categorical isna notna"
_BUILTINS = "abs round min max sum pow len float int str bool range list"
_CODINGS = "treatment SAS sum helmert diff poly custom"
# What a saved name may stand for, beside data and the caller's functions.
KNOWN: dict[str, object] = {
    **{f"np.{name}": value for name, value in vars(np).items() if isinstance(value, np.ufunc)},
    **{f"np.{name}": getattr(np, name) for name in _NUMPY.split()},
    **{f"pd.{name}": getattr(pd, name) for name in _PANDAS.split()},
    **{name: getattr(builtins, name) for name in _BUILTINS.split()},
}
_BUILT_IN = {
    *(*LEARNING, *ELEMENTWISE, *PASS_THROUGH, *LAGS, *KNOWN, "C", "factor"),
    *(name for name in contrasts.NAMED if name != "contr"),
    *(f"contr.{name}" for name in _CODINGS.split()),
}
_MEMBERS = """abs add sub mul div truediv floordiv mod pow eq ne lt le gt ge round clip between isin
    where mask isna notna isnull notnull fillna replace astype map combine_first values to_numpy
    mean median std var sum min max quantile count nunique size mode value_counts iloc
    shift diff pct_change rank cumsum cumprod cummax cummin cumcount ffill bfill interpolate
    groupby rolling expanding ewm cat codes
    str lower upper title strip lstrip rstrip len slice get split startswith endswith contains match
    fullmatch extract isdigit
    dt year quarter month day hour minute second date dayofweek day_of_week weekday dayofyear
    day_of_year day_name month_name isocalendar week days seconds total_seconds days_in_month
    is_month_start is_month_end is_leap_year normalize floor ceil strftime to_period"""
_METHODS = frozenset(_MEMBERS.split())
# pandas takes text in place of the function as the name of any method, such as to_csv.
_TAKE_FUNCTIONS = ("apply", "transform", "agg")


def outside_names(recipe: Recipe) -> Iterator[tuple[str, object]]:
    """Each dotted name that the variable takes from the caller, with its value."""
    for path, called in recipe.expression.references if recipe.expression.tree else ():
        if (path, called) not in recipe.sources and recipe.is_from_scope(path[0], called):
            yield ".".join(path), functools.reduce(getattr, path[1:], recipe.scope[path[0]])


def as_scope(values: Mapping[str, object]) -> dict[str, object]:
    """A scope in which these dotted names, and no others, can be reached."""
    top = SimpleNamespace()
    for name, value in values.items():
        *owners, last = parts = name.split(".")
        # Either would let a name lead into the members of a real object.
        if any(part.startswith("__") or not part.isidentifier() for part in parts):
            raise _unsafe(name, "a special name")
        if any(other.startswith(f"{name}.") for other in values):
            raise _unsafe(name, "both a value and its members")
        owner = top
        for part in owners:
            owner = vars(owner).setdefault(part, SimpleNamespace())
        vars(owner)[last] = value
    return vars(top)


def supplied(name: str, functions: Mapping[str, object]) -> object:
    """The caller's function of this name. Of a module, only elementwise ones can be had."""
    root, _, rest = name.partition(".")
    module = functions.get(root)
    if isinstance(module, ModuleType) and isinstance(getattr(module, rest, None), np.ufunc):
        return getattr(module, rest)
    if not callable(functions.get(name)):
        raise OptionError(
            f"The formula calls {name}, and a file holds no code. Pass it: "
            f"load(path, functions={{{name!r}: {name}}})."
        )
    return functions[name]


def require_safe(recipe: Recipe, allowed: Container[str]) -> None:
    """Refuse a variable that uses anything but the safe part and the ``allowed`` dotted names."""
    if (tree := recipe.expression.tree) is None:
        return
    label, nodes = recipe.expression.label, list(ast.walk(tree))
    for node in nodes:
        if not isinstance(node, _SYNTAX) or (isinstance(node, ast.keyword) and node.arg is None):
            raise _unsafe(label, type(node).__name__.lower())
        # These would be left to Python's own evaluation, which a saved formula never reaches.
        if isinstance(node, ast.Dict | ast.Set) and recipe.reads_column(node):
            raise _unsafe(label, "a column inside braces")
        if isinstance(node, ast.Dict) and not all(node.keys):
            raise _unsafe(label, "** inside braces")
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and not dotted(node)]
    members = [node.attr for node in attributes]
    for path, called in recipe.expression.references:
        if source := recipe.sources.get((path, called)):
            members += path[source[1] :]
        elif ".".join(path) not in (
            allowed if recipe.is_from_scope(path[0], called) else _BUILT_IN
        ):
            raise _unsafe(label, ".".join(path))
    if unknown := set(members).difference(_METHODS, _TAKE_FUNCTIONS):
        raise _unsafe(label, f".{min(unknown)}")
    safe_calls = [n.func for n in nodes if isinstance(n, ast.Call) and _names_function(n, recipe)]
    for node in nodes:
        if getattr(node, "attr", None) in _TAKE_FUNCTIONS and node not in safe_calls:
            raise _unsafe(label, f"{ast.unparse(node)} without the name of a function")


def _names_function(call: ast.Call, recipe: Recipe) -> bool:
    """Whether the only argument is a function, or the name of a safe method."""
    if len(call.args) != 1 or call.keywords:
        return False
    if isinstance(first := call.args[0], ast.Constant):
        return first.value in _METHODS
    path = dotted(first)
    if path is None or (path, False) in recipe.sources or path[0] in (*PASS_THROUGH, *LAGS):
        return False
    return callable(functools.reduce(getattr, path[1:], recipe.lookup(path[0], called=False)))


def _unsafe(label: str, what: str) -> FormulaError:
    return FormulaError(
        f"{label} uses {what}, which a saved formula may not, since loading runs no code from a "
        "file. Compute it as a column, or move it into a function that you pass to load()."
    )
