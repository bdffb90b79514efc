"""What all models share: a plan, its data, and the rows drawn from it."""

import copy
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.caller import user_scope
from linreg.data.sources import Source, as_source
from linreg.data.table import Table, as_table
from linreg.design.design import Design
from linreg.design.plan import Plan, make_plan
from linreg.errors import FormulaError, OptionError, UnavailableError
from linreg.fit.least_squares import least_squares
from linreg.fit.record import Fit
from linreg.formula.parser import parse, updated
from linreg.render.text import printable
from linreg.rows.build import build_sample
from linreg.rows.sample import RowSource
from linreg.rows.stream import build_stream


def specify(
    formula: str, data: Any, weights: Any, subset: Any, missing: str
) -> tuple[Plan, Table | Source]:
    """Take a private hold of the user's arguments."""
    if not isinstance(formula, str):
        parse(formula)
    held = as_source(data) or as_table(data)
    header = held.header if isinstance(held, Source) else held
    return make_plan(
        formula, header, user_scope(), private(weights), private(subset), missing
    ), held


def private(given: Any) -> Any:
    """A copy of a column that the user passed beside the data."""
    return given if given is None or isinstance(given, str) else copy.deepcopy(given)


class Model:
    """A formula bound to its data, ready to be fitted.

    Examples
    --------
    >>> model = ols("mpg ~ weight + C(origin)", auto)
    >>> model.exog_names, model.exog.shape
    (['Intercept', 'weight', 'C(origin)[T.2]', 'C(origin)[T.3]'], (392, 4))
    """

    gives_arrays = False  # whether the data came as bare arrays
    labels: pd.Index | None = None  # the user's own labels of the columns, which may not be text
    is_resample = False  # whether a changed formula has to keep these very rows
    _takes_bar = _takes_several = False
    design: Design
    _rows: RowSource

    def __init__(self, plan: Plan, data: Table | Source) -> None:
        self.data = data
        self._draw(plan)

    def _draw(self, plan: Plan) -> None:
        formula = plan.formula
        if len(formula.responses) > 1 and not self._takes_several:
            raise FormulaError(
                f"There are several responses. For their sum write I({formula.left}) ~ ...; to fit "
                "each of them use multivariate_ols."
            )
        if formula.absorbed and not self._takes_bar:
            raise FormulaError(
                "Only ols and wls absorb effects after '|'. Write the factor with C()."
            )
        self.plan = plan
        if isinstance(self.data, Source):
            self.design, self._rows = build_stream(plan, self.data)
        else:
            self.data = self.data.using(plan.columns)
            self._rows = sample = build_sample(plan, self.data)
            self.design = sample.design

    @property
    def rows(self) -> RowSource:
        """The rows of the model, which have to be as they were when it was made."""
        if isinstance(self.data, Table):
            self.data.check_unchanged()
        return self._rows

    @property
    def formula(self) -> str:
        """The formula's text."""
        return self.plan.formula.text

    @property
    def description(self) -> str:
        """How a title names the model."""
        return self.formula

    @property
    def exog_names(self) -> list[str]:
        """The names of the design's columns."""
        return list(self.design.names if self.labels is None else self.labels)

    @property
    def endog_names(self) -> Any:
        """The name of the response; a list if there are several."""
        names = [response.label for response in self.plan.formula.responses]
        return names if self._takes_several else names[0]

    @property
    def exog(self) -> Array:
        """The design matrix of the rows used, which is built when asked for."""
        return self.rows.in_memory("The design matrix").matrix()[:, self.design.columns]

    @property
    def endog(self) -> Array:
        """The response on the rows used."""
        sample = self.rows.in_memory("The response")
        if not self._takes_several:
            return sample.response()
        return np.array([sample.variable(at) for at in range(len(self.endog_names))], float).T

    @property
    def weights(self) -> Array | None:
        """The weights of the rows used, if there are any."""
        return copy.copy(self.rows.in_memory("The weights").weights)

    def solved(self) -> Fit:
        """The least-squares fit, from which every estimator starts."""
        return least_squares(self.design, self.rows)

    def new_table(self, new: Any) -> Table:
        """New rows for a prediction."""
        if nw.dependencies.is_polars_lazyframe(new):
            new = new.collect()  # a prediction for each row has to fit in memory anyway
        if isinstance(new, pd.Series) and self._is_one_column(new):
            new = new.to_frame()
        if as_source(new) is None:
            return as_table(new, lasting=False)
        raise UnavailableError(
            "New rows must be in memory, or in Dask for predict. Pass one chunk at a time."
        )

    def _is_one_column(self, series: pd.Series) -> bool:
        """A Series is one row, unless it is named as a column and its index is not."""
        columns = self.plan.columns
        return str(series.name) in columns and not series.index.isin(columns).any()

    def takes_as_array(self, new: Any) -> bool:
        """Whether new rows come without labels, so that their predictions get none."""
        return False

    def updated(self, text: str, data: Any = None, options: Mapping[str, Any] = {}) -> Self:
        """The model of a changed formula, on this or other data. ``options`` are those of a fit."""
        old, model = self.plan, copy.copy(self)
        if data is not None:
            model.data, model.is_resample = as_source(data) or as_table(data), False
            self._check_same_rows(model.data, options)
        elif isinstance(self.data, Table):
            self.data.check_unchanged()
        header = model.data.header if isinstance(model.data, Source) else model.data
        scope = ChainMap(old.scope, user_scope())  # type: ignore[arg-type]
        plan = make_plan(
            updated(old.formula, text), header, scope, old.weights, old.subset, old.missing
        )
        model._draw(plan.under(plan.formula.reduced(plan.formula.terms)))
        if model.is_resample:
            model._rows = model._rows.in_memory("This").on_rows_of(self._rows.in_memory("This"))
        return model

    def _by_row_arguments(self) -> dict[str, Any]:
        return {"weights": self.plan.weights, "subset": self.plan.subset}

    def _check_same_rows(self, data: Table | Source, options: Mapping[str, Any]) -> None:
        """Values that were given beside the data belong to its rows, and to no others."""
        old = self.data
        if isinstance(old, Table) and isinstance(data, Table) and old.index.equals(data.index):
            return
        given = {**self._by_row_arguments(), **options, **(options.get("cov_kwds") or {})}
        for role in ("weights", "subset", "sigma", "groups", "folds"):
            parts = value if isinstance(value := given.get(role), list | tuple) else [value]
            if len(parts) > 4 or any(pd.api.types.is_list_like(part) for part in parts):
                raise OptionError(
                    f"{role} was given as values for the rows of the first table, so it does not "
                    "suit another. Give it as a column's name, or make a new model."
                )

    def of(self, fit: Fit, kind: type | None = None, is_resample: bool = False) -> Any:
        """The model of a fit that was derived from this one's, by fewer terms or other rows."""
        model: Any = object.__new__(kind or type(self))
        vars(model).update(vars(self), design=fit.design, _rows=fit.rows, is_resample=is_resample)
        model.plan = self.plan.under(fit.design.formula)
        return model

    def __repr__(self) -> str:
        return printable(f"<{type(self).__name__} {self.description}; call .fit()>")
