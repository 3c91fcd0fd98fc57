"""What the regressors share: they take a table of any library, and answer in kind."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from hpcgcnn.approximate.columns import TableColumns, categories_in, is_free_text, labels_of
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.model import TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.estimators.base import Estimator
from hpcgcnn.estimators.labels import as_pandas, labelled_like, names_of
from hpcgcnn.forecast.memory import UNITS
from hpcgcnn.io.objects import is_pandas
from hpcgcnn.io.results import Summary
from hpcgcnn.model.network import Network
from hpcgcnn.report import approximation as report

Table = Any  # an array, or an object of pandas or xarray, neither of which a user need have types for


def _are_plain(x: Any, y: Any) -> bool:
    """Whether these are a table and a vector of finite floats, as they would leave `validate_data`."""
    are_floats = all(type(array) is np.ndarray and array.dtype == float and array.size for array in (x, y))
    return are_floats and x.ndim == 2 and y.shape == x.shape[:1] and bool(np.isfinite(x).all() & np.isfinite(y).all())


def _holds_text(column: Any) -> bool:
    try:
        column.astype(float)
    except (TypeError, ValueError):
        return any(isinstance(cell, str) for cell in column)
    return False


def _categories(X: Table) -> dict[int, list[str]]:
    """Of a DataFrame's categorical columns, and of those of text."""
    found = {}
    for feature, (name, column) in enumerate(X.items() if is_pandas(X) and X.ndim == 2 else ()):
        is_declared = column.dtype == "category"
        if is_declared or (column.dtype.kind in "OU" and _holds_text(column)):
            labels = labels_of(column)
            if not is_declared and is_free_text(labels):
                raise InputError(f"X: {name} holds text that seldom repeats. Drop it, or make its dtype categorical")
            found[feature] = categories_in(labels, f"X: {name}", "Merge the rare ones, or drop it")
    return found


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    network_: Network
    n_units_: int
    n_features_in_: int
    feature_names_in_: np.ndarray
    _model: TableModel

    @staticmethod
    def _encoded(X: Table, columns: TableColumns) -> np.ndarray:
        """The network's inputs, from a table whose columns have been counted and of which some hold categories."""
        import pandas as pd

        features = pd.DataFrame(X, copy=True)
        for feature in columns.categories:
            codes = columns.codes(feature, labels_of(features.iloc[:, feature]), "X")
            if np.isnan(codes).any():
                raise InputError(f"X, column {columns.feature_name(feature)}: a category is missing")
            features.isetitem(feature, codes)
        return columns.encoded(check_array(features, dtype=float, input_name="X"))

    def _examples(self, X: Table, y: Table, fitted: TableColumns | None = None) -> tuple[Examples, TableColumns, bool]:
        """The points, their columns, and whether y is a vector. They set the estimator's, unless those are `fitted`."""
        X, y, reset = as_pandas(X), as_pandas(y, X), fitted is None
        categories = fitted.categories if fitted else _categories(X)
        checks = {"dtype": float, "order": "C", "multi_output": True, "y_numeric": True}
        if reset and _are_plain(X, y):  # scikit-learn's checks take as long as a small fit
            table, targets = np.ascontiguousarray(X), np.asarray(y)
            self.n_features_in_ = table.shape[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        elif any(np.ma.isMaskedArray(array) and np.ma.is_masked(array) for array in (X, y)):
            raise InputError("X or y has masked values: leave those rows out")
        elif categories:
            validate_data(self, X, y, reset=reset, skip_check_array=True)
            table, targets = check_X_y(self._encoded(X, self._columns(y, categories)), y, **checks)
        else:
            table, targets = validate_data(self, X, y, reset=reset, **checks)
        if reset:
            # scikit-learn's wrappers, such as TransformedTargetRegressor, strip y of its labels and want none back.
            self._labels_back = is_pandas(y) or not is_pandas(X)
            self._units = dict(y.attrs.get(UNITS, {})) if is_pandas(y) else {}
        examples = Examples(table, np.ascontiguousarray(targets.reshape(len(targets), -1), float))
        return examples, self._columns(y, categories), targets.ndim == 1

    def _columns(self, y: Table, categories: dict[int, list[str]]) -> TableColumns:
        return TableColumns(list(getattr(self, "feature_names_in_", [])), names_of(y), categories=categories)

    @staticmethod
    def _understood(model: TableModel, rows: int) -> Summary:
        """How a summary begins."""
        columns = {"column": ", ".join(model.output_names), "inputs": model.feature_names}
        return {"data": {"type": "float64", "rows": rows, **columns, "missing_cells": 0}}

    def _adopt(self, model: TableModel) -> None:
        self._model, self.network_, self.n_units_ = model, model.network, model.network.n_units

    def _adopt_stored(self, model: TableModel) -> None:
        self._adopt(model)
        self.n_features_in_, self._labels_back, self._units = len(model.feature_names), True, {}
        if model.columns.feature_names:
            self.feature_names_in_ = np.array(model.columns.feature_names, object)

    def _predicted(self, X: Table) -> np.ndarray:
        check_is_fitted(self)
        columns = self._model.columns
        x = validate_data(self, as_pandas(X), dtype=float, reset=False, skip_check_array=bool(columns.categories))
        y = self.network_(self._encoded(x, columns) if columns.categories else x)
        return y[:, 0] if self._model.flat else y

    @overload
    def predict(self, X: NDArray[Any] | list[Any]) -> NDArray[np.float64]: ...
    @overload
    def predict(self, X: object) -> Any: ...
    def predict(self, X: Table) -> Any:
        """With the labels of X's rows and y's names; but as an array if `fit` had labels on X and none on y."""
        y = self._predicted(X)
        return labelled_like(X, y, self._model.columns.target_names, self._units) if self._labels_back else y

    def score(self, X: Table, y: Table, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination, R^2."""
        return float(r2_score(as_pandas(y, X), self._predicted(X), sample_weight=sample_weight))

    def equation(self) -> str:
        """The network in the data's units."""
        check_is_fitted(self)
        return report.equation(self._model)
