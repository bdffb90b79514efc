"""Refusing predictors that would show held-out rows their responses.

A predictor may read earlier responses, as a lag does. It is tried by changing the responses from
some row on: up to and including that row, it must keep its values.
"""

import ast

import numpy as np

from linreg.arrays import Array
from linreg.data.columns import take
from linreg.data.table import ColumnTable
from linreg.design.design import Design
from linreg.errors import LinregError, UnavailableError
from linreg.rows.sample import Sample
from linreg.variables.recipe import LEARNING
from linreg.variables.spot_check import extreme_rows, outcome, same
from linreg.variables.state import LearnedState
from linreg.variables.values import evaluate
from linreg.variables.variable import Variable

_CUTS = 32


def refuse_leaks(sample: Sample, times: Array | None = None, relearns: bool = True) -> None:
    """``times`` orders the rows used. Without ``relearns``, folds share what the fit learned."""
    design, order = sample.design, sample.positions
    if times is None and isinstance(sample.layout.time, str):
        times = sample.timeline.ranks
    if times is not None:
        order = order[np.argsort(times, kind="stable")]
    for name in _hidden_columns(design):
        for variable in design.variables[1:]:
            if name not in variable.recipe.columns:
                continue
            if not relearns and _has_aggregates(variable):
                raise UnavailableError(
                    f"{variable.label} summarizes the response {name!r} over all rows, held-out "
                    "ones too, so alpha cannot be chosen by cross-validation. Give alpha a "
                    "number, and compare such fits with cross_validate."
                )
            if _looks_ahead(variable, name, sample, order):
                raise UnavailableError(
                    f"{variable.label} gives rows their own or a later value of the response "
                    f"{name!r}, so cross-validation would score it too well. Read earlier rows "
                    "only, as y.shift(1) does on rows in time order. For a group's mean, "
                    "cross_validate learns g.map(y.groupby(g).mean()) from the training rows."
                )


def _hidden_columns(design: Design) -> list[str]:
    """The response's columns that a new row lacks. In ``I(after - before) ~ before``, one."""
    response = design.variables[0].recipe.columns
    if len(response) == 1:
        return list(response)
    known = {
        name
        for variable in design.variables[1:]
        if variable.spot_check is None
        or variable.spot_check.agrees(variable.recipe, variable.states)
        for name in variable.recipe.columns
    }
    return [name for name in response if name not in known] or list(response)


def _has_aggregates(variable: Variable) -> bool:
    """Whether it learned anything but the centers and knots of our own transforms."""
    tree = variable.recipe.expression.tree
    ours = {
        (node.col_offset, node.end_col_offset)
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in LEARNING
    }
    return any(key[:2] not in ours for key in variable.learned)


@np.errstate(all="ignore")
def _looks_ahead(variable: Variable, name: str, sample: Sample, order: Array) -> bool:
    table, recipe, memory = sample.table, variable.recipe, LearnedState("replay", variable.states)
    columns = {each: table.column(each) for each in recipe.reads}
    before = evaluate(recipe, table, memory, variable.wanted)
    # The first row, and others at random, so that no period in the rows can hide from the cuts.
    cuts = np.random.default_rng(0).choice(len(order), min(_CUTS, len(order)), replace=False)
    # The lowest and the highest response are in every function's domain, and one is a change.
    donors = order[extreme_rows(take(columns[name], order))]
    for cut in {0, *cuts}:
        earlier = order[: cut + 1]
        for donor in donors:
            rows = np.arange(len(table))
            rows[order[cut:]] = donor
            changed = ColumnTable(columns | {name: take(columns[name], rows)}, len(table))
            try:
                after = evaluate(recipe, changed, memory, variable.wanted)
            except LinregError:
                return True
            if not same(outcome(after, earlier), outcome(before, earlier)):
                return True
    return False
