"""Timing a case beside its peers, after checking that their answers agree."""

import gc
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parent.parent / "data"
CASES = {}


@dataclass
class Case:
    """Each call goes from the user's arguments to numbers that the others must match."""

    ours: Callable
    peers: dict = field(default_factory=dict)  # a function, or R code over the frame ``d``
    data: pd.DataFrame | None = None
    rtol: float = 1e-6


def case(function):
    """Register a function that makes a ``Case``."""
    CASES[function.__name__] = function
    return function


def best_time(call, budget=1.5):
    """The shortest of at least three calls (one, if it takes over 5 s), and the answer."""
    gc.collect()
    time.sleep(0.3)  # the last contender's threads are still spinning
    times = []
    while (len(times) < 3 and sum(times) < 5) or (sum(times) < budget and len(times) < 2000):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


R_TIMER = """
read_column <- function(name) {{
  path <- file.path("{folder}", name)
  if (file.exists(path)) readBin(path, "double", {rows}) else readLines(paste0(path, ".txt"))
}}
d <- as.data.frame(sapply(c({names}), read_column, simplify = FALSE))
f <- function() {{ {code} }}
times <- c()
while ((length(times) < 3 && sum(times) < 5) || (sum(times) < 1.5 && length(times) < 2000)) {{
  start <- Sys.time(); answer <- f()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
cat("\\n[", paste(sprintf("%.17g", c(min(times), answer)), collapse = ","), "]")
"""


def best_time_in_r(code, data):
    """The same in R, or None if R or its package is not installed."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, column in data.items():  # far quicker for R to read than a CSV
            if column.dtype.kind in "if":
                column.to_numpy(float).tofile(f"{folder}/{name}")
            else:
                Path(f"{folder}/{name}.txt").write_text("\n".join(column) + "\n")
        names = ", ".join(map(repr, data))
        script = R_TIMER.format(
            folder=Path(folder).as_posix(), rows=len(data), names=names, code=code
        )
        run = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True)
    if "there is no package" in run.stderr:
        return None
    assert not run.returncode, run.stderr
    seconds, *answer = json.loads(run.stdout.splitlines()[-1])
    return seconds, answer


def run(name, with_peers=True):
    """A row of the results' table."""
    made = CASES[name]()
    seconds, ours = best_time(made.ours)
    ratios = []
    for peer, call in made.peers.items() if with_peers else ():
        timed = best_time_in_r(call, made.data) if isinstance(call, str) else best_time(call)
        if timed is not None:
            if timed[1] is not None:
                # Peers order the coefficients in their own ways.
                pair = (np.sort(np.asarray(each, dtype=float).ravel()) for each in (ours, timed[1]))
                np.testing.assert_allclose(*pair, rtol=made.rtol, err_msg=f"{name}: {peer}")
            ratio = timed[0] / seconds
            ratios.append(f"{peer} {ratio:,.{(ratio < 10) + (ratio < 1)}f}x")
    taken = f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f}"
    return f"| {CASES[name].__doc__} | {taken} | {', '.join(ratios)} |"


def read(name):
    """One of the project's data sets."""
    return pd.read_csv(DATA / f"{name}.csv")


def numeric(rows, columns, correlation=0.0, signal=None):
    """``y`` and predictors ``x1``, ``x2``, ... of which the first ``signal`` matter."""
    rng = np.random.default_rng(rows + columns)
    x = rng.normal(size=(columns, rows))
    x = np.sqrt(1 - correlation) * x + np.sqrt(correlation) * rng.normal(size=rows)
    slopes = rng.normal(size=columns) * (np.arange(columns) < (signal or columns))
    frame = pd.DataFrame({f"x{k}": column for k, column in enumerate(x, 1)})
    return pd.concat(
        [pd.Series(1 + slopes @ x + 2 * rng.normal(size=rows), name="y"), frame], axis=1
    )


def with_labels(data, **levels):
    """The frame with text factors of these numbers of levels, which shift ``y``."""
    rng = np.random.default_rng(1)
    for name, size in levels.items():
        codes = rng.integers(size, size=len(data))
        labels = np.array([f"{name}{code:03}" for code in range(size)])
        data = data.assign(**{name: labels[codes]}, y=data.y + rng.normal(size=size)[codes])
    return data


def every_column(data):
    """The formula of ``y`` on all the others, spelled out."""
    return "y ~ " + " + ".join(data.columns.drop("y"))
