"""What ``compare`` calls coefficients, responses and absorbed effects, after renaming."""

from collections.abc import Mapping, Sequence

from linreg.design.design import Design
from linreg.errors import FormulaError, did_you_mean, listing
from linreg.formula.spelling import bare, factors


class Titles:
    """The most particular name wins: a coefficient's, a term's, then a variable's and a level's."""

    def __init__(self, rename: Mapping[str, str], designs: Sequence[Design]) -> None:
        self._rename = {str(old): str(new) for old, new in rename.items()}
        self._bare = {bare(old): new for old, new in self._rename.items()}
        parts = {
            part
            for design in designs
            for name in (*design.names, *design.formula.effects)
            for part in factors(name)
        }
        known = {
            spelling
            for variable, suffix in parts | {(design.response, "") for design in designs}
            for spelling in (bare(variable), bare(bare(variable) + suffix), bare(_level(suffix)))
        }
        known |= {bare(variable + suffix) for variable, suffix in parts}
        for old in self._rename:
            if bare(old) not in known and not any(design.find(old) for design in designs):
                raise unknown_term(old, designs)

    def of_variable(self, variable: str) -> str:
        """Its new name, or else its own."""
        return self._rename.get(variable) or self._bare.get(bare(variable), variable)

    def _of_factor(self, variable: str, suffix: str) -> str:
        for spelling in (variable + suffix, bare(variable) + suffix) if suffix else ():
            if spelling in self._rename:
                return self._rename[spelling]
        if (level := _level(suffix)) in self._rename:
            suffix = suffix.removesuffix(f"{level}]") + f"{self._rename[level]}]"
        return self.of_variable(variable) + suffix

    def of_coefficients(self, design: Design) -> list[list[str]]:
        """For each, the title of each part of its interaction."""
        parts = list(map(factors, design.names))
        titles = [[self._of_factor(*part) for part in own] for own in parts]
        found = [(design.find(old), old, new) for old, new in self._rename.items()]
        for columns, old, new in sorted(found, key=lambda each: -len(each[0])):
            for at in columns:
                suffixes = "".join(suffix for _, suffix in parts[at])
                if len(columns) == 1 and (old in design.named or "[" in old or not suffixes):
                    titles[at] = [new]
                elif len(parts[at]) > 1:
                    titles[at] = [new + suffixes]
        return titles

    def of_effects(self, design: Design) -> dict[frozenset[str], str]:
        """The title of each absorbed effect, by what stays of it in any order."""
        titles = [
            [self._of_factor(variable.strip("`"), suffix) for variable, suffix in factors(effect)]
            for effect in design.formula.effects
        ]
        return {frozenset(map(bare, parts)): ":".join(parts) for parts in titles}


def _level(suffix: str) -> str:
    return suffix[1:-1].removeprefix("T.").removeprefix("S.")


def unknown_term(name: str, designs: Sequence[Design]) -> FormulaError:
    """For a name that none of the designs has."""
    known = list(dict.fromkeys(key for design in designs for key in design.named))
    return FormulaError(
        f"No model has a term or coefficient {name!r}.{did_you_mean(name, known)} "
        f"They have {listing(known, 12)}."
    )
