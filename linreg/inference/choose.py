"""From ``cov_type`` and its keywords to a covariance."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from linreg.errors import OptionError
from linreg.fit.record import Fit
from linreg.inference.cluster import clustered
from linreg.inference.covariance import Covariance, classical
from linreg.inference.hac import newey_west
from linreg.inference.heteroskedastic import KINDS, heteroskedastic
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
        return covariance if self.use_t else dataclasses.replace(covariance, df=math.inf)
