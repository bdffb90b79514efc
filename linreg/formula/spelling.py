"""The ways in which users write the name of a term or a coefficient."""

import re
from collections.abc import Sequence

_WRAPPED = re.compile(r"C\(((?:Q\('[^']*'\)|[^,()])+)(?:,.*)?\)|Q\('([^']*)'\)")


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


def squeezed(text: str) -> str:
    """A form in which ``I(x^2)`` as typed and the label ``I(x ** 2)`` are the same."""
    return re.sub(r"[\s`]", "", text).replace("^", "**").replace('"', "'")


def bare(variable: str) -> str:
    """Squeezed, and without a ``C()`` or a ``Q()`` around a column."""
    text = squeezed(variable)
    while match := _WRAPPED.fullmatch(text):
        text = match[1] or match[2] or ""
    return text


def plain_factors(name: str) -> list[tuple[str, str]]:
    """``factors``, in the form that all spellings share."""
    return [(bare(variable), squeezed(suffix)) for variable, suffix in factors(name)]


def find_columns(names: Sequence[str], wanted: str) -> list[int]:
    """The coefficient that is meant, or else all those of the term; none if there is doubt."""
    if wanted in names:
        return [names.index(wanted)]
    key = sorted(plain_factors(wanted))
    known = [sorted(plain_factors(name)) for name in names]
    if alike := [at for at, own in enumerate(known) if own == key]:
        return alike if len(alike) == 1 else []
    return [at for at, own in enumerate(known) if [(v, "") for v, _ in own] == key]
