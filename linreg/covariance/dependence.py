"""Which rows move together. The bootstrap, the folds and the report all follow it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.align import per_row
from linreg.data.columns import factorize, refuse_rounded_ids
from linreg.errors import DataError, OptionError
from linreg.rows.sample import Sample


class Dependence(NamedTuple):
    """By default, none."""

    clusters: tuple[Any, ...] = ()  # the ids of each way of clustering, or its column's name
    lags: int | None = None  # how far a correlation in time is allowed to reach

    @property
    def is_independent(self) -> bool:
        """Whether every row stands on its own."""
        return not self.clusters and self.lags is None

    def groups(self, purpose: str) -> Any:
        """The ids of the rows that ``purpose`` has to keep together, or None."""
        if len(self.clusters) > 1:
            raise OptionError(
                f"The fit is clustered in two ways, and {purpose} can keep only one of them "
                "together. Name it with groups=."
            )
        return self.clusters[0] if self.clusters else None


class Drawn(NamedTuple):
    """Ids for the rows of a resample, which match the table neither by label nor by position."""

    ids: Any


def split_groups(groups: Any) -> list[Any]:
    """One or two ways of clustering, from a name, a column, or a list or table of two."""
    if isinstance(groups, pd.DataFrame):
        ways = [groups.iloc[:, at] for at in range(groups.shape[1])]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        ways = list(groups.T)
    elif isinstance(groups, list | tuple) and len(groups) <= 4:
        ways = list(groups)
    else:
        ways = [] if groups is None else [groups]
    if len(ways) not in (1, 2):
        raise OptionError(
            "Clusters need one or two columns of ids: cov_kwds={'groups': 'firm'} or "
            "{'groups': ['firm', 'year']}."
        )
    return ways


def cluster_codes(sample: Sample, ids: Any) -> tuple[Array, Any]:
    """Each used row's cluster as a position among the distinct ids, and those ids."""
    column = (
        ids.ids
        if isinstance(ids, Drawn)
        else per_row(ids, sample.table, "the clusters", sample.rows)
    )
    codes, distinct = factorize(column)
    refuse_rounded_ids(repr(ids) if isinstance(ids, str) else "The cluster id", distinct)
    if len(absent := np.flatnonzero(codes < 0)):
        raise DataError(
            f"The cluster id{f' {ids!r}' if isinstance(ids, str) else ''} is missing in "
            f"{sample.table.row_labels(sample.positions[absent])}. Fill it, or drop those rows."
        )
    return codes, distinct
