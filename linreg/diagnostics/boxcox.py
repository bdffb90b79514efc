"""The profile likelihood of a power of the response."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from linreg.arrays import Array
from linreg.diagnostics.influence import require_noise
from linreg.errors import DataError, UnavailableError
from linreg.fit.record import Fit
from linreg.options import fraction

POWERS = np.linspace(-2, 2, 41)


class Profile(NamedTuple):
    """A limit is NaN if it lies beyond the powers that were tried."""

    power: float
    lower: float
    upper: float
    log_likelihoods: Array


def boxcox(fit: Fit, alpha: float) -> Profile:
    """Maximize over ``(y**power - 1) / power``, with the Jacobian."""
    require_noise(fit, "The Box-Cox profile")
    if fit.transform or fit.design.offsets or not fit.has_constant:
        raise UnavailableError(
            "The Box-Cox profile needs an intercept, and no offset, absorbed effects or whitening."
        )
    sample = fit.sample
    if len(rows := np.flatnonzero(sample.response() <= 0)):
        raise DataError(
            f"Box-Cox needs a positive response, but {fit.design.response} is not in "
            f"{sample.table.row_labels(sample.positions[rows])}. Add a constant to it."
        )
    logs, q = np.log(sample.response()), fit.basis_rows("The Box-Cox profile")
    centre = logs.mean()
    logs -= centre

    def log_likelihood(power: float) -> float:
        z = np.expm1(power * logs) / power if abs(power) > 1e-12 else logs
        z = z if sample.root_weights is None else z * sample.root_weights
        resid = z - q @ (z @ q)
        return float(fit.log_likelihood_at(resid.dot(resid)) - fit.nobs * centre)

    profile = np.array([log_likelihood(power) for power in POWERS])
    top = int(profile.argmax())
    bounds = POWERS[max(top - 1, 0)], POWERS[min(top + 1, len(POWERS) - 1)]
    best = scipy.optimize.minimize_scalar(
        lambda power: -log_likelihood(power), bounds=bounds, options={"xatol": 1e-7}
    )
    cut = -best.fun - scipy.special.chdtri(1, fraction("alpha", alpha)) / 2
    limits = []
    for side in (POWERS[best.x > POWERS][::-1], POWERS[best.x < POWERS]):
        outside = side[profile[np.searchsorted(POWERS, side)] < cut]
        limits.append(
            scipy.optimize.brentq(lambda p: log_likelihood(p) - cut, best.x, outside[0], xtol=1e-7)
            if len(outside)
            else math.nan
        )
    return Profile(float(best.x), limits[0], limits[1], profile)
