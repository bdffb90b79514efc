"""Errors, warnings and the phrases that their messages share."""

import difflib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from linreg.caller import user_frame


class LinregError(ValueError):
    """The root of every error that linreg raises.

    Examples
    --------
    >>> try:
    ...     ols("mpg ~ wieght", auto)
    ... except LinregError as error:
    ...     print(error)
    The data has no column 'wieght'. Did you mean 'weight'?
    """


class FormulaError(LinregError):
    """The formula cannot be read, or names something that does not exist."""


class DataError(LinregError):
    """The data cannot be used as it is."""


class OptionError(LinregError, TypeError):
    """A keyword or its value is not one that the call takes."""


class LimitError(LinregError):
    """The input is past one of the stated limits."""


class ConvergenceError(LinregError):
    """A method could not reach the answer."""


class UnavailableError(LinregError, AttributeError):
    """What was asked for is not defined for this fit, so ``hasattr`` says that it is not there."""


class MissingExtraError(LinregError, ImportError):
    """An optional dependency is not installed."""


class LinregWarning(UserWarning):
    """The root of every warning that linreg gives."""


def warn(message: str) -> None:
    """Give a warning that points at the user's line."""
    warnings.warn(message, LinregWarning, stacklevel=user_frame()[1])


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Turn an error of the file system into ours."""
    try:
        yield
    except OSError as error:
        raise DataError(f"{str(path)!r} cannot be written: {error.strerror or error}.") from error


def listing(values: Sequence[Any], most: int = 6, total: int | None = None) -> str:
    """The first few values, quoted, and a count of the others."""
    shown = ", ".join(_shorten(repr(value)) for value in values[:most])
    others = (len(values) if total is None else total) - min(most, len(values))
    return f"{shown} and {others:,} more" if others else shown


def count(number: int, noun: str) -> str:
    """``1 row`` or ``2 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: Any, choices: Iterable[Any]) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing."""
    by_text = {str(choice).casefold(): choice for choice in islice(choices, 20_000)}
    nearest = difflib.get_close_matches(str(word).casefold(), by_text, n=1)
    return f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""


def choices_hint(word: Any, choices: Sequence[Any], total: int | None = None) -> str:
    """The nearest choice and a list of them, with a space before."""
    return f"{did_you_mean(word, choices)} There are {listing(choices, 12, total)}."


def confidence(alpha: float) -> str:
    """The level of an interval, as ``95%``."""
    return f"{100 - 100 * alpha:g}%"


def _shorten(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
