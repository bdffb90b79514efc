"""The sizes past which input is refused. docs/formulas.md lists them for users."""

TERMS = 10_000
COLUMNS = 10_000
LEVELS = 5_000
NESTING = 100
FORMULA_CHARACTERS = 1_000_000
POLYNOMIAL_DEGREE = 100
# Squares of anything larger or smaller leave the range of float64.
MAGNITUDE = 1e140
# Numbers in one matrix that has to be held whole: 8 GB.
CELLS = 1_000_000_000
RESAMPLES = 10_000_000
REPEATS = 1_000
# What frequency weights may add up to, where the rows themselves have to be repeated.
REPEATED_ROWS = 100_000_000
WAYS_OF_CLUSTERING = 4
