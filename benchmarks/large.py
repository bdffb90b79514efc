"""Absorbed effects and data beyond memory."""

import atexit
import shutil
import tempfile

import numpy as np
import pandas as pd
import pyarrow.parquet
import pyfixest
from harness import Case, case, numeric

import linreg


def absorbed(worker, firm):
    data = numeric(len(worker), 3).assign(worker=worker, firm=firm)
    data["x1"] += np.cos(data.firm)
    data["y"] += np.sin(data.worker) + np.cos(data.firm)
    formula = "y ~ x1 + x2 + x3 | worker + firm"
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    peers = {
        "pyfixest": lambda: pyfixest.feols(
            formula, data, vcov={"CRV1": "firm"}, fixef_rm="singleton"
        ).se(),
        "R fixest": f"fixest::se(fixest::feols({formula}, d, cluster = ~firm, nthreads = 2))",
    }
    return Case(lambda: linreg.ols(formula, data).fit(**options).bse, peers, data, 1e-4)


@case
def absorb():
    """1,000,000 rows, 50,000 and 2,000 levels absorbed, clusters"""
    rng = np.random.default_rng(0)
    return absorbed(rng.integers(50_000, size=10**6), rng.integers(2000, size=10**6))


@case
def absorb_sparse():
    """The same, where a worker is at another firm in 2% of the rows"""
    rng = np.random.default_rng(0)
    worker = np.arange(10**6) // 20
    moved = rng.random(10**6) < 0.02
    made = absorbed(worker, (worker // 25 + moved * rng.integers(-20, 20, size=10**6)) % 2000)
    # pyfixest does not converge here, and fixest stops early under its default tolerance.
    del made.peers["pyfixest"]
    made.peers["R fixest"] = made.peers["R fixest"].replace(
        "nthreads", "fixef.tol = 1e-9, nthreads"
    )
    return made


@case
def parquet():
    """Parquet, 10,000,000 rows, 11 of 16 columns"""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    for number in range(10):
        numeric(1_000_000 + number, 15).to_parquet(f"{folder}/{number}.parquet")
    columns = ["y", *(f"x{k}" for k in range(1, 11))]

    def only_read():
        pyarrow.parquet.read_table(folder, columns=columns)

    def only_read_frame():
        pd.read_parquet(folder, columns=columns)

    return Case(
        lambda: linreg.ols(f"y ~ {' + '.join(columns[1:])}", folder).fit().bse,
        {"only reading, pyarrow": only_read, "only reading, pandas": only_read_frame},
    )
