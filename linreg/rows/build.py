"""Building the one estimation sample from a table, and new rows for prediction."""

import dataclasses
from collections.abc import Callable

import numpy as np

from linreg.arrays import Array
from linreg.choices import Unseen
from linreg.data.table import Table
from linreg.design.design import Design, lay_out
from linreg.design.plan import Plan
from linreg.errors import DataError
from linreg.rows.exclusions import Exclusions, drop_singletons, no_rows
from linreg.rows.sample import Sample
from linreg.threads import each
from linreg.variables.recipe import Recipe
from linreg.variables.spot_check import SpotCheck
from linreg.variables.state import LearnedState
from linreg.variables.values import Values, evaluate
from linreg.variables.variable import Variable, level_counts, settle_contrast, settle_levels


@np.errstate(all="ignore")
def build_sample(plan: Plan, table: Table, training: Array | None = None) -> Sample:
    """Evaluate every variable once and settle the design.

    As in R, a transform learns from every row that has its input, complete or not. Rows outside
    the subset, or outside the positions ``training``, teach it nothing.
    """
    exclusions = Exclusions.of(plan, table)
    if not len(table) or (exclusions.kept is not None and not exclusions.kept.any()):
        raise no_rows(exclusions.dropped)
    learned_from = exclusions.learning_rows if training is None else lambda: training
    pairs = list(zip(plan.recipes, plan.wanted()))

    def learn(pair: tuple[Recipe, str | None]) -> tuple[Values, Variable]:
        return _learn(pair[0], table, pair[1], learned_from)

    # Code may be the user's, or may warn, so only plain columns are read on other threads.
    plain = [
        at for at, (recipe, _) in enumerate(pairs) if table.is_long and recipe.expression.column
    ]
    early = dict(zip(plain, each(learn, [pairs[at] for at in plain])))
    learned = [early.get(at) or learn(pair) for at, pair in enumerate(pairs)]
    evaluated = [values for values, _ in learned]
    exclusions.drop_incomplete(plan, evaluated)
    complete = exclusions.kept
    if plan.formula.absorbed:
        drop_singletons(exclusions, plan, evaluated)
    rows = exclusions.rows
    if rows is not None and not len(rows):
        raise no_rows(exclusions.dropped)
    variables, data = [], []
    for (values, variable), wanted in zip(learned, plan.wanted()):
        if values.labels is None:
            data.append(values.data)
        else:
            counts = level_counts(values, rows)
            variable, order = with_levels(variable, values, counts, wanted == "labels")
            if exclusions.kept is not complete:
                earlier = level_counts(values, complete)
                lost = (
                    values.labels[code]
                    for code in np.flatnonzero((earlier > 0) & (counts == 0)).tolist()
                )
                variable = dataclasses.replace(variable, singleton_levels=frozenset(lost))
            recoded = np.full(len(values.labels) + 1, -1)
            recoded[order] = np.arange(len(order))
            data.append(recoded.take(values.data))
        variables.append(variable)
    return exclusions.sample(lay_out(plan.formula, variables), data)


def _learn(
    recipe: Recipe, table: Table, wanted: str | None, learned_from: Callable[[], Array | None]
) -> tuple[Values, Variable]:
    state = LearnedState("learn")
    values = evaluate(recipe, table, state, wanted)
    # A lag reads rows that are not used, so what is made from one learns from them too.
    if state.states and not recipe.layout and (rows := learned_from()) is not None:
        state = LearnedState("learn")
        evaluate(recipe, table.part(recipe.columns, rows), state, wanted)
        values = evaluate(recipe, table, LearnedState("replay", state.states), wanted)
    spot_check = SpotCheck.of(recipe, table, values) if values.opaque else None
    if spot_check and values.doubtful is not None and spot_check.agrees(recipe, state.states):
        values.mark_invalid(values.doubtful)
    return values, describe(recipe, values, state, wanted, spot_check)


def describe(
    recipe: Recipe,
    values: Values,
    state: LearnedState,
    wanted: str | None,
    spot_check: SpotCheck | None,
) -> Variable:
    """A variable, still without its levels."""
    if values.suffixes is not None and wanted is not None:
        raise DataError(f"{recipe.expression.label} has several columns, but here it must be one.")
    is_coarse = values.data.dtype.kind == "f" and values.data.itemsize < 8
    precision = float(np.finfo(values.data.dtype).eps) / 2 if is_coarse else 0.0
    contrast = values.factor.contrast if values.factor else None
    return Variable(
        recipe, state.states, values.suffixes, None, contrast, spot_check, precision, values.narrow
    )


def with_levels(
    variable: Variable, values: Values, counts: Array, absorbed: bool
) -> tuple[Variable, list[int]]:
    """A factor with its levels, and their positions among the labels of ``values``."""
    order = settle_levels(variable.label, values, counts, absorbed)
    labels = values.labels or ()
    levels, contrast = [labels[code] for code in order], settle_contrast(variable, values, order)
    return dataclasses.replace(variable, levels=levels, contrast=contrast), order


@np.errstate(all="ignore")
def new_sample(
    design: Design, table: Table, with_response: bool = False, unseen: Unseen = "raise"
) -> Sample:
    """The complete rows of new data, evaluated as at the fit."""
    exclusions = Exclusions(table)
    wanted = set(design.predictors).union(
        *design.absorbed, *design.slopes, [0] if with_response else []
    )
    data: list[Array | None] = [None] * len(design.variables)
    for at in sorted(wanted):
        variable = design.variables[at]
        data[at], missing = variable.replay(table, "serve" if unseen == "nan" else "predict")
        if missing is not None:
            exclusions.drop(missing, f"missing {variable.label}")
    return Sample(design, table, data, exclusions.rows, None, exclusions.dropped)
