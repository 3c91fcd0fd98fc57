"""The trainers of identification, on a plain table."""

from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hpcgcnn.estimators.base import Estimator
from hpcgcnn.io.hdf5 import Tree, read_tree
from hpcgcnn.io.results import Summary, network_from_tree, network_tree
from hpcgcnn.report.arithmetic import network_equation
from hpcgcnn.settings.declare import IDENTIFY
from hpcgcnn.training import paper

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class GCNNRegressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A network grown by pursuit with swarms, fitted to every row of a table.

    Each argument is the setting of that name in docs/settings.md, and None is its default. After `fit` there are
    `network_` and `n_units_`; and `curves_`, which has the paper's "esr", "err" and "apress" if that was the method.
    """

    _task = IDENTIFY

    def __init__(
        self,
        *,
        method: str = "auto",
        seed: int = 0,
        activation: str | None = None,
        max_units: int | None = None,
        particles: int | None = None,
        iterations: int | None = None,
        restarts: int | None = None,
        swarm_tolerance: float | None = None,
        start_range: float | None = None,
        target_esr: float | None = None,
        apress_penalty: float | None = None,
        selection: str | None = None,
        precision: str | None = None,
        comm: "Intracomm | None" = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        with self._driver() as driver:
            deck = self._deck()
            table, targets = validate_data(self, X, y, dtype=float, order="C", multi_output=True, y_numeric=True)
            outputs = np.ascontiguousarray(targets.reshape(len(targets), -1), float)
            if deck.fit.method == "paper":
                self.network_, self.curves_ = paper.fit_table(table, outputs, deck, driver)
            else:
                from hpcgcnn.training import auto

                self.network_, self.curves_ = auto.fit_table(table, outputs, deck, driver), {}
        self.n_units_, self._flat = self.network_.n_units, targets.ndim == 1
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        y = self.network_(validate_data(self, X, dtype=float, reset=False))
        return y[:, 0] if self._flat else y

    def equation(self) -> str:
        """The network in the data's units."""
        check_is_fitted(self)
        inputs = getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.network_.n_inputs)])
        outputs = ["y"] if self._flat else [f"y{k}" for k in range(self.network_.n_outputs)]
        return network_equation(self.network_, list(inputs), outputs)

    def _stored(self) -> tuple[Tree, Summary]:
        names = self.feature_names_in_.astype(str) if hasattr(self, "feature_names_in_") else None
        model = {"kind": "table", **network_tree(self.network_), "flat": self._flat, "feature_names": names}
        return {"model": model, "curves": self.curves_}, {"units": self.n_units_}

    def _restore(self, file: h5py.File) -> None:
        model: dict[str, Any] = read_tree(file["model"])
        self.network_, self.curves_, self._flat = network_from_tree(model), read_tree(file["curves"]), model["flat"]
        self.n_units_, self.n_features_in_ = self.network_.n_units, self.network_.n_inputs
        if "feature_names" in model:
            self.feature_names_in_ = model["feature_names"].astype(object)
