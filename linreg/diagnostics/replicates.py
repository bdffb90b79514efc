"""Tests that need several rows at the same settings."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from linreg.arrays import Array, ratio, sum_by_group
from linreg.data.columns import factorize
from linreg.diagnostics.influence import require_noise
from linreg.diagnostics.residuals import Test
from linreg.distributions import f_pvalue
from linreg.errors import UnavailableError
from linreg.fit.observations import Observations
from linreg.rows.sample import Sample


def _combinations(rows: int, columns: Iterable[Array], most: float) -> Array | None:
    codes = np.zeros(rows, np.intp)
    for column in columns:
        own = factorize(column)[0].astype(np.intp) + 1
        codes, distinct = pd.factorize(codes * (own.max() + 1) + own)
        if len(distinct) > most:
            return None
    return codes


def settings(sample: Sample, most: float = np.inf) -> Array | None:
    """A code for each combination of the predictors' values; None if there are over ``most``."""
    design = sample.design
    used = {at for term in design.terms for at in term.variables}.union(
        *design.absorbed, *design.slopes
    )
    columns = (c for at in sorted(used) for c in np.atleast_2d(sample.variable(at).T))
    return _combinations(len(sample), columns, most)


def cells(sample: Sample, most: float = np.inf) -> Array | None:
    """The same for the factors before the bar, or if there are none for all predictors."""
    if not sample.design.factors:
        return settings(sample, most)
    return _combinations(len(sample), map(sample.variable, sample.design.factors), most)


def between(codes: Array, values: Array, roots: Array | float = 1.0) -> Array:
    """The sum of squares of the groups' weighted means, for each column."""
    loadings = np.ones(len(codes)) * roots
    return (1 / np.bincount(codes, loadings**2)) @ sum_by_group(codes, values, loadings) ** 2


def misfit(observed: Observations, codes: Array, residuals: Array) -> tuple[Array, tuple[int, int]]:
    """For each column, F of a mean at each setting against the model; and both df."""
    fit, count = observed.estimate, int(codes.max()) + 1
    df = count - fit.parameters, fit.nobs - count
    explained = between(codes, residuals, observed.sample.roots())
    pure = np.maximum((residuals**2).sum(axis=0) - explained, 0)
    return ratio(explained * df[1], pure * df[0]), df


def lack_of_fit(observed: Observations) -> Test:
    """The model's misfit against the pure error among rows with the same predictors."""
    require_noise(observed, "The test for lack of fit")
    if observed.estimate.transform.mixes_rows:
        raise UnavailableError(
            "With correlated errors, replicates give no pure error. Use reset()."
        )
    f, df = misfit(
        observed, np.asarray(settings(observed.sample)), observed.weighted_resid[:, None]
    )
    if df[1] < 1:
        raise UnavailableError(
            "No two rows have the same predictors, so there is no pure error. Use reset()."
        )
    if df[0] < 1:
        raise UnavailableError(
            "The model has a mean for every setting of its predictors, so it cannot lack fit."
        )
    null = "the mean has the form of the model"
    return Test("Lack-of-fit", null, float(f[0]), float(f_pvalue(f[0], *df)), df)


def levene(observed: Observations) -> Test:
    """Brown and Forsythe's: F across cells of the residuals' distances from their cell's median."""
    require_noise(observed, "Levene's test")
    codes, resid = np.asarray(cells(observed.sample)), pd.Series(observed.weighted_resid)
    sizes = np.bincount(codes)
    if len(sizes) < 2 or sizes.max() < 3:
        raise UnavailableError(
            "Levene's test needs two cells or more, and three rows in one. Use breusch_pagan()."
        )
    distances = (resid - resid.groupby(codes).transform("median")).abs().to_numpy()
    distances = distances - distances.mean()
    explained, df = float(between(codes, distances)), (len(sizes) - 1, len(codes) - len(sizes))
    f = ratio(explained / df[0], (distances.dot(distances) - explained) / df[1])
    return Test(
        "Levene", "the errors have the same variance in every cell", f, float(f_pvalue(f, *df)), df
    )
