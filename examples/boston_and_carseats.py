"""Many predictors, variance inflation, a curve tested with anova, and a table for a report."""

from pathlib import Path

import pandas as pd

from linreg import anova, compare, ols

DATA = Path(__file__).parents[1] / "data"
boston, carseats = pd.read_csv(DATA / "Boston.csv"), pd.read_csv(DATA / "Carseats.csv")

# A dot stands for every other column.
everything = ols("medv ~ .", boston).fit()
print(everything.summary(), end="\n\n")

# A VIF says how much of a coefficient's variance is due to the other predictors. Tax and highway
# access move together, so their standard errors are about three times what they could be.
print(everything.diagnostics.vif().nlargest(3, "gvif"), end="\n\n")

# Two weak terms may still matter together, so test them together before dropping both.
leaner = everything.update(". ~ . - age - indus")
print(anova(leaner, everything), end="\n\n")

# Is the effect of lstat a straight line? The square is needed; the cube adds far less.
square = leaner.update(". ~ . + I(lstat**2)")
print(anova(leaner, square, square.update(". ~ . + I(lstat**3)")), end="\n\n")

# Text columns are factors. Type II tests each term as a whole, after those that do not hold it.
sales = ols("Sales ~ Price + CompPrice + ShelveLoc + Age + Income * Advertising", carseats).fit()
print(anova(sales, typ=2), end="\n\n")
print(sales.marginal_means("ShelveLoc"), end="\n\n")

# The same table also has as_markdown(), as_html(), as_latex() and as_csv().
table = compare(
    {"Linear": leaner, "Curved": square, "Curved, robust": square.get_robustcov_results("HC3")},
    keep=["lstat", "I(lstat**2)", "rm", "nox"],
    rename={"lstat": "Lower status (%)", "I(lstat**2)": "Its square", "rm": "Rooms", "nox": "NOx"},
    stars=True,
    caption="Median house value, in thousands of dollars",
)
print(table)
