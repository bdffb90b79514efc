"""One variable of a formula: evaluating it, and what it learns from the rows."""
