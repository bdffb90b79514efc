"""How each kind of bootstrap draws its samples."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from linreg.arrays import Array
from linreg.covariance.cluster import cluster_codes
from linreg.errors import DataError, OptionError
from linreg.fit.record import Fit
from linreg.options import choice, whole
from linreg.rows.sample import Sample

METHODS = ("pairs", "residual", "wild", "cluster", "wild-cluster", "block")


@dataclass(frozen=True)
class Scheme:
    """A draw picks units, which are rows or clusters, or gives each a sign."""

    method: str
    units: int
    clusters: Array | None = None  # each row's unit
    block_length: int = 1

    @classmethod
    def of(cls, sample: Sample, method: str, groups: Any, block_length: int | None) -> "Scheme":
        """Check the user's arguments."""
        choice("method", method, METHODS)
        if block_length is not None and method != "block":
            raise OptionError(f"block_length is for method='block', not {method!r}.")
        if method.endswith("cluster") != (groups is not None):
            raise OptionError(
                "groups= goes with method='cluster' or 'wild-cluster', and they need one column "
                "of ids, as in bootstrap(method='cluster', groups='firm')."
            )
        if groups is not None:
            clusters, ids = cluster_codes(sample, groups)
            if len(ids) < 2:
                raise DataError("All rows are in one cluster. The bootstrap needs two or more.")
            return cls(method, len(ids), clusters)
        if method != "block":
            return cls(method, len(sample))
        length = math.ceil(len(sample) ** (1 / 3)) if block_length is None else block_length
        return cls(method, len(sample), None, whole("block_length", length, 1, len(sample) - 1))

    @property
    def keeps_design(self) -> bool:
        """Whether only the response changes."""
        return self.method in ("residual", "wild", "wild-cluster")

    def draw(self, generator: np.random.Generator, number: int) -> Array:
        """``number`` draws, one in each row."""
        if self.method.startswith("wild"):
            return generator.integers(2, size=(number, self.units), dtype=np.int8) * 2.0 - 1.0
        if self.method != "block":
            return generator.integers(self.units, size=(number, self.units))
        length = self.block_length
        starts = generator.integers(
            self.units - length + 1, size=(number, -(-self.units // length), 1)
        )
        return (starts + np.arange(length)).reshape(number, -1)[:, : self.units]

    def counts(self, draws: Array) -> Array:
        """How often each draw picked each unit."""
        counts = np.empty((len(draws), self.units))
        for row, draw in zip(counts, draws):
            row[:] = np.bincount(draw, minlength=self.units)
        return counts

    def errors(self, fit: Fit, draws: Array) -> Array:
        """The weighted errors of each draw, scaled up for the degrees of freedom used."""
        resid = fit.weighted_resid * math.sqrt(fit.nobs / fit.df_resid)
        if self.method == "residual":
            return (resid - resid.mean())[draws]
        if self.clusters is None:
            return draws * resid
        return draws[:, self.clusters] * (resid * math.sqrt(self.units / (self.units - 1)))

    def rows(self, picked: Array) -> tuple[Array, Array]:
        """The rows of the picked units, and which pick each came from."""
        if self.clusters is None:
            return picked, np.arange(len(picked))
        sizes = np.bincount(self.clusters)
        starts, lengths = (np.cumsum(sizes) - sizes)[picked], sizes[picked]
        picks = np.repeat(np.arange(len(picked)), lengths)
        within = np.arange(len(picks)) - (np.cumsum(lengths) - lengths)[picks]
        return np.argsort(self.clusters, kind="stable")[starts[picks] + within], picks

    def jackknife_groups(self, most: int) -> Array:
        """A group for each unit. Leaving out one group at a time estimates the skewness."""
        groups = np.arange(self.units) // self.block_length
        if groups[-1] >= most:
            return np.random.default_rng(0).permutation(groups[-1] + 1)[groups] % most
        return groups
