"""The passes over rows that every fit shares."""

import math
from collections.abc import Iterator

import numpy as np

from linreg.arrays import Array
from linreg.design.design import Monomial
from linreg.fit.reduction import Reduction
from linreg.fit.transform import IDENTITY, Transform
from linreg.rows.sample import Sample
from linreg.solvers import exact, triangle
from linreg.solvers.cells import compress_cells
from linreg.solvers.solution import Misfit, Solution, measure_misfit

# Rows go through the cell reduction in runs of at most this many numbers, to bound memory.
_CELL_NUMBERS = 4_000_000
# With fewer, the set-up of a quicker way costs more than it saves.
_MANY_ROWS = 2000


def reduce_sample(sample: Sample, transform: Transform = IDENTITY) -> Reduction:
    """Reduce the rows to their triangle, cell by cell first if that saves work."""
    if transform is IDENTITY and (monomials := _cell_monomials(sample)):
        blocks = _cell_blocks(sample, monomials)
    else:
        blocks = (block for _, block in transform.weighted_blocks(sample))
    with sample.threads():
        factor = triangle.reduce_blocks(blocks, sample.design.width)
    if sample.counts is not None:
        return Reduction(factor, int(sample.counts.sum()), 0.0, sample.dropped)
    log_weights = 0.0 if sample.weights is None else float(np.log(sample.weights).sum())
    return Reduction(factor, len(sample), log_weights, sample.dropped)


def _cell_monomials(sample: Sample) -> list[Monomial] | None:
    design = sample.design
    if len(sample) < _MANY_ROWS or not design.factors:
        return None
    monomials = list(dict.fromkeys([(), *(m for p in design.pieces for m in p.monomials)]))
    narrow = len(monomials) + len(design.formula.responses)
    rows = min(len(sample), _CELL_NUMBERS // narrow)
    left = narrow * math.prod(map(design.size, design.factors))
    # Sorting a row into its cell costs about as much as the QR of a row of 16 columns.
    saving = (rows - left) * design.width**2 - rows * (2 * narrow**2 + 64 * narrow + 64)
    return monomials if saving > 0 else None


def _cell_blocks(sample: Sample, monomials: list[Monomial]) -> Iterator[Array]:
    design = sample.design
    sizes = [design.size(factor) for factor in design.factors]
    narrow = len(monomials) + len(design.formula.responses)
    parts = []
    # With few cells, shorter runs stay in the cache and still shrink to a small part.
    run = min(_CELL_NUMBERS // narrow, max(2**16, 40 * narrow * math.prod(sizes)))
    for span, where in sample.spans(run):
        columns = np.empty((narrow, span.stop - span.start))
        for monomial, row in zip(monomials, columns):
            sample.product(where, monomial, row)
        sample.write_responses(where, columns[len(monomials) :])
        if sample.root_weights is not None:
            columns *= sample.root_weights[span]
        cells = sample.values[design.factors[0]][where]
        for factor, size in zip(design.factors[1:], sizes[1:]):
            cells = cells * size + sample.values[factor][where]
        parts.append(compress_cells(columns, cells, math.prod(sizes)))
    columns, cells = (np.concatenate(part, axis=-1) for part in zip(*parts))
    columns, cells = compress_cells(columns, cells, math.prod(sizes))
    size = sample.block_rows
    for start in range(0, len(cells), size):
        part = columns[:, start : start + size]
        values = dict(zip(monomials, part))
        codes = dict(zip(design.factors, np.unravel_index(cells[start : start + size], sizes)))
        out = np.empty((design.width, part.shape[1]))
        design.fill(out, lambda m, into, values=values: np.positive(values[m], out=into), codes)  # type: ignore[misc]
        out[design.columns.stop :] = part[len(monomials) :]
        yield out.T


def misfit_of(sample: Sample, transform: Transform, kept: Array, trial: Array) -> Misfit:
    """The sums that refinement needs."""
    columns = np.append(kept + sample.design.columns.start, sample.design.width - 1)
    weights = sample.weights
    blocks = (
        (block.T[columns].T, None if weights is None else weights[span])
        for span, block in transform.blocks(sample)
    )
    return measure_misfit(blocks, trial)


def combine(block: Array, first: int, solution: Solution, response: float) -> Array:
    """``X b + response * y`` for a block whose model columns start at ``first``."""
    vector = np.zeros(block.shape[1])
    columns = slice(first, first + len(solution.coef))
    vector[columns], vector[-1] = solution.coef, response
    if solution.tail is None:
        return block @ vector
    high, low = exact.Sliced(block).times(vector[:, None])
    return high[:, 0] + (low[:, 0] + block[:, columns] @ solution.tail)


def is_quicker_by_lookup(sample: Sample, solution: Solution) -> bool:
    """Whether ``Sample.times`` beats filling blocks, and has all the digits that are needed."""
    is_mostly_levels = sample.design.width > 4 * (len(sample.design.pieces) + 1)
    return len(sample) >= _MANY_ROWS and is_mostly_levels and solution.tail is None


def residuals_of(sample: Sample, transform: Transform, solution: Solution) -> Array:
    """The unweighted residuals of the transformed rows."""
    if transform is IDENTITY and is_quicker_by_lookup(sample, solution):
        return sample.response() - sample.offset() - sample.times(solution.coef)
    out = np.empty(len(sample))
    for span, block in transform.blocks(sample):
        np.negative(combine(block, sample.design.columns.start, solution, -1.0), out=out[span])
    return out
