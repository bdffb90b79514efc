"""A formula and a table to row blocks of the design matrix."""
