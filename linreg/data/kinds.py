"""What users may pass as data, as types."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


@runtime_checkable
class Frame(Protocol):
    """A table or query of polars, pyarrow, Dask or DuckDB, none of which is imported for this."""

    @property
    def columns(self) -> object: ...


@runtime_checkable
class Dataset(Protocol):
    """A pyarrow dataset."""

    @property
    def schema(self) -> object: ...


InMemory: TypeAlias = (
    pd.DataFrame | Frame | Mapping[Any, Any] | pd.Series | np.ndarray | Sequence[Any]
)
Data: TypeAlias = InMemory | Dataset | str | os.PathLike[str] | Callable[[], object]
# A column's name, a Series that is matched by index, or an array that is matched by position.
PerRow: TypeAlias = str | pd.Series | ArrayLike
Seed: TypeAlias = int | np.random.Generator | None
Time: TypeAlias = str | Literal[True]
Clusters: TypeAlias = PerRow | Sequence[PerRow] | pd.DataFrame


@runtime_checkable
class Splitter(Protocol):
    """A cross-validator of scikit-learn."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[Any, Any]]: ...

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int: ...
