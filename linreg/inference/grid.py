"""The reference grid: each factor at each of its levels, and each covariate at its mean."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.columns import floats, kind_of, take
from linreg.data.table import ColumnTable
from linreg.design.design import Design
from linreg.errors import (
    FormulaError,
    LimitError,
    OptionError,
    UnavailableError,
    did_you_mean,
    listing,
)
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.rows.sample import Sample
from linreg.variables.variable import Variable

_MOST_POINTS = 2_000_000

Setting = dict[str, Any]  # values of some of the data's columns


class Axis(NamedTuple):
    """A factor, with the values of the data that give each level."""

    label: str
    columns: tuple[str, ...]
    settings: dict[Any, Setting]


class Grid(NamedTuple):
    """The axes, and the mean of each column that is not on one."""

    axes: list[Axis]
    means: Setting
    held: dict[int, Array]  # the mean of each lagged variable

    def axis(self, name: str) -> Axis:
        """The axis with this label, or of this column."""
        if not isinstance(name, str):
            raise OptionError(f"Name one factor, not {name!r}. For combinations use predict().")
        for axis in self.axes:
            if name == axis.label or (name,) == axis.columns:
                return axis
        if name in self.means:
            raise FormulaError(f"{name!r} is numeric here. Use slopes({name!r}), or fit C({name}).")
        names = [axis.columns[0] if len(axis.columns) == 1 else axis.label for axis in self.axes]
        known = f"Its factors are {listing(names)}." if names else "It has none."
        raise FormulaError(f"The model has no factor {name!r}.{did_you_mean(name, names)} {known}")


def predictors(design: Design) -> Sequence[Variable]:
    """The variables of the terms and offsets that can be worked out for a made-up row."""
    return [v for at in design.predictors if (v := design.variables[at]).recipe.layout is None]


def lagged(design: Design) -> list[int]:
    """The others, which read a row's history."""
    return [at for at in design.predictors if design.variables[at].recipe.layout is not None]


def absorbed_columns(design: Design) -> tuple[str, ...]:
    """The columns of the data that the absorbed factors read."""
    return _columns(design, itertools.chain(*design.absorbed, *design.slopes))


def require_level(fit: Estimate) -> None:
    """Refuse a fit whose means are known only up to the absorbed effects."""
    if fit.design.absorbed:
        raise UnavailableError(
            "Means need the level of the absorbed effects, whose variance is not estimated. "
            "Write the factor with C() before '|'; differences are in pairwise and slopes."
        )


def input_columns(design: Design) -> list[str]:
    """The columns of the data that the predictors read."""
    return list(
        dict.fromkeys(c for variable in predictors(design) for c in variable.recipe.columns)
    )


def reference_grid(observed: Observations) -> Grid:
    """Find the levels and the means among the rows used."""
    design = observed.estimate.design
    if timed := [design.variables[at].label for at in lagged(design) if at in design.factors]:
        raise UnavailableError(f"Means cannot vary {timed[0]}, which is a lag. Make it a column.")
    groups = _axis_factors(design)
    settings, means, _ = observed.rows.reduce(functools.partial(_scan, groups), _merge_scans)
    axes = []
    for group in groups:
        variables, found = [design.variables[at] for at in group], settings.pop(group)
        levels: dict[Any, Setting] = {}
        for codes in sorted(found):
            key = tuple((variable.levels or ())[code] for variable, code in zip(variables, codes))
            levels[key if key[1:] else key[0]] = found[codes]
        axes.append(Axis(", ".join(v.label for v in variables), _columns(design, group), levels))
    for name, found in settings.items():
        axes.append(Axis(name, (name,), {value: found[value] for value in sorted(found, key=str)}))
    held = {at: means.pop(at) for at in lagged(design)}
    return Grid(axes, means, held)


def _columns(design: Design, group: Iterable[int]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(c for at in group for c in design.variables[at].recipe.columns))


def _axis_factors(design: Design) -> list[tuple[int, ...]]:
    """The factors of each axis. Those made from the same columns can only vary together.

    ``I(x > 4)`` is on no axis if x is also a covariate, or a factor in its own right.
    """
    inputs = input_columns(design)
    absorbed = [
        at for at in itertools.chain(*design.absorbed) if _columns(design, [at])[0] in inputs
    ]
    plain = {
        design.variables[at].recipe.columns: at
        for at in [*absorbed, *design.factors[::-1]]
        if _is_plain(design.variables[at])
    }
    settled = {c for v in predictors(design) if v.levels is None for c in v.recipe.columns}
    settled.update(*plain)
    groups: list[tuple[int, ...]] = []
    for at in design.factors:
        columns = set(design.variables[at].recipe.columns)
        linked = [group for group in groups if columns.intersection(_columns(design, group))]
        if not _is_plain(design.variables[at]):
            groups = [*(g for g in groups if g not in linked), (*itertools.chain(*linked), at)]
    free = [group for group in groups if settled.isdisjoint(_columns(design, group))]
    return [(at,) for at in sorted(plain.values())] + free


def _is_plain(variable: Variable) -> bool:
    """Whether the levels are the values of one column."""
    return variable.recipe.expression.plain_column in variable.recipe.columns


def _scan(
    groups: list[tuple[int, ...]], sample: Sample
) -> tuple[dict[Any, Any], dict[Any, Any], float]:
    design, table, rows = sample.design, sample.table, sample.positions
    settings: dict[Any, Any] = {}
    for group in groups:
        codes, columns = [sample.variable(at) for at in group], _columns(design, group)
        joint = np.ravel_multi_index(codes, [design.size(at) for at in group])
        firsts = pd.Series(joint).drop_duplicates().index.to_numpy()
        values = zip(*(take(table.column(name), rows[firsts]).tolist() for name in columns))
        keys = zip(*(each[firsts].tolist() for each in codes))
        settings[group] = {key: dict(zip(columns, row)) for key, row in zip(keys, values)}
    claimed = _columns(design, itertools.chain(*groups))
    means: dict[Any, Any] = {}
    shares = np.ones(len(rows)) if sample.shares is None else sample.shares
    for at in lagged(design):
        means[at] = np.average(sample.variable(at), axis=0, weights=shares)
    for name in input_columns(design):
        if name not in claimed and len(rows):
            column = sample.column(name)
            if kind_of(column) == "number":
                means[name] = _mean(floats(column), shares)
            elif column.dtype.kind in "Mm":
                offsets = (column - column.min()).dt.total_seconds().to_numpy()
                means[name] = column.min() + pd.Timedelta(seconds=_mean(offsets, shares))
            else:
                settings[name] = {
                    value: {name: value} for value in pd.Series(column).dropna().unique()
                }
    return settings, means, float(shares.sum())


def _mean(values: Array, shares: Array) -> float:
    present = ~np.isnan(values)
    return float(np.average(values[present], weights=shares[present])) if present.any() else np.nan


def _merge_scans(first: Any, second: Any) -> tuple[dict[Any, Any], dict[Any, Any], float]:
    if not first[2] or not second[2]:
        return first if first[2] else second
    total = first[2] + second[2]
    means = {c: mean + (second[1][c] - mean) * (second[2] / total) for c, mean in first[1].items()}
    return {key: found | second[0][key] for key, found in first[0].items()}, means, total


def averaged_rows(design: Design, grid: Grid, fixed: Sequence[Setting]) -> tuple[Array, Array]:
    """For each setting, the design's row and the offset, averaged over the axes that it omits.

    Each term is averaged over its own axes alone, since the whole grid can be astronomical.
    """
    free = [axis for axis in grid.axes if axis.columns[0] not in fixed[0]]
    rows, offset = np.ones((len(fixed), len(design.names))), np.zeros(len(fixed))
    averages = functools.cache(functools.partial(_average, design, grid, free, fixed))

    def own_axes(variables: Iterable[int]) -> tuple[int, ...]:
        columns = {c for at in variables for c in design.variables[at].recipe.columns}
        return tuple(at for at, axis in enumerate(free) if columns & set(axis.columns))

    for term in design.terms:
        rows[:, term.columns] = averages(own_axes(term.variables))[0][:, term.columns]
    if design.offsets:
        offset = averages(own_axes(design.offsets))[1]
    return rows, offset


def _average(
    design: Design, grid: Grid, free: list[Axis], fixed: Sequence[Setting], varied: tuple[int, ...]
) -> tuple[Array, Array]:
    choices = [
        list(axis.settings.values())[: None if at in varied else 1] for at, axis in enumerate(free)
    ]
    each = math.prod(map(len, choices))
    if each * len(fixed) > _MOST_POINTS:
        raise LimitError(f"The grid would have more than {_MOST_POINTS:,} points. Merge levels.")
    points = [
        functools.reduce(dict.__or__, combination, grid.means) | setting
        for setting in fixed
        for combination in itertools.product(*choices)
    ]
    columns = {name: [point[name] for point in points] for name in input_columns(design)}
    known = {at: np.repeat([mean], len(points), axis=0) for at, mean in grid.held.items()}
    table = ColumnTable({name: pd.Series(values) for name, values in columns.items()}, len(points))
    sample = evaluate_at(design, table, known)
    rows = np.zeros((len(fixed), len(design.names)))
    for span, block in sample.blocks():
        np.add.at(rows, np.arange(span.start, span.stop) // each, block[:, design.columns] / each)
    return rows, (sample.offset() * np.ones(len(points))).reshape(-1, each).mean(axis=1)


@np.errstate(all="ignore")
def evaluate_at(
    design: Design, table: ColumnTable, known: Mapping[int, Array] | None = None
) -> Sample:
    """A sample for made-up rows. Variables that are ``known`` are not evaluated."""
    values: list[Array | None] = [None] * len(design.variables)
    for at in design.predictors:
        variable = design.variables[at]
        if known is not None and at in known:
            values[at] = known[at]
            continue
        values[at], missing = variable.replay(table, "replay")
        if missing is not None:
            raise UnavailableError(f"{variable.label} has no value at the settings asked for.")
    return Sample(design, table, values)
