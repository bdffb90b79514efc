"""From ``cov_type`` and its keywords to a covariance."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from linreg.covariance.cluster import clustered
from linreg.covariance.covariance import Covariance, classical
from linreg.covariance.hac import newey_west
from linreg.covariance.heteroskedastic import KINDS, heteroskedastic
from linreg.errors import OptionError, UnavailableError, listing, warn
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.options import check_keywords, choice

_KEYWORDS: dict[str, tuple[str, ...]] = {
    "nonrobust": (),
    **dict.fromkeys(KINDS, ()),
    "HAC": ("maxlags", "use_correction"),
    "cluster": ("groups", "use_correction"),
}
_SPELLINGS = {kind.lower(): kind for kind in _KEYWORDS}


@dataclasses.dataclass(frozen=True)
class CovarianceChoice:
    """Checked before the fit, so that a slip does not cost a pass over the data."""

    kind: str = "nonrobust"
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    use_t: bool = True

    @classmethod
    def of(
        cls, kind: str, keywords: Mapping[str, Any] | None, use_t: bool | None
    ) -> "CovarianceChoice":
        """Check the user's arguments."""
        kind = choice("cov_type", _SPELLINGS.get(str(kind).lower(), kind), _KEYWORDS)
        if keywords is not None and not isinstance(keywords, Mapping):
            raise OptionError("cov_kwds must be a dict, such as {'groups': 'firm'}.")
        check_keywords(f"cov_type={kind!r}", keywords or (), _KEYWORDS[kind])
        return cls(
            kind, dict(keywords or {}), choice("use_t", use_t, (True, False, None)) is not False
        )

    def estimate(self, observed: Observations, own: Covariance | None = None) -> Covariance:
        """The covariance of this kind. ``own`` is the one that the estimator's model implies."""
        fit = observed.estimate
        if self.kind == "nonrobust":
            covariance = own or classical(fit)
        elif self.kind == "cluster":
            covariance = _with_notes(fit, clustered(observed, **self.keywords))
        elif self.kind == "HAC":
            covariance = _with_notes(fit, newey_west(observed, **self.keywords))
        elif fit.equations is None or self.kind in ("HC0", "HC1"):
            covariance = _with_notes(fit, heteroskedastic(observed, self.kind))
        else:
            raise UnavailableError(f"{self.kind} rests on the leverage of least squares. Use HC1.")
        return covariance if self.use_t else dataclasses.replace(covariance, df=math.inf)

    def announced(self, observed: Observations, own: Covariance | None = None) -> Covariance:
        """``estimate``, with its notes given as warnings."""
        covariance = self.estimate(observed, own)
        for note in covariance.notes:
            warn(note)
        return covariance

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of ``fit`` that ask for it."""
        return {"cov_type": self.kind, "cov_kwds": self.keywords, "use_t": self.use_t}


def _with_notes(fit: Estimate, covariance: Covariance) -> Covariance:
    """Let a robust covariance tell rounding from variance, and say what it cannot estimate."""
    covariance = dataclasses.replace(covariance, scale=fit.scale)
    variances, notes = covariance.variances(fit.basis.inverse), covariance.notes
    if fit.ssr and (zero := [fit.design.names[at] for at in fit.basis.kept[variances == 0]]):
        notes += (
            f"The robust variance of {listing(zero)} is 0, so there is no test: it rests on single "
            "rows or clusters, whose residuals cancel. Merge levels, or cluster differently.",
        )
    return dataclasses.replace(covariance, notes=notes)
