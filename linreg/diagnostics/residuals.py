"""Tests on the residuals. Weighted and whitened fits are tested on their weighted residuals."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from linreg.arrays import Array, column_norms, ratio
from linreg.data.align import per_row
from linreg.diagnostics.influence import require_noise
from linreg.distributions import chi2_pvalue, f_pvalue
from linreg.errors import LimitError, UnavailableError
from linreg.fit.passes import weighted_blocks
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened
from linreg.options import choice, whole
from linreg.solvers.rank import find_basis
from linreg.solvers.triangle import merge, reduce_blocks, triangulate

_MOST_WHITE_COLUMNS = 2000
MOST_SHAPIRO_ROWS = 5000
_EQUAL_VARIANCE = "the errors have the same variance in every row"
_NORMAL = "the errors are normal"


class Test(NamedTuple):
    """The outcome of a test."""

    name: str
    null: str
    statistic: float
    pvalue: float
    df: Any = None


def breusch_pagan(fit: Fit) -> Test:
    """Koenker's studentized form: n R² of the squared residuals on the columns."""
    return _variance_test("Breusch-Pagan", fit, products=False)


def white(fit: Fit) -> Test:
    """The same on the columns, their squares and their products."""
    return _variance_test("White", fit, products=True)


def _variance_test(name: str, fit: Fit, products: bool) -> Test:
    require_noise(fit, f"The {name} test")
    sample, squares = fit.rows.in_memory(name), fit.weighted_resid**2
    columns = [at for at in fit.basis.kept + fit.design.columns.start if at]
    pairs = (
        list(itertools.combinations_with_replacement(range(len(columns)), 2)) if products else []
    )
    if len(pairs) > _MOST_WHITE_COLUMNS:
        raise LimitError(f"White's test would have {len(pairs):,} columns. Use breusch_pagan().")
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    width = len(columns) + len(pairs) + 2
    means = next(sample.blocks())[1][:, columns].mean(axis=0)[:, None]

    def blocks() -> Iterator[Array]:
        for span, block in sample.blocks():
            x = block.T[columns]
            centred = x - means if products else x
            yield np.vstack([block[:, 0], x, centred[first] * centred[second], squares[span]]).T

    triangle = reduce_blocks(blocks(), width)
    # A centred square carries the rounding of the column that it was made from.
    norms = column_norms(triangle)[:-1]
    basis, target = find_basis(triangle, width - 1, 1e-12 * norms)
    if basis.rank < 2 or basis.rank >= fit.nobs:
        raise UnavailableError(f"The {name} test needs a predictor, and more rows than columns.")
    explained, total = (target[1 : basis.rank] ** 2).sum(), (target[1:] ** 2).sum()
    statistic, df = float(fit.nobs * ratio(explained, total)), basis.rank - 1
    return Test(name, _EQUAL_VARIANCE, statistic, float(chi2_pvalue(statistic, df)), df)


def goldfeld_quandt(fit: Fit, order_by: Any, drop: float, alternative: str) -> Test:
    """The ratio of the error variances of the last and the first part of the rows."""
    choice("alternative", alternative, ("increasing", "decreasing", "two-sided"))
    _require_plain_columns(fit, "The Goldfeld-Quandt test")
    sample, n = fit.sample, fit.nobs
    place = np.arange(n)
    if order_by is not None:
        by_fit = (
            isinstance(order_by, str)
            and order_by == "fitted"
            and "fitted" not in sample.table.names
        )
        keys = fit.fitted if by_fit else per_row(order_by, sample.table, "order_by", sample.rows)
        place[np.argsort(np.asarray(keys), kind="stable")] = np.arange(n)
    omitted = drop * n if 0 <= drop < 1 else whole("drop", drop, 0, n)
    parts = place < math.floor((n - omitted) / 2), place >= math.ceil((n + omitted) / 2 + 0.01) - 1
    variances, dfs = [], []
    for inside in parts:
        blocks = (
            b[inside[span], fit.design.columns.start :]
            for span, b in weighted_blocks(sample, fit.transform)
        )
        basis, rest = find_basis(_triangle(blocks), len(fit.design.names))
        dfs.append(int(inside.sum()) - basis.rank)
        variances.append(ratio(float((rest[basis.rank :] ** 2).sum()), dfs[-1]))
    if min(dfs) < 1:
        raise UnavailableError("Each part needs more rows than coefficients. Use breusch_pagan().")
    f = ratio(variances[1], variances[0])
    upper, lower = f_pvalue(f, dfs[1], dfs[0]), scipy.special.fdtr(dfs[1], dfs[0], f)
    pvalue = {"increasing": upper, "decreasing": lower}.get(alternative, 2 * min(upper, lower))
    return Test("Goldfeld-Quandt", _EQUAL_VARIANCE, f, float(pvalue), (dfs[1], dfs[0]))


def breusch_godfrey(fit: Fit, order: int) -> Test:
    """n R² of the residuals on the columns and their own lags, which start as zeros."""
    _require_plain_columns(fit, "The Breusch-Godfrey test")
    order, resid = whole("order", order, 1, max(1, min(fit.df_resid - 1, 1000))), fit.weighted_resid
    padded = np.append(np.zeros(order), resid[:-1])
    explained, _, df = _gain(fit, np.lib.stride_tricks.sliding_window_view(padded, order))
    statistic = fit.nobs * explained / fit.ssr
    null = f"the errors are not correlated in row order, up to lag {order}"
    return Test("Breusch-Godfrey", null, statistic, float(chi2_pvalue(statistic, df)), df)


def reset(fit: Fit, power: int) -> Test:
    """F for adding powers of the fitted values, standardized so that units do not matter."""
    _require_plain_columns(fit, "The RESET test")
    fitted = fit.fitted
    size = np.abs(fitted).max()
    fitted = fitted - fitted.mean() * fit.has_constant
    fitted = fitted / np.abs(fitted).max() if np.abs(fitted).max() > 1e-12 * size else 0 * fitted
    powers = np.cumprod(np.tile(fitted, (whole("power", power, 2, 10), 1)), axis=0)[1:].T
    if (roots := fit.sample.root_weights) is not None:
        powers *= roots[:, None]
    explained, left, df = _gain(
        fit, fit.transform.errors.whiten(powers) if isinstance(fit.transform, Whitened) else powers
    )
    if not df or df >= fit.df_resid:
        raise UnavailableError(
            "RESET has nothing to test: the model already spans the powers of its fitted values, "
            "or has too few rows for them."
        )
    f, dfs = ratio(explained / df, left / (fit.df_resid - df)), (df, fit.df_resid - df)
    return Test("RESET", "the mean has the form of the model", f, float(f_pvalue(f, *dfs)), dfs)


def _require_plain_columns(fit: Fit, purpose: str) -> None:
    require_noise(fit, purpose)
    if fit.absorbed:
        raise UnavailableError(f"{purpose} is not defined with absorbed effects. Use C() for them.")


def _triangle(blocks: Iterable[Array]) -> Array:
    return functools.reduce(merge, map(triangulate, blocks))


def _gain(fit: Fit, extra: Array) -> tuple[float, float, int]:
    """What further columns explain of the residuals, what they leave, and their rank."""
    blocks = fit.scored_blocks(fit.sample)
    triangle = _triangle(np.vstack([q.T, extra[span].T, resid]).T for span, q, resid in blocks)
    basis, target = find_basis(triangle, triangle.shape[1] - 1, 1e-9 * column_norms(triangle)[:-1])
    squares = target[:, 0] ** 2
    rank = fit.basis.rank
    return (
        float(squares[rank : basis.rank].sum()),
        float(squares[basis.rank :].sum()),
        basis.rank - rank,
    )


def shapiro(fit: Fit) -> Test:
    """Shapiro and Wilk's W."""
    require_noise(fit, "The Shapiro-Wilk test")
    if not 3 <= fit.nobs <= MOST_SHAPIRO_ROWS:
        raise UnavailableError(
            f"Shapiro-Wilk's p holds for 3 to {MOST_SHAPIRO_ROWS:,} rows. Use jarque_bera()."
        )
    statistic, pvalue = scipy.stats.shapiro(fit.weighted_resid / math.sqrt(fit.scale))
    return Test("Shapiro-Wilk", _NORMAL, float(statistic), float(pvalue))


def shape(fit: Fit) -> tuple[float, float]:
    """The skewness and the kurtosis (3 if normal) of the residuals."""
    centred = (fit.weighted_resid - fit.weighted_resid.mean()) / math.sqrt(fit.scale)
    squares = centred * centred
    variance = float(squares.mean())
    third, fourth = float(squares.dot(centred)) / fit.nobs, float(squares.dot(squares)) / fit.nobs
    return ratio(third, variance**1.5), ratio(fourth, variance**2)


def jarque_bera(fit: Fit) -> Test:
    """n (skewness² + (kurtosis - 3)² / 4) / 6."""
    require_noise(fit, "The Jarque-Bera test")
    skewness, kurtosis = shape(fit)
    statistic = fit.nobs / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return Test("Jarque-Bera", _NORMAL, statistic, float(chi2_pvalue(statistic, 2)), 2)
