"""The frozen record of a fit. Everything else is a function of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from linreg.arrays import EPS, Array, column_norms
from linreg.design.design import Design
from linreg.fit.absorb import Absorbed
from linreg.fit.passes import Reduction, combine, residuals_of, weighted_blocks
from linreg.fit.whitening import Whitened
from linreg.rows.sample import RowSource, Sample, allocate
from linreg.solvers.rank import Basis
from linreg.solvers.solution import Solution, is_exact


@dataclass(frozen=True, eq=False)
class Fit:
    """What needs the rows again is computed on first use."""

    design: Design
    rows: RowSource
    reduction: Reduction
    solution: Solution
    transform: Absorbed | Whitened | None = None
    # How one solution was chosen among those that dependent columns allow.
    tie_break: Literal["alias", "minimum norm", "penalty"] = "alias"

    @property
    def basis(self) -> Basis:
        """The orthonormal basis of the kept columns."""
        return self.solution.basis

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.reduction.nobs

    @property
    def sample(self) -> Sample:
        """The rows, for an analysis that needs them all at once."""
        return self.rows.in_memory("This")

    @property
    def absorbed(self) -> Absorbed | None:
        """The fixed effects, if there are any."""
        return self.transform if isinstance(self.transform, Absorbed) else None

    @property
    def parameters(self) -> int:
        """The number of free coefficients, absorbed ones included."""
        return self.basis.rank + (self.absorbed.rank.value if self.absorbed else 0)

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return max(self.nobs - self.parameters, 0)

    @property
    def df_model(self) -> int:
        """The degrees of freedom of the model, beyond the constant."""
        return self.parameters - self.has_constant

    @cached_property
    def is_perfect(self) -> bool:
        """Whether nothing but rounding is left in the residuals."""
        if self.absorbed and math.sqrt(self.solution.ssr) <= self.absorbed.noise[-1]:
            return True
        return is_exact(self.solution)

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        return 0.0 if self.is_perfect else self.solution.ssr

    @property
    def scale(self) -> float:
        """The estimated variance of an error of weight 1."""
        return self.ssr / self.df_resid if self.df_resid else math.nan

    @cached_property
    def constant(self) -> Array | None:
        """The constant column as a unit vector in the basis, if the columns span it."""
        if self.design.intercept:
            return np.eye(1, self.basis.rank)[0]
        if self.absorbed:
            return None
        triangle, basis = self.reduction.triangle, self.basis
        columns = triangle[:, self.design.columns][:, basis.kept]
        coordinates = triangle[:, 0] @ (columns @ basis.inverse)
        regression = basis.inverse @ coordinates
        left = np.linalg.norm(triangle[:, 0] - columns @ regression)
        if not left <= 10 * np.abs(regression) @ basis.noise[basis.kept]:
            return None
        return coordinates / np.linalg.norm(coordinates)

    @property
    def has_constant(self) -> bool:
        """Whether the model can fit a constant."""
        return self.design.formula.intercept or self.constant is not None

    @cached_property
    def total_squares(self) -> tuple[float, float]:
        """The response's sum of squares about its mean, and about zero."""
        response = (self.absorbed.raw if self.absorbed else self.reduction).triangle[:, -1]
        centred, plain = float(response[1:].dot(response[1:])), float(response.dot(response))
        return (centred if centred > (4 * EPS) ** 2 * plain else 0.0), plain

    @property
    def tss(self) -> float:
        """The sum of squares that the model is there to explain."""
        return self.total_squares[not self.has_constant]

    @cached_property
    def ess(self) -> float:
        """The explained sum of squares, without the cancellation of ``tss - ssr``."""
        effects = self.solution.effects
        if self.absorbed or self.is_perfect:
            return max(self.tss - self.ssr, 0.0)
        if self.constant is not None:
            effects = effects - self.constant * self.constant.dot(effects)
        return float(effects.dot(effects)) if self.df_model else 0.0

    @property
    def log_likelihood(self) -> float:
        """The Gaussian log-likelihood at the estimates."""
        return float(self.log_likelihood_at(self.ssr)) if self.ssr else math.inf

    def log_likelihood_at(self, ssr: Any) -> Any:
        """The log-likelihood of a model of these rows that leaves ``ssr``."""
        spread = (
            self.transform.errors.log_determinant if isinstance(self.transform, Whitened) else 0.0
        )
        core = self.nobs * (np.log(2 * math.pi * ssr / self.nobs) + 1)
        return -(core + spread - self.reduction.log_weights) / 2

    def detached(self) -> "Fit":
        """The fit without its source of rows, which is what a worker is sent."""
        return replace(self, rows=None)  # type: ignore[arg-type]

    def scored_blocks(self, sample: Sample) -> Iterator[tuple[slice, Array, Array]]:
        """For each block: its rows of Q, and its weighted residuals."""
        columns, basis = self.design.columns, self.basis
        for span, block in weighted_blocks(sample, self.transform):
            resid = -combine(block, columns.start, self.solution, -1.0)
            kept = (
                block.T[columns] if not len(basis.aliased) else block.T[basis.kept + columns.start]
            )
            yield span, (basis.inverse.T @ kept).T, resid * (not self.is_perfect)

    def basis_rows(self, purpose: str) -> Array:
        """All of Q, for the few methods that go over it many times."""
        sample = self.rows.in_memory(purpose)
        rows = allocate(self.nobs, self.basis.rank, purpose)
        for span, block, _ in self.scored_blocks(sample):
            rows[span] = block
        return rows

    @cached_property
    def weighted_resid(self) -> Array:
        """Residuals with equal variance and no correlation, if the model is right."""
        sample = self.rows.in_memory("Residuals")
        resid = residuals_of(sample, self.transform, self.solution)
        if sample.root_weights is not None:
            resid *= sample.root_weights
        return _frozen(resid * 0.0 if self.is_perfect else resid)

    @cached_property
    def resid(self) -> Array:
        """The response less the fitted values."""
        sample, resid = self.rows.in_memory("Residuals"), self.weighted_resid
        if isinstance(self.transform, Whitened):
            return _frozen(residuals_of(sample, None, self.solution))
        return resid if sample.root_weights is None else _frozen(resid / sample.root_weights)

    @property
    def fitted(self) -> Array:
        """The fitted values, offsets and absorbed effects included."""
        return self.rows.in_memory("Fitted values").response() - self.resid

    @property
    def has_leverage(self) -> bool:
        """Whether ``leverage`` can be had, which it cannot with several large absorbed factors."""
        return not self.absorbed or self.absorbed.table.has_leverage

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the hat matrix."""
        sample = self.rows.in_memory("Leverage")
        hat = self.absorbed.leverage(sample) if self.absorbed else np.zeros(len(sample))
        for span, rows, _ in self.scored_blocks(sample):
            hat[span] += column_norms(rows.T) ** 2
        return _frozen(snap_leverage(hat))

    def checked(self) -> "Fit":
        """The fit, once it is sure that rows in memory are as they were. Chunks have checksums."""
        if isinstance(self.rows, Sample):
            self.rows.table.check_unchanged()
        return self


def snap_leverage(hat: Array) -> Array:
    """Make exactly 1 what is 1 but for rounding, since every use divides by 1 - h."""
    return np.where(hat > 1 - 1e-10, 1.0, hat)


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
