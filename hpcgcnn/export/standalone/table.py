"""A function that was fitted to a table, exported by hpcgcnn. It needs only NumPy.

    y = predict(x)

x has a row for each point, and a column for each of INPUTS.
"""

import numpy as np

from hpcgcnn.export.standalone.network import Network, evaluate

INPUTS = ["x"]
OUTPUTS = ["y"]
FLAT = True  # whether the one output is returned as a vector
NETWORK: Network = {}


def predict(x: np.ndarray) -> np.ndarray:
    """(rows, OUTPUTS). A table that has names, such as a DataFrame, gives its columns by name."""
    if set(INPUTS) <= set(getattr(x, "columns", ())):
        x = np.column_stack([x[name] for name in INPUTS])
    x = np.asarray(x, float)
    x = x[:, None] if x.ndim == 1 and len(INPUTS) == 1 else np.atleast_2d(x)
    if x.shape[1:] != (len(INPUTS),):
        raise ValueError(f"x must be (rows, {len(INPUTS)}), with the columns {INPUTS}, not {x.shape}")
    y = evaluate(NETWORK, x)
    return y[:, 0] if FLAT else y
