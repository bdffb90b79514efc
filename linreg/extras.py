"""Optional and slow dependencies, imported on use."""

import importlib
from typing import Any

from linreg.errors import MissingExtraError

_PACKAGES = {
    "matplotlib": ("matplotlib", "plot"),
    "sklearn": ("scikit-learn", "lasso"),
    "pyarrow": ("pyarrow", "parquet"),
    "dask": ("dask", "dask"),
    "docx": ("python-docx", "word"),
    "openpyxl": ("openpyxl", "excel"),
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


class OnUse:
    """A module, or a name in one, that is imported when it is first called or looked into."""

    def __init__(self, module: str, name: str | None = None) -> None:
        self._path = module, name

    def _target(self) -> Any:
        module, name = self._path
        return (
            getattr(importlib.import_module(module), name)
            if name
            else importlib.import_module(module)
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._target(), name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._target()(*arguments, **keywords)
