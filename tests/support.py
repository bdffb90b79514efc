"""What the tests share."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linreg import LinregError, LinregWarning

ROOT = Path(__file__).parent.parent
R = json.loads((ROOT / "tests" / "reference" / "values.json").read_text())
NEW_CARS = pd.DataFrame(
    {
        "horsepower": [40, 100, 240],
        "weight": [2000, 3000, 5200],
        "origin": [1, 2, 3],
        "year": [70, 76, 82],
        "acceleration": [10, 15, 20],
    }
)


def close(got, want, rtol=1e-9, atol=0.0):
    """Relative agreement, with NaN in the same places."""
    got, want = np.asarray(got, dtype=float), np.asarray(want, dtype=float)
    np.testing.assert_allclose(got.squeeze(), want.squeeze(), rtol=rtol, atol=atol)


def small(**changes):
    """Eight rows with two numbers and two factors."""
    columns = {
        "y": [1.0, 3, 2, 5, 4, 7, 9, 8],
        "x": [1.0, 2, 3, 4, 5, 6, 7, 8],
        "z": [2.0, 1, 4, 3, 7, 5, 6, 9],
        "g": list("abcabcab"),
        "h": list("uuuuvvvv"),
    }
    return pd.DataFrame(columns | changes)


def panel(rows=600, seed=0):
    """Seeded data with two numbers, two factors, weights and clusters."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(5, 2, rows), "z": rng.uniform(1, 9, rows)})
    data["g"], data["h"] = rng.choice(list("abcd"), rows), rng.choice(list("uvw"), rows)
    data["w"], data["firm"] = rng.uniform(0.5, 2, rows), rng.integers(40, size=rows)
    data["y"] = 3 + data.x - 0.5 * data.z + (data.g == "b") + rng.normal(size=rows)
    return data


def lstsq(y, *columns):
    """Coefficients on an intercept and ``columns``, by numpy."""
    matrix = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    return np.linalg.lstsq(matrix, np.asarray(y, dtype=float), rcond=None)[0]


@contextmanager
def refused(*phrases):
    """Expect our error, with each phrase in its message."""
    with pytest.raises(LinregError) as caught:
        yield caught
    for phrase in phrases:
        assert phrase in str(caught.value)


@contextmanager
def warned(*phrases):
    """Expect our warning, with each phrase in it, pointing at the test's own line."""
    with pytest.warns(LinregWarning) as caught:
        yield caught
    ours = [each for each in caught if each.category is LinregWarning]
    assert all(Path(each.filename).name.startswith("test_") for each in ours)
    for phrase in phrases:
        assert any(phrase in str(each.message) for each in ours), [str(w.message) for w in ours]
