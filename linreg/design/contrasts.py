"""How the levels of a factor become columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import contrasts

from linreg import limits
from linreg.arrays import Array
from linreg.errors import DataError, LimitError, OptionError, did_you_mean, listing
from linreg.options import public
from linreg.tables.columns import Column


@public
def Treatment(reference: Any = None, *, base: Any = None) -> Any:
    """Compare each level with ``reference`` (formulaic calls it ``base``)."""
    return contrasts.TreatmentContrasts(base if reference is None else reference)


NAMED = {
    "Treatment": Treatment,
    "Sum": contrasts.SumContrasts,
    "Helmert": contrasts.HelmertContrasts,
    "Poly": contrasts.PolyContrasts,
    "Diff": contrasts.DiffContrasts,
    "contr": contrasts.ContrastsRegistry,
}


@dataclass(frozen=True)
class Factor:
    """A column that the formula declared to be a factor."""

    column: Column
    contrast: Any
    levels: Sequence[Any] | None


@public
def C(data: Column, contrasts: Any = None, *, levels: Sequence[Any] | None = None) -> Factor:
    """Treat ``data`` as a factor, with the given coding and order of levels."""
    contrast = contrasts() if callable(contrasts) else contrasts
    if isinstance(contrast, str | int | float):
        raise OptionError(
            f"The second argument of C() is a coding such as Sum or Treatment({contrast!r}), "
            f"not {contrast!r}."
        )
    return Factor(data, contrast, levels)


@dataclass(frozen=True)
class Coding:
    """Columns that each indicate one level, or else a matrix of levels by columns."""

    suffixes: Sequence[str]
    size: int
    indicated: Array | None = None
    dense: Array | None = None

    @property
    def matrix(self) -> Array:
        """Levels by columns."""
        if self.dense is not None:
            return self.dense
        return (np.arange(self.size)[:, None] == self.indicated).astype(float)

    def by_level(self, coef: Array) -> Array:
        """Coefficients, one in each row, as their effect on each level."""
        if self.dense is not None:
            return self.dense @ coef
        effects = np.zeros((self.size, coef.shape[1]))
        effects[self.indicated] = coef
        return effects

    def write(self, codes: Array, columns: Array, out: Array | None = None) -> Array:
        """The given columns, one in each row of the result, for observations with ``codes``."""
        if self.indicated is not None:
            return np.equal(self.indicated[columns, None], codes, out=out)
        assert self.dense is not None
        return self.dense.T[columns].take(codes, axis=1, out=out, mode="clip")


def full_coding(levels: Sequence[Any]) -> Coding:
    """A column for every level."""
    return Coding([f"[{level}]" for level in levels], len(levels), np.arange(len(levels)))


def reduced_coding(label: str, levels: Sequence[Any], contrast: Any) -> Coding:
    """One column fewer than there are levels, for a factor whose mean is already spanned."""
    size = len(levels)
    if contrast is None or isinstance(contrast, contrasts.TreatmentContrasts):
        reference = _reference(label, levels, contrast)
        others = [position for position in range(size) if position != reference]
        return Coding([f"[T.{levels[position]}]" for position in others], size, np.array(others))
    if isinstance(contrast, contrasts.PolyContrasts) and size > limits.POLYNOMIAL_DEGREE:
        raise LimitError(f"{label} has {size:,} levels, too many for Poly. Use another coding.")
    try:
        if not isinstance(contrast, contrasts.Contrasts):
            contrast = contrasts.CustomContrasts(contrast)
        frame = contrast.get_coding_matrix(list(levels), reduced_rank=True)
        matrix = frame.to_numpy(float)
    except (ValueError, TypeError, IndexError) as error:
        message = f"The coding of {label} does not suit its levels, {listing(levels)}: {error}"
        raise OptionError(message) from error
    if matrix.shape[1] != size - 1:
        raise OptionError(f"The coding of {label} needs {size - 1} columns for its {size} levels.")
    pattern = contrast.get_factor_format(levels, reduced_rank=True)
    return Coding([pattern.format(name="", field=c) for c in frame.columns], size, dense=matrix)


def _reference(label: str, levels: Sequence[Any], contrast: Any) -> int:
    if contrast is None or contrast.base is None:
        return 0
    if contrast.base is contrasts.TreatmentContrasts().base:
        return len(levels) - 1 if isinstance(contrast, contrasts.SASContrasts) else 0
    if contrast.base not in levels:
        raise DataError(
            f"The reference level {contrast.base!r} of {label} is not in the rows used, whose "
            f"levels are {listing(levels, 12)}.{did_you_mean(contrast.base, levels)}"
        )
    return list(levels).index(contrast.base)


def named_reference(label: str, levels: Sequence[Any], contrast: Any) -> int | None:
    """The position of the reference level, if the user asked for a treatment coding."""
    if isinstance(contrast, contrasts.TreatmentContrasts):
        return _reference(label, levels, contrast)
    return None
