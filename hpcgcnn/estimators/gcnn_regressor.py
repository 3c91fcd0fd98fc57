"""The trainers of identification, on a plain table."""

from typing import TYPE_CHECKING, Self

import h5py

from hpcgcnn.approximate.model import TableModel
from hpcgcnn.estimators.regressor import Regressor, Table
from hpcgcnn.identify import paper
from hpcgcnn.io.results import Summary, stored_summary
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.report import approximation as report
from hpcgcnn.settings.declare import IDENTIFY

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class GCNNRegressor(Regressor):
    """A network grown by pursuit with swarms, fitted to every row of a table.

    Each argument is the setting of that name in docs/settings.md, and None is its default. After `fit` there are
    `network_`, `n_units_` and `summary_`; and `curves_`, which has the paper's "esr", "err" and "apress" if that was
    the method.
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

    def fit(self, X: Table, y: Table) -> Self:
        with self._driver() as driver:
            deck = self._deck()
            examples, columns, flat = self._examples(X, y)
            if deck.fit.method == "paper":
                network, self.curves_ = paper.fit_table(examples.x, examples.y, deck, driver)
            else:
                from hpcgcnn.identify import table

                network, self.curves_ = table.fit_table(examples.x, examples.y, deck, driver), {}
        self._adopt(TableModel(network, [], None, columns, flat))
        self.summary_ = self._understood(self._model, len(examples)) | {"units": self.n_units_}
        return self

    def _stored(self) -> tuple[Tree, Summary]:
        return report.model_groups(self._model) | {"curves": self.curves_}, self.summary_

    def _restore(self, file: h5py.File) -> None:
        self._adopt_stored(TableModel.stored_in(file))
        self.curves_, self.summary_ = read_tree(file["curves"]), stored_summary(file)
