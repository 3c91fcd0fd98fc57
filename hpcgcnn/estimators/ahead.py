"""The pandas Series of a forecast. Programs that took the forecast for an array keep working."""

from typing import Any

import numpy as np
import pandas as pd


class Ahead(pd.Series):
    @property
    def _constructor(self) -> type["Ahead"]:
        return Ahead

    def __getitem__(self, key: Any) -> Any:
        """A whole number that is no label counts from the first horizon."""
        is_place = isinstance(key, int | np.integer) and key not in self.index
        return self.iloc[int(key)] if is_place and -len(self) <= key < len(self) else super().__getitem__(key)

    def __bool__(self) -> bool:  # type: ignore[override, misc]
        return bool(self.to_numpy())
