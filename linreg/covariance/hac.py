"""Newey and West's covariance for errors that are correlated over time."""

import functools
import math
from typing import NamedTuple

import numpy as np

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Covariance, sandwich
from linreg.covariance.dependence import Dependence
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.options import whole
from linreg.rows.sample import Sample


class _Run(NamedTuple):
    """Consecutive scores: their meat, and the rows at each end that reach a neighbouring run."""

    meat: Array
    head: Array
    tail: Array
    lags: int

    @classmethod
    def of(cls, scores: Array, lags: int) -> "_Run":
        head, tail = scores[:lags].copy(), scores[max(len(scores) - lags, 0) :].copy()
        return cls(_bartlett(scores, lags), head, tail, lags)

    def merge(self, later: "_Run") -> "_Run":
        lags = self.lags
        seam = _bartlett(np.vstack([self.tail, later.head]), lags)
        seam -= _bartlett(self.tail, lags) + _bartlett(later.head, lags)
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        meat = self.meat + later.meat + seam
        return _Run(meat, head[:lags], tail[max(len(tail) - lags, 0) :], lags)


def newey_west(
    observed: Observations, maxlags: int | None = None, use_correction: bool = False
) -> Covariance:
    """Bartlett weights and no prewhitening. The rows used are taken as consecutive."""
    fit = observed.estimate
    if maxlags is None:
        maxlags = min(math.floor(4 * (fit.nobs / 100) ** (2 / 9)), fit.nobs - 1)
    lags = whole("maxlags", maxlags, 0, fit.nobs - 1)
    if lags:
        observed.rows.require_order("HAC")
    run = observed.rows.reduce(functools.partial(_sum, fit, lags), _Run.merge)
    meat = run.meat * ratio(fit.nobs if use_correction else fit.df_resid, fit.df_resid)
    return Covariance(
        "HAC",
        f"HAC (Newey-West, {lags} lags)",
        fit.df_resid,
        meat=sandwich(observed, meat),
        dependence=Dependence(lags=lags),
        short_label=f"HAC ({lags} lags)",
    )


def _sum(fit: Estimate, lags: int, sample: Sample) -> _Run:
    runs = (_Run.of(rows * resid[:, None], lags) for _, rows, resid in fit.scores(sample))
    return functools.reduce(_Run.merge, runs, _Run.of(np.zeros((0, fit.basis.rank)), lags))


def _bartlett(scores: Array, lags: int) -> Array:
    """Two rows k apart share lags + 1 - k windows, so moving sums give Bartlett's weights."""
    sums = np.zeros((scores.shape[1], len(scores) + 2 * lags + 1))
    sums[:, lags + 1 : lags + 1 + len(scores)] = scores.T
    np.cumsum(sums, axis=1, out=sums)
    windows = sums[:, lags + 1 :] - sums[:, : -lags - 1]
    return windows @ windows.T / (lags + 1)
