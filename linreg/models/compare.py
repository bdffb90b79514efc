"""``compare``."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from linreg.choices import (
    Beneath,
)
from linreg.errors import OptionError
from linreg.options import choice, fraction, public, whole
from linreg.render.table import FormattedTable
from linreg.results.base import Result
from linreg.results.bootstrap import BootstrapResult
from linreg.results.comparison import Layout, side_by_side
from linreg.results.search import Search
from linreg.results.several import SeveralResults

Names = str | Sequence[str]
Fitted = Result | BootstrapResult | Search | SeveralResults[Any]


@public
def compare(
    results: Fitted | Iterable[Fitted] | Mapping[str, Fitted],
    *more: Fitted,
    names: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    keep: Names | None = None,
    drop: Names = (),
    order: Names = (),
    show: Beneath | None = "se",
    stars: bool = False,
    digits: int = 3,
    alpha: float = 0.05,
    caption: str = "",
    label: str | None = None,
) -> FormattedTable:
    """Set fits side by side, as in a paper.

    Parameters
    ----------
    results : list or dict of results
        Of any kind. A dict's keys name the columns. Several responses or quantiles get a column
        each, a search gives its best model, and a bootstrap its own errors, stars and intervals.
    *more
        Results may also be given one by one.
    names : list of str, optional
        A name for each column.
    rename : dict, optional
        New labels for terms or coefficients.
    keep, drop, order : str or list of str
        The terms or coefficients to show, to hide, and to put first.
    show : {"se", "ci", "t", None}
        What stands under each estimate.
    stars : bool
        Mark p below 0.05, 0.01 and 0.001.
    digits : int
        Significant digits.
    alpha : float
        One minus the level of the intervals.
    caption, label : str
        The title, and the label for a reference in LaTeX or HTML.

    Returns
    -------
    FormattedTable
        With ``as_text``, ``as_markdown``, ``as_html``, ``as_latex`` and ``as_csv``.

    Examples
    --------
    >>> fits = [ols(f, auto).fit() for f in ("mpg ~ year", "mpg ~ year + horsepower")]
    >>> print(compare(fits, keep="year", stars=True))
                         (1)         (2)
    ---------------------------------------
    year               1.23***     0.657***
                      (0.0874)    (0.0663)
    ---------------------------------------
    ...
    """
    given: Any = results
    if more or not isinstance(given, Iterable) or isinstance(given, SeveralResults):
        given = [given, *more]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    headers: list[str] = []
    fits: list[Result | BootstrapResult] = []
    for name, each in named:
        each = each.best if isinstance(each, Search) else each
        for part, result in each.items() if isinstance(each, SeveralResults) else [(None, each)]:
            if not isinstance(result, Result | BootstrapResult):
                raise OptionError(
                    f"compare takes results, not a {type(result).__name__}. Call .fit() on a model."
                )
            fits.append(result)
            own = str(name) if part is None else f"{name}: {part}"
            headers.append(f"({len(fits)})" if name is None else own)
    if not fits or (names is not None and len(names) != len(fits)):
        raise OptionError(
            f"compare needs one result or more, and a name for each; there are {len(fits)} columns."
        )
    layout = Layout(
        rename or {},
        None if keep is None else _listed(keep),
        _listed(drop),
        _listed(order),
        choice("show", show, Beneath | None),
        choice("stars", stars, (True, False)),
        whole("digits", digits, 1, 16),
        fraction("alpha", alpha),
    )
    columns = [result._column(layout.digits) for result in fits]
    return FormattedTable(
        side_by_side(
            columns, list(map(str, headers if names is None else names)), layout, caption, label
        )
    )


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
