"""The tables of ``drop1`` and ``add1``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linreg.covariance.choose import CovarianceChoice
from linreg.covariance.covariance import Covariance
from linreg.distributions import f_pvalue
from linreg.errors import FormulaError
from linreg.fit.least_squares import least_squares
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened, whiten
from linreg.formula.terms import term_code
from linreg.inference.anova import TermTest, direction_test, gained
from linreg.inference.nested import compare_nested
from linreg.render.table import TableFrame
from linreg.rows.sample import Sample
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


def add_one(
    fit: Fit, choice: CovarianceChoice, updated: Callable[[str], Any], text: str
) -> TableFrame:
    """A fit for each further term, since adding one can change how the others are coded."""
    formula, wanted = fit.design.formula, updated(f". ~ . + {text}").design.formula
    present = set(map(frozenset, formula.terms))
    further = [term for term in wanted.terms if frozenset(term) not in present]
    further = [term for term in further if not any(set(other) < set(term) for other in further)]
    if not further or (wanted.offsets, wanted.intercept) != (formula.offsets, formula.intercept):
        raise FormulaError("add1 takes terms that the model lacks, and no offset or intercept.")
    fits, tests = [fit], []
    for term in further:
        model = updated(f". ~ . + {term_code(term)}")
        # After a search the fit may have fewer rows than its formula allows.
        rows = model.rows.on_rows_of(fit.rows) if isinstance(fit.rows, Sample) else model.rows
        whitened = (
            whiten(rows, fit.transform.errors) if isinstance(fit.transform, Whitened) else None
        )
        fits.append(larger := least_squares(model.design, rows, whitened))
        (step,), covariance = compare_nested([fit, larger], [choice.estimate(larger)] * 2)
        label = larger.design.terms[larger.design.formula.terms.index(term)].label
        tests.append((TermTest(label, *step[:3]), step.pvalue))
    return _table(
        Pool(fit), [Candidate((), each.ssr, each.parameters) for each in fits], tests
    ).titled(f"Adding one term: {formula.text}", notes=wald_note(covariance))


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
