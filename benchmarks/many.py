"""Fits by group and by rolling window. Run on its own, it shows how the time grows."""

import tracemalloc
import warnings

import numpy as np
import polars as pl
import polars_ols  # noqa: F401  (registers least_squares)
from harness import Case, best_time, case, numeric
from statsmodels.regression.rolling import RollingOLS

import linreg

NAMES = ["x1", "x2", "x3"]
FORMULA = "y ~ x1 + x2 + x3"


@case
def by_group():
    """fit_by with standard errors, 10,000 groups of about 100 rows"""
    data = numeric(1_000_000, 3).assign(g=np.random.default_rng(0).integers(10_000, size=10**6))
    frame = pl.from_pandas(data)
    fit = pl.col("y").least_squares.ols(*NAMES, add_intercept=True, mode="statistics")

    def theirs():
        table = frame.group_by("g").agg(fit.alias("fit")).unnest("fit")
        return table["standard_errors"].explode().to_numpy()

    return Case(lambda: linreg.ols(FORMULA, data).fit_by("g").bse, {"polars-ols": theirs})


@case
def rolling():
    """fit_rolling with standard errors, 300,000 windows of 250 rows"""
    data = numeric(300_000, 3)
    frame, x = pl.from_pandas(data), linreg.add_constant(data[NAMES])
    fit = pl.col("y").least_squares.rolling_ols(
        *NAMES, window_size=250, add_intercept=True, mode="coefficients"
    )

    def coefficients():
        frame.select(fit)

    peers = {
        "polars-ols, without them": coefficients,
        "statsmodels": lambda: RollingOLS(data.y, x, 250).fit().bse[249:],
    }
    return Case(lambda: linreg.ols(FORMULA, data).fit_rolling(250).bse[249:], peers)


def growth(name, rows, fit):
    model = linreg.ols(FORMULA, numeric(rows, 3))
    seconds = best_time(lambda: fit(model), 0.2)[0]
    tracemalloc.start()
    fit(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"| {name} | {rows:,} | {seconds * 1000:,.0f} | {peak / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| fits | rows | ms | MB |\n|---|--:|--:|--:|")
    for size in (300_000, 3_000_000):
        at = np.arange(size)
        growth("groups of 100", size, lambda model, at=at: model.fit_by(at % (len(at) // 100)))
        growth(
            "half in one group, the rest in pairs",
            size,
            lambda model, at=at: model.fit_by(at // 4 * (at % 2)),
        )
        growth("windows of 250", size, lambda model: model.fit_rolling(250))
    growth("a million groups", 5_000_000, lambda model: model.fit_by(np.arange(5_000_000) // 5))
    growth("windows of 2,500", 300_000, lambda model: model.fit_rolling(2500))
    growth("expanding windows", 300_000, lambda model: model.fit_rolling())
