"""The outcome of a bootstrap."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.choices import (
    BootstrapInterval,
)
from linreg.errors import DataError, count, warn
from linreg.inference.bootstrap import Bootstrap, bca_interval, percentile_interval
from linreg.options import choice, fraction, public
from linreg.render.content import Content
from linreg.render.table import Printable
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

    def __init__(self, run: Bootstrap, replicates: Array, labels: Iterable[Any] | None) -> None:
        lost = np.isnan(replicates).all(axis=1)
        if (~lost).sum() < 2:
            raise DataError(f"Nearly every resample lost a column. {_CURE}")
        self._run, self._values, self._labels = (
            run,
            replicates[~lost],
            pd.Index(range(replicates.shape[1]) if labels is None else labels),
        )
        self.samples = pd.DataFrame(self._values.copy(), columns=self._labels)
        self.estimate = pd.Series(run.estimate.copy(), self._labels)
        self.rank_deficient = int(lost.sum())
        for note in self._notes():
            warn(note)

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of the replicates."""
        return pd.Series(self._values.std(axis=0, ddof=1), self._labels)

    def conf_int(self, kind: BootstrapInterval = "percentile", alpha: float = 0.05) -> pd.DataFrame:
        """Confidence limits, in columns 0 and 1.

        Parameters
        ----------
        kind : {"percentile", "bca"}
            Quantiles of the replicates, or Efron's bias-corrected and accelerated ones.
        alpha : float
            One minus the level.
        """
        run, alpha = self._run, fraction("alpha", alpha)
        if choice("kind", kind, BootstrapInterval) == "percentile":
            return pd.DataFrame(percentile_interval(self._values, alpha), self._labels)
        run.observed.checked()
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
