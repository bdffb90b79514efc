"""Tail areas and quantiles. Infinite degrees of freedom give the normal or chi-squared limit.

Tails are computed as tails, never as 1 - cdf, so a p-value of 1e-200 keeps its digits.
"""

import math
from typing import Any

import numpy as np
import scipy
from scipy import special

from linreg.arrays import Array
from linreg.errors import warn
from linreg.options import fraction


def t_pvalue(t: Any, df: Any) -> Any:
    """The two-sided p-value."""
    return 2 * (special.ndtr(-np.abs(t)) if _is_infinite(df) else special.stdtr(df, -np.abs(t)))


def _is_infinite(df: Array | float) -> bool:
    return not isinstance(df, np.ndarray) and math.isinf(df)


def t_critical(alpha: float, df: Any) -> Any:
    """The half-width of an interval, in standard errors."""
    tail = fraction("alpha", alpha) / 2
    if alpha in (0.9, 0.95, 0.99):
        warn(
            f"alpha={alpha} gives a {1 - alpha:.0%} interval. For {alpha:.0%} use {1 - alpha:.2g}."
        )
    return -(special.ndtri(tail) if _is_infinite(df) else special.stdtrit(df, tail))


def f_pvalue(f: Any, df_num: Any, df_denom: float) -> Any:
    """The upper tail of F."""
    if math.isinf(df_denom):
        return special.chdtrc(df_num, f * df_num)
    return special.fdtrc(df_num, df_denom, f)


def f_critical(alpha: float, df_num: int, df_denom: float) -> float:
    """The upper ``alpha`` point of F."""
    if math.isinf(df_denom):
        return special.chdtri(df_num, alpha) / df_num
    return 1 / special.fdtri(df_denom, df_num, alpha)


def chi2_pvalue(statistic: Any, df: Any) -> Any:
    """The upper tail of chi-squared."""
    return special.chdtrc(df, statistic)


def range_pvalue(q: float, groups: int, df: float) -> float:
    """The upper tail of the studentized range.

    scipy's takes milliseconds a value and is 1 - cdf. Both integrands are smooth and die out
    fast, so the trapezoid rule converges geometrically.
    """
    if not 0 < q < math.inf:
        return 1.0 if q == 0 else 0.0 if q > 0 else math.nan
    if df > 1e7:
        return float(_normal_range_tail(np.array([q]), groups)[0])
    width = 1 / math.sqrt(2 * df)
    lowest = -0.5 * math.log1p(q * q / (2 * df)) - 9 * width - 30 / df
    steps = min(2000, math.ceil((9 * width - lowest) / min(0.6 * width, 0.08)))
    log_s, step = np.linspace(lowest, 9 * width, steps, retstep=True)
    constant = math.log(2) + df / 2 * (math.log(df / 2) - 1) - math.lgamma(df / 2)
    density = np.exp(constant + df * (log_s - np.expm1(2 * log_s) / 2))
    return min(1.0, float(step * density @ _normal_range_tail(q * np.exp(log_s), groups)))


def range_critical(alpha: float, groups: int, df: float) -> float:
    """The upper ``alpha`` point of the studentized range."""
    bonferroni = math.sqrt(2) * t_critical(alpha / math.comb(groups, 2), df)
    return scipy.optimize.brentq(
        lambda q: range_pvalue(q, groups, df) - alpha, 0, 1.01 * bonferroni
    )


def _normal_range_tail(width: Array, groups: int) -> Array:
    grid, step = np.linspace(-8, 8, 65, retstep=True)
    top = width[:, None] / 2 + grid
    below = special.ndtr(top)
    outside = np.minimum(special.ndtr(top - width[:, None]) / below, 1 - 1e-16)
    tail = below ** (groups - 1) * -np.expm1((groups - 1) * np.log1p(-outside))
    return groups * step * (np.exp(-top * top / 2) * tail).sum(axis=1) / math.sqrt(2 * math.pi)
