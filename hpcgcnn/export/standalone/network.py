"""What the modules of a table's model and of a forecaster both hold."""

import numpy as np

Network = dict[str, list]  # type: ignore[type-arg]


def evaluate(network: Network, x: np.ndarray) -> np.ndarray:
    """bias + direct x + output_weights g(thresholds + weights x), from (rows, inputs) to (rows, outputs)."""
    z = x @ np.reshape(network["weights"], (-1, x.shape[1])).T + network["thresholds"]
    kinds = np.array(network["activations"], str)
    z = np.where(kinds == "saturating", np.clip(z, -1, 1), np.where(kinds == "tanh", np.tanh(z), z))
    z = np.where(kinds == "square", z * z, np.where(kinds == "cube", z * z * z, z))
    return x @ np.array(network["direct"]).T + network["bias"] + z @ np.array(network["output_weights"]).T
