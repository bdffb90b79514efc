"""The sections of a summary."""

from collections.abc import Sequence

import numpy as np

from linreg.arrays import Array
from linreg.covariance.covariance import Quantities
from linreg.diagnostics.collinearity import collinear_terms
from linreg.diagnostics.residuals import jarque_bera, shape
from linreg.diagnostics.serial import durbin_watson_statistic
from linreg.errors import count, listing
from linreg.fit.record import Fit
from linreg.render.content import BLANK, Cell, Number, Section, fixed, number, pvalue, resolved
from linreg.rows.exclusions import describe_dropped
from linreg.rows.sample import Sample

# Standard errors ten times what they would be with unrelated predictors.
_SEVERE_VIF = 100


def describe_rows(fit: Fit) -> str:
    """``390 rows used, 2 dropped (2 missing x)``."""
    dropped, used = fit.reduction.dropped, f"{count(fit.nobs, 'row')} used"
    if not dropped:
        return used
    return f"{used}, {sum(dropped.values()):,} dropped ({describe_dropped(dropped)})"


def describe_absorbed(fit: Fit) -> list[str]:
    """Each absorbed factor with its number of levels."""
    sizes = fit.absorbed.table.sizes if fit.absorbed else []
    labels = (":".join(variable.label for variable in term) for term in fit.design.formula.absorbed)
    return [f"{label} ({size:,})" for label, size in zip(labels, sizes)]


def estimates_section(
    names: Sequence[str],
    estimates: Quantities,
    alpha: float,
    digits: int,
    nulls: Array | float = 0.0,
) -> Section:
    """Coefficients with errors, tests and intervals."""
    columns = (
        estimates.value,
        estimates.se,
        estimates.t(nulls),
        estimates.p(nulls),
        *estimates.interval(alpha),
    )
    rows: list[list[Cell]] = []
    for name, value, se, t, p, lower, upper in zip(names, *(column.tolist() for column in columns)):
        places = resolved(value, se, digits)
        tests = [fixed(t, 2) if abs(t) < 1e4 else number(t), pvalue(p)] if t == t else [BLANK] * 2
        spread = [number(se, digits), number(lower, places), number(upper, places)]
        spread = spread if se == se else [BLANK] * 3
        rows.append([name, number(value, places), spread[0], *tests, *spread[1:]])
    statistic = "z" if estimates.df == np.inf else "t"
    limits = f"{50 * alpha:g}%", f"{100 - 50 * alpha:g}%"
    return Section(rows, ["", "estimate", "std err", statistic, "p", *limits])


def values_section(names: Sequence[str], columns: dict[str, Array], digits: int) -> Section:
    """Coefficients alone, a column for each fit."""
    rows = zip(names, *([number(value, digits) for value in c] for c in columns.values()))
    return Section(list(rows), ["", *columns])


def statistics_section(statistics: Sequence[tuple[str, Number]]) -> Section:
    """Labelled numbers in two columns."""
    half = -(-len(statistics) // 2)
    padded = [*statistics, ("", BLANK)]
    return Section([[*padded[at], *padded[half + at]] for at in range(half)])


def residual_sections(fit: Fit) -> list[Section]:
    """The spread and shape of the residuals, if the rows are at hand and there are any."""
    if not isinstance(fit.rows, Sample) or fit.is_perfect or not fit.df_resid:
        return []
    ordered = np.sort(fit.weighted_resid)
    places = np.arange(5) * (len(ordered) - 1) / 4
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    quartiles = below + (above - below) * (places % 1)
    cells = [
        *(number(value, 3) for value in quartiles.tolist()),
        *(fixed(value, 2) for value in shape(fit)),
        pvalue(jarque_bera(fit).pvalue),
        fixed(durbin_watson_statistic(fit), 2),
    ]
    is_weighted = fit.weighted_resid is not fit.resid
    header = ["", "min", "25%", "median", "75%", "max", "skew", "kurt", "JB p", "DW"]
    return [Section([["Weighted resid" if is_weighted else "Residuals", *cells]], header)]


def collinearity_notes(fit: Fit) -> list[str]:
    """A note only if different predictors are nearly combinations of each other."""
    if not (high := collinear_terms(fit, _SEVERE_VIF)):
        return []
    return [
        f"Severe collinearity (VIF up to {high[0].adjusted ** 2:,.0f}): the separate effects of "
        f"{listing([each.label for each in high])} are poorly determined. See diagnostics.vif()."
    ]
