"""What the estimators share: settings, ranks, saving."""

import copy
import functools
import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import h5py
import scipy.linalg  # noqa: F401  # so that `single_threaded` finds its BLAS before a fit first uses it
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hpcgcnn.errors import InputError
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.results import Summary, header, stored_deck
from hpcgcnn.io.trees import Tree, write_tree
from hpcgcnn.parallel.failure import joined
from hpcgcnn.running.driver import Driver, single_threaded
from hpcgcnn.running.progress import ProgressDisplay
from hpcgcnn.settings.deck import deck_of, values_of
from hpcgcnn.settings.sections import Deck

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

SAVED_MARK = "saved_by_estimator"


class Estimator(BaseEstimator):
    """Each argument of a subclass is the setting of that name, and None is its default; but for two.

    `comm` is an MPI communicator, on which every rank calls `fit` and gets the result. `verbose` shows progress.
    """

    _task: ClassVar[str]
    comm: "Intracomm | None"
    verbose: bool

    def __init_subclass__(cls, **options: Any) -> None:
        """No public method's bits may depend on the number of cores."""
        super().__init_subclass__(**options)
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, single_threaded()(method))

    def __sklearn_clone__(self) -> Self:
        """A communicator cannot be copied, so clones and deep copies share it."""
        alone = copy.copy(self)
        alone.comm = None
        cloned = BaseEstimator.__sklearn_clone__(alone)
        cloned.comm = self.comm
        return cloned

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self.comm)] = self.comm
        copied = memo[id(self)] = copy.copy(self)
        copied.__dict__ = copy.deepcopy(self.__dict__, memo)
        return copied

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        return list(super()._get_param_names())  # scikit-learn inspects the signature anew each time

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__`, from its `locals()`, as scikit-learn requires."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _deck(self) -> Deck:
        arguments = self.get_params(deep=False)
        return deck_of(self._task, **{name: arguments[name] for name in arguments if name not in ("comm", "verbose")})

    @contextmanager
    def _driver(self) -> Iterator[Driver]:
        display = ProgressDisplay()
        try:
            with joined(self.comm) as world:
                yield Driver(world, [display] if self.verbose and world.is_root else [])
        finally:
            display.close()

    def _stored(self) -> tuple[Tree, Summary]:
        """The contents and the summary of this estimator's result file."""
        raise NotImplementedError

    def _restore(self, file: h5py.File) -> None:
        """Set the fitted attributes from a result file."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model for `hpcgcnn.load` and the commands.

        It replaces an earlier `save`, but any other file only with `overwrite`.
        """
        check_is_fitted(self)
        target = Path(path)

        def write() -> None:
            if target.exists() and not overwrite and not _was_saved(target):
                raise InputError(f"{target} exists, and is not a saved model. Pass overwrite=True to replace it")
            contents, summary = self._stored()
            with whole_file(target) as file:
                write_tree(file, {**header(self._deck(), summary), SAVED_MARK: type(self).__name__, **contents})

        with joined(self.comm) as world:
            world.on_root(write)

    @classmethod
    def _loaded(cls, file: h5py.File) -> Self:
        stored = {key.rpartition(".")[2]: value for key, value in reversed(values_of(stored_deck(file)).items())}
        estimator = cls(**{name: stored[name] for name in cls._get_param_names() if name in stored})
        estimator._restore(file)
        return estimator


def _was_saved(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return SAVED_MARK in file.attrs
