"""``compare``."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from linreg.choices import (
    Beneath,
)
from linreg.errors import LimitError, OptionError
from linreg.options import choice, fraction, public, whole
from linreg.render.table import FormattedTable
from linreg.results.base import Result
from linreg.results.bootstrap import BootstrapResult
from linreg.results.comparison import Layout, ModelColumn, side_by_side
from linreg.results.many import GroupFits, ManyFits
from linreg.results.search import Search
from linreg.results.several import SeveralResults

Names = str | Sequence[str]
_MOST_GROUPS = 1000
Fitted = Result | GroupFits | BootstrapResult | Search | SeveralResults[Any]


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
        Of any kind. A dict's keys name the columns. Groups, responses and quantiles get a column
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
    digits = whole("digits", digits, 1, 16)
    headers, columns = _columns([results, *more] if more else results, digits)
    if not columns or (names is not None and len(names) != len(columns)):
        raise OptionError(
            f"compare needs one result or more, and a name for each of its {len(columns)} columns."
        )
    layout = Layout(
        rename or {},
        None if keep is None else _listed(keep),
        _listed(drop),
        _listed(order),
        choice("show", show, Beneath | None),
        choice("stars", stars, (True, False)),
        digits,
        fraction("alpha", alpha),
    )
    return FormattedTable(
        side_by_side(
            columns, list(map(str, headers if names is None else names)), layout, caption, label
        )
    )


def _columns(given: Any, digits: int) -> tuple[list[str], list[ModelColumn]]:
    """The header and the column of each fit."""
    if not isinstance(given, Iterable) or isinstance(given, SeveralResults | ManyFits):
        given = [given]
    headers: list[str] = []
    columns = []
    for name, each in given.items() if isinstance(given, Mapping) else ((None, e) for e in given):
        for part, column in _parts(each, digits):
            columns.append(column)
            if name is None:
                headers.append(str(part) if isinstance(each, GroupFits) else f"({len(columns)})")
            else:
                headers.append(str(name) if part is None else f"{name}: {part}")
    return headers, columns


def _parts(fitted: object, digits: int) -> list[tuple[object, ModelColumn]]:
    if isinstance(fitted, GroupFits):
        if len(fitted) > _MOST_GROUPS:
            raise LimitError(
                f"A table can hold {_MOST_GROUPS} groups, not {len(fitted):,}. Use tidy()."
            )
        return list(fitted._columns(digits))
    if isinstance(fitted, SeveralResults):
        return [(key, result._column(digits)) for key, result in fitted.items()]
    result = fitted.best if isinstance(fitted, Search) else fitted
    if not isinstance(result, Result | BootstrapResult):
        raise OptionError(
            f"compare takes results, not a {type(result).__name__}. Call .fit() on a model, or "
            "take one window with [label]."
        )
    return [(None, result._column(digits))]


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
