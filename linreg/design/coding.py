"""The rule that decides, for each factor of each term, between full and reduced coding.

A term with factors a and b spans four atoms: the constant and the contrasts of a, of b and of
a:b. It contributes those that no earlier term has, and atoms that differ by one factor merge
into a piece in which that factor has a column for every level. This is the rule of patsy and
formulaic. Unlike R's, it never gives redundant columns.
"""

import functools
import itertools
from typing import NamedTuple

from linreg import limits
from linreg.errors import LimitError

Atom = frozenset[int]


class TermPlan(NamedTuple):
    """Each piece lists its variables as (position, whether its coding is reduced)."""

    pieces: tuple[tuple[tuple[int, bool], ...], ...]
    relies_on: frozenset[int]  # earlier terms that span some of its atoms


@functools.lru_cache(maxsize=256)
def plan_coding(
    terms: tuple[tuple[int, ...], ...], factors: frozenset[int], spanned: frozenset[Atom]
) -> tuple[TermPlan, ...]:
    """The pieces of each term. Terms and ``factors`` hold positions of variables.

    ``spanned`` has the atoms of the intercept and of the absorbed effects.
    """
    # A term that is itself absorbed keeps its columns, so that they can be reported as aliased.
    owners = dict.fromkeys(spanned - set(map(frozenset, terms)), -1)
    plans = []
    for number, term in enumerate(terms):
        numeric = frozenset(term) - factors
        choices = [((variable,), ()) for variable in term if variable in factors]
        if len(owners) > 2 * limits.COLUMNS or 2 ** len(choices) > 2 * limits.COLUMNS:
            raise too_many_columns()
        atoms = [numeric.union(*picked) for picked in itertools.product(*choices)]
        relies_on = frozenset(owners[atom] for atom in atoms if atom in owners) - {-1}
        fresh = [atom for atom in atoms if atom not in owners]
        owners.update(dict.fromkeys(fresh, number))
        pieces = tuple(
            tuple(
                (variable, variable in reduced) for variable in term if variable in full | reduced
            )
            for full, reduced in _merge(fresh, factors)
        )
        plans.append(TermPlan(pieces, relies_on))
    return tuple(plans)


def _merge(atoms: list[Atom], factors: frozenset[int]) -> list[tuple[Atom, Atom]]:
    """Pieces as (variables taken whole, reduced factors)."""
    pieces: dict[tuple[Atom, Atom], int] = {}
    for order, atom in enumerate(sorted(atoms, key=len)):
        full, reduced = atom - factors, atom & factors
        while partners := [
            (pieces[full, reduced - {factor}], factor)
            for factor in reduced
            if (full, reduced - {factor}) in pieces
        ]:
            factor = min(partners)[1]
            reduced -= {factor}
            del pieces[full, reduced]
            full |= {factor}
        pieces[full, reduced] = order
    return list(pieces)


def too_many_columns(detail: str = "") -> LimitError:
    """The error for a design that is too wide."""
    return LimitError(
        f"The model would have more than {limits.COLUMNS:,} columns{detail}. Cross fewer factors, "
        "merge levels, or absorb large factors after a bar: y ~ x | firm + firm:year."
    )
