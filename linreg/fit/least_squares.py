"""From rows to a fit, and from a fit to the fit of fewer terms."""

import dataclasses
import functools

import numpy as np

from linreg import limits
from linreg.arrays import Array, column_norms
from linreg.design.design import Design, lay_out
from linreg.errors import DataError
from linreg.fit.absorb import Absorbed, absorb
from linreg.fit.passes import Reduction, misfit_of, reduce_sample
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened
from linreg.formula.terms import Formula
from linreg.rows.exclusions import no_rows
from linreg.rows.sample import RowSource
from linreg.solvers.rank import Basis, find_basis, find_basis_in_order
from linreg.solvers.solution import Misfit, refine, solve
from linreg.solvers.triangle import triangulate


def least_squares(design: Design, rows: RowSource, whitened: Whitened | None = None) -> Fit:
    """Reduce the rows and solve."""
    transform = absorb(rows, design.absorbed) if design.absorbed else whitened
    return from_reduction(design, rows, reduce_rows(design, rows, transform), transform)


def reduce_rows(
    design: Design, rows: RowSource, transform: Absorbed | Whitened | None = None
) -> Reduction:
    """One pass over the rows, refusing magnitudes whose squares float64 cannot hold."""
    with np.errstate(over="ignore", invalid="ignore"):
        reduction = rows.reduce(
            functools.partial(reduce_sample, transform=transform), Reduction.merge
        )
    if not reduction.nobs:
        raise no_rows(reduction.dropped)
    sizes = np.abs(reduction.triangle).max(axis=0)
    if not (sizes.max() < limits.MAGNITUDE and sizes.min() > 1 / limits.MAGNITUDE):
        extreme = ~(sizes < limits.MAGNITUDE) | ((sizes < 1 / limits.MAGNITUDE) & (sizes > 0))
        if extreme.any():
            responses = [response.label for response in design.formula.responses]
            names = ["weights", *design.names[design.intercept :], *responses]
            raise DataError(
                f"The size of {names[extreme.argmax()]!r} is outside {1 / limits.MAGNITUDE:g} to "
                f"{limits.MAGNITUDE:g}, where its squares fit in float64. Change its units."
            )
    return reduction


def from_reduction(
    design: Design, rows: RowSource, reduction: Reduction, transform: Absorbed | Whitened | None
) -> Fit:
    """Solve from the triangle, going back to the rows only if digits are at stake."""
    basis, responses = basis_of(design, reduction.triangle, transform)

    def measure(trial: Array) -> Misfit:
        one = functools.partial(misfit_of, transform=transform, kept=basis.kept, trial=trial)
        return rows.reduce(one, Misfit.merge)

    solution = refine(solve(basis, responses[:, 0]), reduction.nobs, measure)
    return Fit(design, rows, reduction, solution, transform)


def basis_of(
    design: Design, triangle: Array, transform: Absorbed | Whitened | None = None
) -> tuple[Basis, Array]:
    """The basis of the model's columns in a triangle of blocks, and the responses in it."""
    absorbed = transform if isinstance(transform, Absorbed) else None
    noise = absorbed.noise[design.columns] if absorbed else None
    if any(variable.precision for variable in design.variables):
        # A column was rounded at its full size, before any effects were taken from it.
        sizes = column_norms((absorbed.raw.triangle if absorbed else triangle)[:, design.columns])
        stored = _storage_precision(design) * sizes
        noise = stored if noise is None else noise + stored
    if not design.intercept:
        triangle = triangulate(triangle[:, 1:])
    if absorbed:
        # What is left of a column that the effects span must not seem to depend on the others.
        triangle[:, np.flatnonzero(column_norms(triangle[:, : len(design.names)]) <= noise)] = 0.0
    basis, responses = find_basis(triangle, len(design.names), noise)
    if len(basis.aliased) and design.references:
        return _without_references(design, triangle, basis.noise)
    return basis, responses


def _without_references(design: Design, triangle: Array, noise: Array) -> tuple[Basis, Array]:
    """The basis in which a term gives up its named reference levels before any other column."""
    order = list(range(design.intercept))
    for term in design.terms:
        order += sorted(term.columns, key=design.references.__contains__)
    trial, _ = find_basis_in_order(triangle, np.array(order), noise)
    # The kept columns have to stay in the order of the terms.
    return find_basis_in_order(triangle, np.append(np.sort(trial.kept), trial.aliased), noise)


def _storage_precision(design: Design) -> Array:
    """A product is computed in float64, so only a column used as it is has a coarser rounding."""
    precision = np.zeros(len(design.names))
    for piece in design.pieces:
        precision[piece.span] = [
            design.variables[monomial[0][0]].precision if len(monomial) == 1 else 0.0
            for monomial in piece.monomials
        ]
    return precision


def restrict(
    design: Design,
    rows: RowSource,
    reduction: Reduction,
    transform: Absorbed | Whitened | None,
    formula: Formula,
) -> Fit:
    """The fit of some of the terms and one response, on the same rows and from the triangle."""
    variables = dict(zip(design.formula.variables, design.variables))
    smaller = lay_out(formula, [variables[variable] for variable in formula.variables])
    by_term = dict(zip(design.formula.terms, design.terms))
    columns = [
        0,
        *(design.columns.start + at for term in formula.terms for at in by_term[term].columns),
        design.columns.stop + design.formula.responses.index(formula.responses[0]),
    ]
    if isinstance(transform, Whitened):
        transform = dataclasses.replace(transform, matrix=transform.matrix[:, columns])
    elif transform is not None:
        transform = dataclasses.replace(
            transform,
            effects=[effects[columns] for effects in transform.effects],
            means=transform.means[columns],
            raw=_select(transform.raw, columns),
        )
    return from_reduction(smaller, rows.under(smaller), _select(reduction, columns), transform)


def _select(reduction: Reduction, columns: list[int]) -> Reduction:
    return dataclasses.replace(reduction, triangle=triangulate(reduction.triangle[:, columns]))
