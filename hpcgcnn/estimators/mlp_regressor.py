"""Many small tanh networks on a table, and the best of them or their mean."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from hpcgcnn.approximate.columns import TableColumns
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.fitting import approximate, bytes_needed, checked_starts, read_starts, unused_settings
from hpcgcnn.approximate.model import TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.estimators.regressor import Regressor, Table
from hpcgcnn.io.results import Summary, stored_summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report import approximation as report
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.settings.declare import APPROXIMATE
from hpcgcnn.settings.sections import Deck

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class MLPRegressor(Regressor):
    """Each argument is the setting of that name in docs/settings.md, and None is its default.

    `initial_weights` may also be an array, such as an earlier `starts_`. After `fit` there are `network_`, `n_units_`
    and `summary_`. With a row for each trajectory there are `curves_` (the training RMSE at `curve_epochs_`),
    `labels_`, `epochs_`, `training_rmse_` and `weights_`; the model is the mean of the `winners_`. With several
    outputs, each has trajectories of its own, and these attributes are the first one's.
    """

    _task = APPROXIMATE

    def __init__(
        self,
        *,
        method: str = "auto",
        seed: int = 0,
        trajectories: int | None = None,
        hidden: int | Sequence[int] | None = None,
        epochs: int | None = None,
        learning_rate: float | Sequence[float] | None = None,
        momentum: float | Sequence[float] | None = None,
        target_rmse: float | None = None,
        start_range: float | None = None,
        initial_weights: str | os.PathLike[str] | ArrayLike | None = None,
        start_from: str | None = None,
        direct_links: bool | None = None,
        input_scales: float | Sequence[float] | None = None,
        repeats: int | None = None,
        comm: "Intracomm | None" = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _own_starts(self) -> np.ndarray | None:
        given = vars(self)["initial_weights"]
        try:
            return None if given is None or isinstance(given, str | os.PathLike) else np.asarray(given, float)
        except (TypeError, ValueError):
            raise InputError("initial_weights must be a table of numbers; smaller networks' rows end in NaN") from None

    def _deck(self) -> Deck:
        not_settings = {"comm", "verbose"} | (set() if self._own_starts() is None else {"initial_weights"})
        arguments = self.get_params(deep=False)
        return deck_of(self._task, **{name: arguments[name] for name in arguments if name not in not_settings})

    def _more_examples(self, X: Table, y: Table, columns: TableColumns, outputs: int) -> Examples:
        """Points with the columns of the training points."""
        examples, found, _ = self._examples(X, y, columns)
        names = found.target_names
        if names != columns.target_names and set(names) & set(columns.target_names):
            raise InputError(f"y has the columns {names}, where the model predicts {columns.target_names}")
        if outputs != examples.y.shape[1]:
            raise InputError(f"y has {examples.y.shape[1]} columns, where the model predicts {outputs}")
        return examples

    def fit(self, X: Table, y: Table, test: tuple[Table, Table] | None = None) -> Self:
        """`test` is a pair (X, y) that is only scored, and that picks the winner."""
        with self._driver() as driver:
            deck, own = self._deck(), self._own_starts()
            training, columns, flat = self._examples(X, y)
            inputs, sets = training.x.shape[1], {report.TRAINING: training}
            if test is not None:
                if not isinstance(test, tuple | list) or len(test) != 2:
                    raise InputError("test must be a pair (X, y)")
                sets[report.TEST] = self._more_examples(*test, columns, training.y.shape[1])
                sets[report.OVERALL] = training + sets[report.TEST]
            if own is None:
                starts = driver.world.from_root(lambda: read_starts(inputs, columns, deck.fit), Any)
            else:
                starts = checked_starts(own, inputs, deck.fit)
            bytes_needed(training, deck, starts)
            found = approximate(training, sets.get(report.TEST), columns, starts, deck, driver)
            model = found if found and driver.world.size == 1 else driver.world.broadcast(found, TableModel)
            notes = report.overlap_notes(training, sets.get(report.TEST)) + unused_settings(deck, starts)
            summary = self._understood(model, len(training)) | report.assess(model, sets) | {"notes": notes}
            return self._hold(replace(model, flat=flat), summary)

    def _hold(self, model: TableModel, summary: Summary) -> Self:
        self._adopt(model)
        self.summary_ = summary
        kept, self.winners_ = model.ensembles[0].candidates, np.array(model.ensembles[0].winners)
        self.curves_, self.curve_epochs_, self.labels_ = kept.curves, kept.curve_epochs, kept.labels
        self.epochs_, self.training_rmse_ = kept.epochs, kept.training_rmse
        self.starts_, self.weights_ = kept.starts, kept.weights
        return self

    def choose(self, X: Table, y: Table) -> Self:
        """Choose the winner again, on new points."""
        check_is_fitted(self)
        test = self._more_examples(X, y, self._model.columns, self.network_.n_outputs)
        model = self._model.chosen_on(test)
        return self._hold(model, self._understood(model, len(test)) | report.assess(model, {report.TEST: test}))

    def trajectory_errors(self, X: Table, y: Table) -> np.ndarray:
        """Each trajectory's RMSE on these points."""
        check_is_fitted(self)
        examples = self._more_examples(X, y, self._model.columns, self.network_.n_outputs)
        return self._model.ensembles[0].errors_on(examples)

    def _stored(self) -> tuple[Tree, Summary]:
        return report.model_groups(self._model), self.summary_

    def _restore(self, file: h5py.File) -> None:
        self._adopt_stored(TableModel.stored_in(file))
        self._hold(self._model, stored_summary(file))
