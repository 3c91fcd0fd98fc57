"""The size of errors."""

import numpy as np


def rmse(errors: np.ndarray) -> float:
    """NaN if there are none. The squares stay finite in any units."""
    largest = float(np.abs(errors).max()) if errors.size else np.nan
    return largest * float(np.sqrt(np.mean((errors / largest) ** 2))) if 0 < largest < np.inf else largest
