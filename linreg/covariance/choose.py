"""From ``cov_type`` and its keywords to a covariance."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from linreg.covariance.cluster import clustered
from linreg.covariance.covariance import Covariance, classical
from linreg.covariance.hac import newey_west
from linreg.covariance.heteroskedastic import KINDS, heteroskedastic
from linreg.errors import OptionError, listing, warn
from linreg.fit.record import Fit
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
    def of(cls, kind: str, keywords: Mapping[str, Any] | None, use_t: bool | None) -> Any:
        """Check the user's arguments."""
        kind = choice("cov_type", _SPELLINGS.get(str(kind).lower(), kind), _KEYWORDS)
        if keywords is not None and not isinstance(keywords, Mapping):
            raise OptionError("cov_kwds must be a dict, such as {'groups': 'firm'}.")
        check_keywords(f"cov_type={kind!r}", keywords or (), _KEYWORDS[kind])
        return cls(
            kind, dict(keywords or {}), choice("use_t", use_t, (True, False, None)) is not False
        )

    def estimate(self, fit: Fit) -> Covariance:
        """The covariance of this kind for ``fit``."""
        if self.kind == "nonrobust":
            return classical(fit, self.use_t)
        if self.kind == "cluster":
            covariance = clustered(fit, **self.keywords)
        elif self.kind == "HAC":
            covariance = newey_west(fit, **self.keywords)
        else:
            covariance = heteroskedastic(fit, self.kind)
        covariance = _with_notes(fit, covariance)
        return covariance if self.use_t else dataclasses.replace(covariance, df=math.inf)

    def announced(self, fit: Fit) -> Covariance:
        """``estimate``, with its notes given as warnings."""
        covariance = self.estimate(fit)
        for note in covariance.notes:
            warn(note)
        return covariance

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of ``fit`` that ask for it."""
        return {"cov_type": self.kind, "cov_kwds": self.keywords, "use_t": self.use_t}


def _with_notes(fit: Fit, covariance: Covariance) -> Covariance:
    """Let a robust covariance tell rounding from variance, and say what it cannot estimate."""
    covariance = dataclasses.replace(covariance, scale=fit.scale)
    variances, notes = covariance.variances(fit.basis.inverse), covariance.notes
    if fit.ssr and (zero := [fit.design.names[at] for at in fit.basis.kept[variances == 0]]):
        notes += (
            f"The robust variance of {listing(zero)} is 0, so there is no test: it rests on single "
            "rows or clusters, whose residuals cancel. Merge levels, or cluster differently.",
        )
    return dataclasses.replace(covariance, notes=notes)
