"""A function that was fitted to a table, exported by hpcgcnn. It needs only NumPy.

    y = predict(x)

x has a row for each point, and a column for each of INPUTS. Those in CATEGORIES hold labels, and the others numbers.
"""

import numpy as np

from hpcgcnn.export.standalone.network import Network, evaluate

INPUTS = ["x"]
OUTPUTS = ["y"]
CATEGORIES: dict[str, list[str]] = {}  # the network has an input, 1 or 0, for each
BLANKS = ("",)  # the ways to write the empty label
FLAT = True  # whether the one output is returned as a vector
NETWORK: Network = {}


def inputs(name: str, column: np.ndarray) -> np.ndarray:
    """The network's inputs for one column."""
    if name not in CATEGORIES:
        return column.astype(float)
    texts = [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in column]
    labels = ["" if text in BLANKS else text for text in texts]
    if unseen := set(labels) - set(CATEGORIES[name]):
        raise ValueError(f"{name}: the model was not fitted to {sorted(unseen)}. It knows {CATEGORIES[name]}")
    return np.equal.outer(np.array(labels, object), CATEGORIES[name]).astype(float)


def predict(x: np.ndarray) -> np.ndarray:
    """(rows, OUTPUTS). A table that has names, such as a DataFrame, gives its columns by name."""
    kind = object if CATEGORIES else float
    if set(INPUTS) <= set(getattr(x, "columns", ())):
        x = np.column_stack([np.asarray(x[name], kind) for name in INPUTS])
    x = np.asarray(x, kind)
    x = x[:, None] if x.ndim == 1 and len(INPUTS) == 1 else np.atleast_2d(x)
    if x.shape[1:] != (len(INPUTS),):
        raise ValueError(f"x must be (rows, {len(INPUTS)}), with the columns {INPUTS}, not {x.shape}")
    y = evaluate(NETWORK, np.column_stack(list(map(inputs, INPUTS, x.T))))
    return y[:, 0] if FLAT else y
