"""Correct digits on NIST's regression sets:  python benchmarks/nist.py FOLDER [ROWS]

FOLDER has a CSV file for each set, and certified.json with each one's ``formula``, and its
coefficients' ``names``, ``params`` and ``bse``. With ROWS, each set is repeated to about that many.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import linreg


def digits(got, want):
    """The fewest over the coefficients. Against a certified 0 the error is absolute."""
    errors = np.abs(got - want) / np.where(want == 0, 1, np.abs(want))
    return np.clip(-np.log10(np.nan_to_num(errors, nan=1).max() + 1e-300), 0, 15)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, rows = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    print("| set | linreg | statsmodels |\n|---|--:|--:|")
    for name, want in json.loads((folder / "certified.json").read_text()).items():
        data = pd.read_csv(folder / f"{name}.csv")
        copies, size = max(rows // len(data), 1), len(want["names"])
        shrink = np.sqrt((len(data) - size) / (copies * len(data) - size))
        params, bse = np.array(want["params"], float), np.array(want["bse"], float) * shrink
        repeated, cells = data.iloc[np.tile(np.arange(len(data)), copies)], []
        for ols in (linreg.ols, smf.ols):
            result = ols(want["formula"], repeated).fit()
            found = digits(np.array(result.params), params), digits(np.array(result.bse), bse)
            cells.append(" / ".join(f"{each:.1f}" for each in found))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
