"""The Series that holds a value for each coefficient."""

from typing import Any

import pandas as pd

from linreg.formula.spelling import find_columns


class ByCoefficient(pd.Series):
    """``[names]`` takes any spelling of a coefficient or a term. What is made from it is plain."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.index and (columns := self._find(key)):
            return self.iloc[columns[0] if len(columns) == 1 else columns]
        is_names = isinstance(key, list) and all(isinstance(name, str) for name in key)
        if is_names and all(found := list(map(self._find, key))):
            return self.iloc[[at for columns in found for at in columns]]
        return super().__getitem__(key)

    def _find(self, name: str) -> list[int]:
        return find_columns(list(map(str, self.index)), name)
