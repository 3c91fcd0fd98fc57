"""The local law of a film."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from hpcgcnn.data.excerpt import read_dataset
from hpcgcnn.estimators.base import Estimator
from hpcgcnn.estimators.simulation import as_input, continued
from hpcgcnn.identify.identification import FitInput, identify
from hpcgcnn.io.films.assembly import FEW_RECORDINGS
from hpcgcnn.io.films.opening import film_of_arrays, recordings_in
from hpcgcnn.io.films.sources import BY_DEFAULT
from hpcgcnn.io.laws import NOT_OF_THE_LAW, LatticeModel
from hpcgcnn.io.results import Summary, stored_summary
from hpcgcnn.io.trees import Tree, read_groups
from hpcgcnn.parallel.failure import joined
from hpcgcnn.report.coefficients import coefficient_rows
from hpcgcnn.report.equation import pde_of
from hpcgcnn.report.identification import readable_law, result_of
from hpcgcnn.report.rates import rate_rows
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.settings.declare import IDENTIFY, SIMULATE
from hpcgcnn.simulation.choice import ChosenLaw
from hpcgcnn.validation.validator import Validator, pooled

if TYPE_CHECKING:
    import pandas as pd
    from mpi4py.MPI import Intracomm


class GCNN(Estimator):
    """A generalised cellular neural network: a law that gives each cell's next value from its neighbours'.

    Each argument is the setting of that name in docs/settings.md, and None is its default. After `fit` there are
    `pde_`, `coefficients_`, `n_units_`, `radius_`, `lags_` and `boundary_`; `summary_`, which the command would
    print; `report_`, the arrays that the result file would hold; and `model_`.
    """

    _task = IDENTIFY

    def __init__(
        self,
        *,
        method: str = "auto",
        form: str = "auto",
        boundary: str | Sequence[str] | None = None,
        axes: str | None = None,
        seed: int = 0,
        fixed_value: float | None = None,
        missing: float | Sequence[float] | None = None,
        dx: float | Sequence[float] | None = None,
        dt: float | None = None,
        radius: int | None = None,
        lags: int | None = None,
        library: Sequence[str] | None = None,
        activation: str | None = None,
        samples: int | None = None,
        holdout: float | None = None,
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

    def fit(self, frames: ArrayLike | Sequence[ArrayLike], y: None = None, *, drive: Any = None) -> Self:
        """Learn from a film, or from a list of recordings; `drive` is then a list too."""
        with self._driver() as driver:
            deck = self._deck()
            film = driver.world.from_root(lambda: FitInput.of(film_of_arrays(frames, drive, deck.data), deck), FitInput)
            given, shapes = recordings_in(frames), {clip.values.shape for clip in film.dataset.clips}
            if len(given) > FEW_RECORDINGS and len(shapes) == 1 and film.account["axes_because"] == BY_DEFAULT:
                reading = f'{len(given)} recordings with axes="{film.axes}"'
                warnings.warn(f"the list is read as {reading}; if it holds frames, stack them", stacklevel=3)
            self._adopt(*result_of(identify(film, deck, driver), deck, film.account))
        return self

    def _adopt(self, contents: Tree, summary: Summary) -> None:
        self.report_, self.summary_ = contents, summary
        self.model_ = LatticeModel.from_tree(contents["model"])
        law = self.model_.law
        self.n_units_, self.boundary_ = law.n_units, law.boundary.kinds
        self.radius_, self.lags_ = max(law.stencil.reach), law.stencil.lags

    @property
    def pde_(self) -> dict[str, str] | None:
        """Such as {"u_t": "-1.0002*u*u_x - 0.9998*u_xx"}, multiplied out and in the data's units; None for a map."""
        check_is_fitted(self)
        return pde_of(self.model_)

    @property
    def coefficients_(self) -> "pd.DataFrame":
        """A row for each term of the law multiplied out, with the columns equation, term, value and standard_error."""
        import pandas as pd

        check_is_fitted(self)
        model, report = self.model_, self.report_
        rows = (
            rate_rows(model, report["pde"]) if model.law.rate else coefficient_rows(model, report.get("monomials", {}))
        )
        return pd.DataFrame(list(rows), columns=["equation", "term", "value", "standard_error"])

    def predict(
        self, frames: ArrayLike, steps: int = 1, *, drive: ArrayLike | None = None, allow_unlike: bool = False
    ) -> Any:
        """The `steps` frames that follow the last one given, with the film's axes. The lattice may be of any size.

        `drive` has a frame for each frame given and for the steps after them, or one frame that is held still.
        An xarray or a DataFrame comes back as one, with its labels, and with its times continued.
        """
        check_is_fitted(self)
        with joined(self.comm) as world:
            deck, chosen = (
                deck_of(SIMULATE, steps=steps, missing=self.get_params()["missing"]),
                ChosenLaw.fitted(self.model_),
            )
            chosen, film = chosen.started(
                film_of_arrays(frames, drive, deck.data, chosen.guess_axes), deck, allow_unlike
            )
            later = continued(chosen, film, deck, world)[1:]
            return as_input(frames, film, later, film.recordings[-1].film_axes, np.arange(1, steps + 1), chosen)

    def score(
        self, frames: ArrayLike | Sequence[ArrayLike], y: None = None, *, drive: Any = None, allow_unlike: bool = False
    ) -> float:
        """The one-step RMSE on a film, negated so that higher is better."""
        check_is_fitted(self)
        deck, chosen = self._deck(), ChosenLaw.fitted(self.model_)
        # The film's own steps are to be checked; but stamps that the fit overruled may be uneven.
        data = replace(deck.data, dx=None, dt=deck.data.dt if any(self.model_.units.overruled_steps[:1]) else None)
        film = chosen.suited(film_of_arrays(frames, drive, data, chosen.guess_axes), allow_unlike)
        law = self.model_.law
        validator = Validator(read_dataset(film, deck.seed, law.stencil.lags), law.boundary, law.stencil.lags, [1])
        return -float(pooled(validator.errors(law).by_channel)[0])

    def equation(self) -> str:
        """The law in the data's units, with named neighbours."""
        check_is_fitted(self)
        return readable_law(self.report_)

    def _stored(self) -> tuple[Tree, Summary]:
        return self.report_, self.summary_

    def _restore(self, file: h5py.File) -> None:
        contents = read_groups(file, NOT_OF_THE_LAW)
        self._adopt(contents | {"model": LatticeModel.stored_in(file).tree()}, stored_summary(file))
