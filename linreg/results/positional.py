"""pandas objects for the places where statsmodels gives arrays.

A ported script indexes them by position, and plain pandas would silently look up a label.
"""

from typing import Any

import numpy as np
import pandas as pd

from linreg.errors import OptionError


class PositionalSeries(pd.Series):
    """Integers are positions, unless they can only be labels. If they can be both, it asks."""

    def __getitem__(self, key: Any) -> Any:
        is_integers = isinstance(key, int | np.integer | list | np.ndarray)
        if not is_integers or (places := np.asarray(key)).dtype.kind not in "iu":
            return super().__getitem__(key)
        if ((places < -len(self)) | (places >= len(self))).any():
            return super().__getitem__(key)
        if self.index.dtype.kind in "iuf":
            places = places.ravel()
            if ((self.index[places] != places) & np.isin(places, self.index)).any():
                raise OptionError(
                    f"[{key}] could be a position or a row's label, and here they differ. "
                    "Use .iloc[...] for a position or .loc[...] for a label."
                )
        return self.iloc[key]


class PositionalFrame(pd.DataFrame):
    """With columns that are all text, so that ``[1]`` and ``[:, 0]`` can only be positions."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer | tuple):
            return self.to_numpy()[key]
        return super().__getitem__(key)
