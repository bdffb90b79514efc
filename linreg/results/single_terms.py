"""The tables of ``drop1`` and ``add1``."""

import numpy as np

from linreg.design.design import Design
from linreg.design.sample import RowSource, Sample
from linreg.errors import DataError, FormulaError
from linreg.fit.least_squares import least_squares
from linreg.fit.record import Fit
from linreg.inference.anova import TermTest, direction_test, gained
from linreg.inference.choose import CovarianceChoice
from linreg.inference.covariance import Covariance
from linreg.inference.distributions import f_pvalue
from linreg.report.table import TableFrame
from linreg.selection.pool import Candidate, Pool, Position


def drop_one(fit: Fit, covariance: Covariance) -> TableFrame:
    """Each term that no other requires, tested with the fit's covariance."""
    pool = Pool(fit)
    position = Position(pool, range(len(pool.labels)))
    moves = position.removals()
    tests = [
        _test(fit, covariance, (set(position.terms) - set(move.terms)).pop()) for move in moves
    ]
    return _table(pool, [position.here, *moves], tests).titled(
        f"Dropping one term: {fit.design.formula.text}", notes=wald_note(covariance)
    )


def add_one(fit: Fit, design: Design, rows: RowSource, choice: CovarianceChoice) -> TableFrame:
    """Each further term of ``wider``, tested in the model that has it."""
    if isinstance(rows, Sample):  # after a search, the fit may have fewer rows than its formula
        rows = rows.take(np.flatnonzero(np.isin(rows.positions, fit.sample.positions)))
    wider = least_squares(design, rows)
    if wider.nobs != fit.nobs:
        raise DataError(
            f"With the further terms the model has {wider.nobs:,} rows, not {fit.nobs:,}, so the "
            "two cannot be compared. Refit on the rows that are complete for all terms."
        )
    pool, present = Pool(wider), set(map(frozenset, fit.design.formula.terms))
    position = Position(
        pool, [at for at, t in enumerate(wider.design.formula.terms) if frozenset(t) in present]
    )
    if not (moves := position.additions()):
        raise FormulaError("There is no term to add that the model lacks.")
    tests = []
    for move in moves:
        larger = pool.fit(move.terms)
        covariance = choice.estimate(larger)
        tests.append(_test(larger, covariance, sorted(move.terms).index(move.terms[-1])))
    return _table(pool, [position.here, *moves], tests).titled(
        f"Adding one term: {fit.design.formula.text}", notes=wald_note(covariance)
    )


def wald_note(covariance: Covariance) -> list[str]:
    """What a table has to say when its tests do not come from sums of squares."""
    if covariance.meat is None:
        return []
    return [f"F and p are Wald tests. The covariance is {covariance.label}."]


def _test(fit: Fit, covariance: Covariance, at: int) -> tuple[TermTest, float]:
    term = fit.design.terms[at]
    test = direction_test(fit, covariance, term.label, gained(fit.basis, term.columns))
    return test, f_pvalue(test.f, test.df, covariance.df)


def _table(
    pool: Pool, candidates: list[Candidate], tests: list[tuple[TermTest, float]]
) -> TableFrame:
    criteria = pool.criteria(candidates)
    df, sum_sq, f, p = np.array([[np.nan] * 4, *((*test[1:], p) for test, p in tests)]).T
    columns = {"df": df, "sum_sq": sum_sq, "ssr": [candidate.ssr for candidate in candidates]}
    columns |= {"aic": criteria["aic"], "bic": criteria["bic"], "F": f, "pvalue": p}
    return TableFrame(columns, ["<none>", *(test.label for test, _ in tests)])
