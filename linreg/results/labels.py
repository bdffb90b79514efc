"""The Series that holds a value for each coefficient."""

from typing import Any

import pandas as pd

from linreg.formula.spelling import find_columns


class ByCoefficient(pd.Series):
    """``[name]`` takes any spelling of a coefficient or a term. What is made from it is plain."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.index:
            columns = find_columns(list(map(str, self.index)), key)
            if columns:
                return self.iloc[columns[0] if len(columns) == 1 else columns]
        return super().__getitem__(key)
