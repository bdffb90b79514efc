"""The ways in which users write the name of a term or a coefficient."""

import functools
import re
from collections.abc import Sequence

from linreg.formula.expression import unquote
from linreg.formula.tokens import NAME, QUOTED

_WRAPPED = re.compile(r"C\(((?:Q\('[^']*'\)|[^,()])+)(?:,.*)?\)|Q\('([^']*)'\)")
_LAG = re.compile(r"(lag|lead|diff)\((.+?)(?:, ?(?:k=)?(-?\d+|\[.*\]|range\(.*\)))?\)")
_WHOLE_LEVEL = re.compile(r"(\[(?:\w\.)?-?\d+)\.0\]")

# A quoted piece, or a name that is neither a member, a function nor a keyword.
IN_CODE = re.compile(rf"{QUOTED}|(?<![\w.]){NAME}(?![\w(]|=[^=])")


def factors(name: str) -> list[tuple[str, str]]:
    """Each variable of an interaction with its suffix, as in ``("C(g)", "[T.a]")``."""
    found, depth, start, suffix, is_quoted = [], 0, 0, None, False
    for at, character in enumerate(name + ":"):
        if at == len(name) or (character == ":" and not depth and not is_quoted):
            cut = at if suffix is None else suffix
            found.append((name[start:cut], name[cut:at]))
            start, suffix = at + 1, None
        elif character == "`" and not depth:
            is_quoted = not is_quoted
        elif not is_quoted and character in "([":
            suffix = at if character == "[" and not depth and suffix is None else suffix
            depth += 1
        elif not is_quoted and character in ")]":
            depth = max(depth - 1, 0)
    return found


@functools.lru_cache(maxsize=4096)
def squeezed(text: str) -> str:
    """Text without spaces or backticks, so that ``I(x^2)`` matches ``I(x ** 2)``."""
    return re.sub(r"[\s`]", "", text).replace("^", "**").replace('"', "'")


@functools.lru_cache(maxsize=4096)
def bare(variable: str) -> str:
    """A variable's name without spaces, and without ``C()`` or ``Q()`` around a column."""
    text = squeezed(variable)
    while match := _WRAPPED.fullmatch(text):
        text = match[1] or match[2] or ""
    return text


def written_factors(name: str) -> list[tuple[str, str]]:
    """Each variable of a name with its suffix, without spaces, ``C()`` or ``Q()``."""
    return [(bare(variable), squeezed(suffix)) for variable, suffix in factors(name)]


def plain_factors(name: str) -> list[tuple[str, str]]:
    """Each variable of a name in its canonical spelling: ``lag(x)``, and ``[T.2]`` for 2.0."""
    return [one_lag(v, _WHOLE_LEVEL.sub(r"\1]", suffix)) for v, suffix in written_factors(name)]


def one_lag(variable: str, suffix: str) -> tuple[str, str]:
    """``lag(x, 1)``, ``lag(x, k=1)``, ``lead(x, -1)`` and ``lag(x, [1, 2])[1]`` are ``lag(x)``."""
    if not (match := _LAG.fullmatch(variable)):
        return variable, suffix
    function, inner, k = match[1], match[2], match[3] or "1"
    if not re.fullmatch(r"-?\d+", k):
        if not re.fullmatch(r"\[-?\d+\]", suffix):
            return variable, suffix
        k, suffix = suffix[1:-1], ""
    if function != "diff" and int(k) < 0:
        function, k = "lag" if function == "lead" else "lead", k[1:]
    return f"{function}({inner}{'' if k == '1' else f', {k}'})", suffix


def column_factors(name: str) -> list[tuple[str, str]]:
    """Each variable of a name, with a function of one column, such as ``log(x)``, as ``x``."""
    found = []
    for variable, suffix in factors(name):
        pieces = {piece for piece in IN_CODE.findall(variable) if piece[0] not in "'\""}
        columns = pieces - {"np", "True", "False"}
        is_function = variable.endswith(")") and len(columns) == 1
        column = bare(unquote(columns.pop()) if is_function else variable)
        found.append((column, _WHOLE_LEVEL.sub(r"\1]", squeezed(suffix))))
    return found


def find_columns(names: Sequence[str], wanted: str, by_column: bool = True) -> list[int]:
    """The coefficient that is meant, or else all those of the term; none if there is doubt.

    With ``by_column``, ``x`` means a function of x if the model has one and not x itself.
    """
    if wanted in names:
        return [names.index(wanted)]
    forms = [(written_factors, written_factors), (plain_factors, plain_factors)]
    for asked, form in [*forms, (plain_factors, column_factors)] if by_column else forms:
        key = sorted(asked(wanted))
        known = [sorted(form(name)) for name in names]
        if alike := [at for at, own in enumerate(known) if own == key]:
            rivals = [at for at, own in enumerate(known) if _term(own) == _term(key)]
            is_clear = len(alike) == 1 and (form is asked or _is_one_term(names, rivals))
            return alike if is_clear else []
        if whole := [at for at, own in enumerate(known) if _term(own) == key]:
            return whole if _is_one_term(names, whole) else []
    return []


def _term(parts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(variable, "") for variable, _ in parts]


def _is_one_term(names: Sequence[str], columns: list[int]) -> bool:
    return len({frozenset(_term(written_factors(names[at]))) for at in columns}) == 1
