"""Checks on keywords and their values."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np

from linreg.errors import OptionError, did_you_mean, listing

Public = TypeVar("Public", bound=Callable[..., Any])

# Keywords of other packages, or of a neighbouring call, that spelling alone would not mend.
_ADVICE = {
    "weights": "Weights belong to the model: ols(formula, data, weights=...).",
    "groups": "Give clusters as fit(cov_type='cluster', cov_kwds={'groups': ...}).",
    "maxlags": "Give lags as fit(cov_type='HAC', cov_kwds={'maxlags': ...}).",
    "robust": "Choose the covariance when fitting: fit(cov_type='HC3').",
    "subset": "A subset belongs to the model: ols(formula, data, subset=...).",
    "figsize": "Make a figure of that size, and pass its axes as ax=.",
    "newdata": "Pass the new rows first, without a keyword.",
    "random_state": "Did you mean 'seed'?",
    "level": "Did you mean 'alpha'? It is 1 minus the level.",
}


def public(target: Public) -> Public:
    """Make a function, or each public method of a class, refuse unknown keywords helpfully."""
    if inspect.isclass(target):
        for name, member in list(vars(target).items()):
            if inspect.isfunction(member) and (name[0] != "_" or name in ("__init__", "__call__")):
                setattr(target, name, public(member))
        return cast(Public, target)
    code = target.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return target
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    known = [name for name in names if name != "self"]
    label = (
        target.__qualname__.removesuffix(".__init__").removesuffix(".__call__").rpartition(".")[2]
        + "()"
    )

    @functools.wraps(target)
    def checked(*args: Any, **keywords: Any) -> Any:
        if keywords:
            check_keywords(label, keywords, known)
        return target(*args, **keywords)

    return cast(Public, checked)


def check_keywords(label: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of ``given`` that is not ``known``."""
    for name in given:
        if name not in known:
            advice = f" {_ADVICE[name]}" if name in _ADVICE else did_you_mean(name, known)
            takes = listing(list(known), 12) or "none"
            raise OptionError(f"{label} has no keyword {name!r}.{advice} It takes {takes}.")


def choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """``value``, if it is one of ``choices``."""
    if isinstance(value, str | Integral | None) and value in choices:
        return value
    raise OptionError(
        f"{name}={value!r} is not known.{did_you_mean(value, choices)} "
        f"Choose from {listing(list(choices), 12)}."
    )


def fraction(name: str, value: Any) -> float:
    """``value``, if it is strictly between 0 and 1."""
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    raise OptionError(f"{name} must be a number between 0 and 1, not {value!r}.")


def positive(name: str, value: Any) -> float:
    """``value``, if it is a finite number above 0."""
    if isinstance(value, Real) and 0 < float(value) < float("inf"):
        return float(value)
    raise OptionError(f"{name} must be a number above 0, not {value!r}.")


def whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """``value``, if it is a whole number in range."""
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    if is_whole and value >= least and (most is None or value <= most):
        return int(value)
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")


def generator(seed: Any) -> np.random.Generator:
    """The random numbers of a seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise OptionError(f"seed must be a whole number from 0, not {seed!r}.") from error
