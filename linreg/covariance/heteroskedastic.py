"""HC0 to HC4: independent errors of unequal variance."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array, ratio, row_squares
from linreg.covariance.covariance import Covariance, sandwich
from linreg.errors import count, listing
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations, leverage_power, snap_leverage
from linreg.rows.sample import Sample

KINDS = ("HC0", "HC1", "HC2", "HC3", "HC4")


class _Sums(NamedTuple):
    meat: Array
    lone: Array  # the rows of Q that have leverage 1
    labels: list[Any]  # of those rows; within a sample, their positions

    def merge(self, other: "_Sums") -> "_Sums":
        lone = np.vstack([self.lone, other.lone])
        return _Sums(self.meat + other.meat, lone, self.labels + other.labels)


def heteroskedastic(observed: Observations, kind: str) -> Covariance:
    """The sandwich with each squared residual inflated as ``kind`` says."""
    fit = observed.estimate
    sums = observed.rows.reduce(functools.partial(_sum, fit, kind), _Sums.merge)
    meat = sums.meat * ratio(fit.nobs if kind == "HC1" else fit.df_resid, fit.df_resid)
    label = f"heteroskedasticity-robust ({kind})"
    covariance = Covariance(
        kind, label, fit.df_resid, meat=sandwich(observed, meat), short_label=kind
    )
    if not sums.labels:
        return covariance
    note = (
        f"{kind} divides by 1 - leverage, and the leverage is 1 in "
        f"{count(len(sums.labels), 'row')} ({listing(sums.labels)}). Whatever rests on such a row "
        "has no standard error. Drop the rows, or merge the levels that only they have."
    )
    return dataclasses.replace(covariance, unsupported=sums.lone, notes=(note,))


def _sum(fit: Estimate, kind: str, sample: Sample) -> _Sums:
    absorbed = None if kind in ("HC0", "HC1") else fit.transform.leverage(sample)
    total = sample.over_runs(functools.partial(_sum_run, fit, kind, absorbed), _Sums.merge)
    return total._replace(labels=sample.index[total.labels].tolist()) if total.labels else total


def _sum_run(fit: Estimate, kind: str, absorbed: Array | None, run: Sample, place: slice) -> _Sums:
    rank = fit.basis.rank
    total = _Sums(np.zeros((rank, rank)), np.zeros((0, rank)), [])
    for span, rows, resid in fit.scores(run):
        lone = np.zeros(0, dtype=int)
        if absorbed is not None:
            hat = row_squares(rows) + absorbed[place][span]
            if hat.max() > 0.99:
                lone = np.flatnonzero(snap_leverage(hat) == 1)
                hat[lone] = resid[lone] = 0.0
            resid /= (1 - hat) ** (leverage_power(kind, hat, fit.nobs / fit.parameters) / 2)
        lone_rows, positions = rows[lone], (place.start + span.start + lone).tolist()
        if run.counts is not None:
            resid *= np.sqrt(run.counts[span])
        rows *= resid[:, None]
        total = total.merge(_Sums(np.dot(rows.T, rows), lone_rows, positions))
    return total
