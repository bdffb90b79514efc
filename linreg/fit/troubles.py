"""What is degenerate about a fit, in the words of its warnings and notes."""

import numpy as np

from linreg.errors import listing, warn
from linreg.fit.record import Fit


def aliased_names(fit: Fit) -> list[str]:
    """The columns that depend on earlier ones."""
    return [fit.design.names[column] for column in fit.basis.aliased]


def troubles(fit: Fit) -> list[str]:
    """What is degenerate about a fit, in words."""
    found = []
    if fit.basis.rank < len(fit.design.names):
        found.append(_describe_aliasing(fit))
    if not fit.df_resid:
        found.append(
            f"There are no more rows ({fit.nobs:,}) than coefficients, so the fit is exact and "
            "nothing is left to estimate the noise from. Use fewer terms or more rows."
        )
    elif fit.is_perfect:
        found.append(
            f"{'The fit is perfect' if fit.tss else 'The response is constant'}: the residuals "
            "are zero, so there are no t or p values. Check the response, and that no predictor "
            "is made from it."
        )
    return found


def warn_of_troubles(fit: Fit) -> None:
    """Give ``troubles`` as warnings."""
    for trouble in troubles(fit):
        warn(trouble)


def _describe_aliasing(fit: Fit) -> str:
    basis, names, reasons = fit.basis, fit.design.names, []
    for column in basis.aliased[:3]:
        shares = np.abs(basis.inverse @ basis.coordinates[:, column]) * basis.norms[basis.kept]
        partners = [names[at] for at in basis.kept[shares > 1e-6 * basis.norms[column]]]
        if basis.norms[column] <= basis.noise[column] or not partners:
            reason = "is absorbed by the fixed effects" if fit.absorbed else "is zero in every row"
        else:
            reason = f"is a combination of {listing(partners, 4)}"
        reasons.append(f"{names[column]!r} {reason}")
    if others := aliased_names(fit)[3:]:
        reasons.append(f"also aliased: {listing(others, 5)}")
    outcome = (
        "The coefficients involved are the minimum-norm choice and have no tests."
        if fit.tie_break == "minimum norm"
        else "Such a coefficient is NaN, and the others are those of the model without it."
    )
    return f"Aliased: {'; '.join(reasons)}. {outcome}"
