"""The outcome of a bootstrap."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.covariance.choose import CovarianceChoice
from linreg.covariance.cluster import Drawn, cluster_codes, split_groups
from linreg.errors import DataError, OptionError, count, warn
from linreg.fit.record import Fit
from linreg.inference.bootstrap import Bootstrap, bca_interval, percentile_interval
from linreg.inference.resampling import Scheme
from linreg.options import choice, fraction, generator, public
from linreg.render.content import Content
from linreg.render.table import Printable
from linreg.results.inferential import as_numbers, labels_of
from linreg.results.summary import values_section


@public
class BootstrapResult(Printable):
    """Replicates of a statistic.

    Attributes
    ----------
    samples : DataFrame
        A row for each resample that had full rank.
    estimate : Series
        The statistic of the fit itself.
    rank_deficient : int
        The number of resamples that were left out because they lost a column.

    Examples
    --------
    >>> result = ols("mpg ~ horsepower", auto).fit()
    >>> boot = result.bootstrap(200, statistic=lambda r: r.rsquared, seed=1)
    >>> boot.conf_int().round(1).values.tolist()
    [[0.6, 0.7]]
    """

    def __init__(self, run: Bootstrap, replicates: Array, labels: Any) -> None:
        lost = np.isnan(replicates).all(axis=1)
        if (~lost).sum() < 2:
            raise DataError(f"Nearly every resample lost a column. {_CURE}")
        self._run, self._values, self._labels = run, replicates[~lost], pd.Index(labels)
        self.samples = pd.DataFrame(self._values.copy(), columns=self._labels)
        self.estimate = pd.Series(run.estimate.copy(), self._labels)
        self.rank_deficient = int(lost.sum())
        for note in self._notes():
            warn(note)

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of the replicates."""
        return pd.Series(self._values.std(axis=0, ddof=1), self._labels)

    def conf_int(self, kind: str = "percentile", alpha: float = 0.05) -> pd.DataFrame:
        """Confidence limits, in columns 0 and 1.

        Parameters
        ----------
        kind : {"percentile", "bca"}
            Quantiles of the replicates, or Efron's bias-corrected and accelerated ones.
        alpha : float
            One minus the level.
        """
        run, alpha = self._run, fraction("alpha", alpha)
        if choice("kind", kind, ("percentile", "bca")) == "percentile":
            return pd.DataFrame(percentile_interval(self._values, alpha), self._labels)
        run.fit.checked()
        return pd.DataFrame(
            bca_interval(self._values, run.estimate, run.acceleration, alpha), self._labels
        )

    def _notes(self) -> list[str]:
        if not self.rank_deficient:
            return []
        total = self.rank_deficient + len(self._values)
        lost = f"{self.rank_deficient:,} of {total:,} resamples"
        return [f"{lost} were rank deficient and are left out. {_CURE}"]

    def _content(self) -> Content:
        lower, upper = percentile_interval(self._values, 0.05).T
        columns = {
            "estimate": self._run.estimate,
            "std err": self.bse.to_numpy(),
            "2.5%": lower,
            "97.5%": upper,
        }
        lead = f"{count(len(self._values), 'resample')}; percentile intervals"
        section = values_section(list(map(str, self._labels)), columns, 4)
        return Content(f"Bootstrap ({self._run.scheme.method})", [lead], [section], self._notes())


_CURE = "Merge rare levels, or use method='wild', which keeps every row."


_KEEPING = {
    "cluster": ("cluster", "wild-cluster", "block"),
    "HAC": ("block", "cluster", "wild-cluster"),
}


def _default_method(kind: str, ways: int, groups: Any, block_length: int | None) -> str:
    if groups is None and (block_length is not None or kind == "HAC"):
        return "block"
    if groups is None and ways > 1:
        raise OptionError(
            "The fit is clustered in two ways, and a resample can keep only one of them. Name it, "
            "as in bootstrap(groups='firm')."
        )
    return "cluster" if ways or groups is not None else "pairs"


def run_bootstrap(
    result: Any,
    fit: Fit,
    covariance: CovarianceChoice,
    rewrap: Callable[[Fit, CovarianceChoice], Any],
    number: int,
    method: str | None,
    statistic: Callable[[Any], Any] | None,
    seed: Any,
    groups: Any,
    block_length: int | None,
) -> BootstrapResult:
    """``rewrap`` makes the result that ``statistic`` sees for a resample."""
    sample = fit.rows.in_memory("The bootstrap")
    lags = result._covariance.lags
    ways = split_groups(covariance.keywords["groups"]) if covariance.kind == "cluster" else []
    if method is None:
        method = _default_method(covariance.kind, len(ways), groups, block_length)
    elif covariance.kind in _KEEPING and method not in _KEEPING[covariance.kind]:
        warn(
            f"method={method!r} takes the rows as independent, which the fit's {covariance.kind} "
            "errors do not. Leave out method to resample as the fit assumes."
        )
    if method == "block" and block_length is None and lags is not None:
        block_length = min(max(lags + 1, math.ceil(len(sample) ** (1 / 3))), len(sample) - 1)
    inherited = groups is None and str(method).endswith("cluster") and len(ways) == 1
    scheme = Scheme.of(sample, method, ways[0] if inherited else groups, block_length)
    draws = generator(seed)
    if statistic is None:
        run = Bootstrap(fit, scheme, None)
        return BootstrapResult(run, run.replicates(number, draws), fit.design.names)
    if not callable(statistic):
        raise OptionError("statistic is a function of a result, such as lambda r: r.rsquared.")
    clusters = [cluster_codes(sample, way)[0] for way in ways]
    is_drawn = [scheme.clusters is not None and (c == scheme.clusters).all() for c in clusters]

    def measure(refit: Fit, rows: Array | None, picks: Array | None) -> Array:
        own = covariance
        if rows is not None and ways:
            # A cluster that is drawn twice counts as two.
            ids = [picks if redrawn else codes[rows] for codes, redrawn in zip(clusters, is_drawn)]
            own = dataclasses.replace(
                own, keywords={**own.keywords, "groups": list(map(Drawn, ids))}
            )
        if np.isnan(values := as_numbers(statistic(rewrap(refit, own)))).all():
            raise DataError(
                "The statistic is NaN for a resample of full rank, and leaving such resamples out "
                "would bias the interval. Use a statistic that is always defined."
            )
        return values

    run, example = Bootstrap(fit, scheme, measure), statistic(result)
    labels = labels_of(example)
    if labels is None:
        labels = ["statistic"] if np.isscalar(example) else range(len(as_numbers(example)))
    return BootstrapResult(run, run.replicates(number, draws), labels)
