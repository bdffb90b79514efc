"""Optional dependencies, imported on use."""

import importlib
from typing import Any

from linreg.errors import MissingExtraError

_PACKAGES = {
    "matplotlib": ("matplotlib", "plot"),
    "sklearn": ("scikit-learn", "lasso"),
    "pyarrow": ("pyarrow", "parquet"),
    "dask": ("dask", "dask"),
}


def require(module: str) -> Any:
    """Import ``module``, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package, extra = _PACKAGES[module.partition(".")[0]]
        raise MissingExtraError(
            f"This needs {package}, which is the '{extra}' extra of linreg-stats. "
            f"Install it with: pip install {package}"
        ) from error
