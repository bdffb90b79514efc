"""Undoing a transform of the response."""

import ast
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linreg.arrays import Array
from linreg.choices import Scale
from linreg.covariance.covariance import Quantities
from linreg.data.table import ColumnTable
from linreg.design.design import Design
from linreg.errors import UnavailableError
from linreg.options import choice
from linreg.rows.sample import Sample
from linreg.variables.interpreter import Interpreter
from linreg.variables.state import LearnedState

Operation = tuple[str, float]
_UNDO: dict[str, list[Operation]] = {
    "log": [("exp", 1)],
    "log2": [("exp", math.log(2))],
    "log10": [("exp", math.log(10))],
    "log1p": [("exp", 1), ("add", -1)],
    "sqrt": [("power", 2)],
    "cbrt": [("power", 3)],
    "I": [],
}


class Inverse(NamedTuple):
    """From the formula's left side to the response, which is called ``name``."""

    name: str
    steps: tuple[Operation, ...] = ()
    bases: tuple[ast.expr, ...] = ()  # of whole powers, which are undone as if they were positive

    def __call__(self, values: Array, is_mean: bool = False) -> Array:
        """What is below 0 under a root stands for 0, unless it is a part of a mean."""
        with np.errstate(all="ignore"):
            for kind, amount in self.steps:
                if kind == "power":
                    is_whole = amount > 0 and amount % 1 == 0 and (is_mean or amount % 2)
                    values = (values if is_whole else np.maximum(values, 0)) ** amount
                elif kind == "exp":
                    values = np.exp(amount * values)
                else:
                    values = values + amount if kind == "add" else values * amount
        return values

    def slope(self, values: Array) -> Array:
        """Its derivative."""
        total = np.ones_like(values)
        for at, (kind, amount) in enumerate(self.steps):
            before = Inverse("", self.steps[:at])(values)
            if kind == "power":
                total = total * amount * Inverse("", (("power", amount - 1),))(before)
            elif kind != "add":
                total = total * amount * (np.exp(amount * before) if kind == "exp" else 1)
        return total

    @property
    def is_log(self) -> bool:
        """Whether it turns differences into ratios."""
        kinds = [kind for kind, _ in self.steps if kind != "times"]
        return kinds[-1:] == ["exp"] and set(kinds[:-1]) <= {"add"}

    def limits(self, estimates: Quantities, alpha: float) -> Array:
        """The lower and upper confidence limits, transformed back."""
        return np.sort(self(np.array(estimates.interval(alpha))), axis=0)


def inverse(design: Design, scale: Scale = "response") -> Inverse:
    """Peel logs, powers and arithmetic with constants off the left side."""
    variable = design.variables[0]
    recipe, node = variable.recipe, variable.recipe.expression.tree
    if choice("scale", scale, Scale) == "model" or node is None:
        return Inverse(variable.label)

    def constant(part: ast.expr) -> float | None:
        if recipe.reads_column(part):
            return None
        return float(Interpreter(recipe, ColumnTable({}, 0), LearnedState("replay")).value(part))

    steps: list[Operation] = []
    bases = []
    while (peeled := _peel(node, constant)) is not None:
        node, more = peeled
        steps += more
        if any(kind == "power" and amount != 1 and 1 / amount % 1 == 0 for kind, amount in more):
            bases.append(node)
    if not steps and any(isinstance(part, ast.Call) for part in ast.walk(node)):
        raise UnavailableError(
            f"{variable.label} cannot be undone: scale='response' knows logs, roots, powers and "
            "arithmetic with constants. Transform the predictions yourself."
        )
    return Inverse(ast.unparse(node).replace("`", ""), tuple(steps), tuple(bases))


def require_positive_bases(sample: Sample) -> None:
    """Refuse a response whose sign a power has lost, or turned into a pole."""
    variable = sample.design.variables[0]
    for base in inverse(sample.design).bases:
        rows = Interpreter(variable.recipe, sample.table, LearnedState("replay")).value(base)
        if (np.asarray(rows.data, float)[sample.positions] < 0).any():
            raise UnavailableError(
                f"{variable.label} cannot be undone, since {ast.unparse(base)} has negative "
                "values. Model a response that is positive, or use scale='model'."
            )


def _peel(
    node: ast.expr, constant: Callable[[ast.expr], float | None]
) -> tuple[ast.expr, list[Operation]] | None:
    """What the outermost operation is applied to, and the steps that undo it."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return node.operand, [("times", -1)]
    if isinstance(node, ast.Call) and node.args:
        name = ast.unparse(node.func).removeprefix("np.").removeprefix("numpy.")
        rest = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
        if not rest:
            return (node.args[0], _UNDO[name]) if name in _UNDO else None
        if name in ("log", "power") and (value := constant(rest[0])):
            return node.args[0], [
                ("exp", math.log(value)) if name == "log" else ("power", 1 / value)
            ]
    if not isinstance(node, ast.BinOp):
        return None
    steps: dict[type, list[Operation]] = {}
    if right := constant(node.right):
        inner = node.left
        steps = {
            ast.Add: [("add", -right)],
            ast.Sub: [("add", right)],
            ast.Mult: [("times", 1 / right)],
            ast.Div: [("times", right)],
            ast.Pow: [("power", 1 / right)],
        }
    elif left := constant(node.left):
        inner = node.right
        steps = {
            ast.Add: [("add", -left)],
            ast.Sub: [("times", -1), ("add", left)],
            ast.Mult: [("times", 1 / left)],
            ast.Div: [("times", 1 / left), ("power", -1)],
        }
    return (inner, steps[type(node.op)]) if type(node.op) in steps else None
