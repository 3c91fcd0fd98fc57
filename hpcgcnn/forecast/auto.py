"""The default method: search by rolling-origin validation, average the best, and calibrate the intervals."""

from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.blending import Blend, blend
from hpcgcnn.forecast.calibration import calibrated
from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.fitted import Fitted
from hpcgcnn.forecast.folds import Folds
from hpcgcnn.forecast.glitches import UsualRange
from hpcgcnn.forecast.learner import THOROUGH, Learner, linear_baselines
from hpcgcnn.forecast.menu import Menu
from hpcgcnn.forecast.model import ForecastModel, Normalisation
from hpcgcnn.forecast.predictor import Predictor
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.search import Search
from hpcgcnn.forecast.trials import Trial
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.measures import rmse
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck

OUTGROWN = 1.5


def fit(record: Record, horizons: tuple[int, ...], deck: Deck, driver: Driver) -> Fitted:
    usual = UsualRange.of(record)
    record = usual.cleaned(record)
    low, high = np.nanmin(record.values, 0), np.nanmax(record.values, 0)
    units = Normalisation(low, np.where(high > low, high - low, 1.0))
    folds = Folds.of(units.scaled(record), horizons)
    menu = Menu(folds, deck.fit)
    trials = Search(folds, menu, deck.seed, driver).run()
    for horizon in horizons:
        if not any(horizon in trial.forecasts for trial in trials) or np.isnan(folds.truth[horizon]).all():
            raise InputError(f"the series has too few unbroken stretches to fit and validate horizon {horizon}")
    blends = driver.map(Blend, [partial(blend, trials, folds, horizon, deck.seed) for horizon in horizons], "averages")
    shares, lifts = (np.column_stack([getattr(each, name) for each in blends]) for name in ("shares", "lifts"))
    used = np.flatnonzero(shares.any(1))
    sizes = np.array([len(trial.predictors) for trial in trials])
    of_predictor = np.repeat(used, sizes[used])
    model = ForecastModel(
        horizons,
        units,
        [predictor for k in used for predictor in trials[k].predictors],
        (shares / sizes[:, None])[of_predictor],
        lifts[of_predictor],
        calibrated([each.forecast for each in blends], [each.truth for each in blends], folds.record),
        linear_baselines(folds.record, dict.fromkeys(horizons, menu.baseline_window()), driver),
        menu.period,
        usual,
    )
    designs = [trials[k].design for k in of_predictor]
    return Fitted(model, designs, len(record), _summary(trials, blends, model), _details(trials, blends, units))


def update(earlier: Fitted, record: Record, deck: Deck, driver: Driver) -> Fitted:
    """Each network trains on from its weights; but a series that has outgrown the search is searched anew."""
    if len(record) > OUTGROWN * earlier.searched:
        return fit(record, earlier.model.horizons, deck, driver)
    usual = UsualRange.of(record)
    scaled = earlier.model.units.scaled(usual.cleaned(record))
    pairs = zip(earlier.designs, earlier.model.predictors, strict=True)
    predictors = driver.map(Predictor, [partial(_trained_on, *pair, scaled) for pair in pairs], "networks")
    return Fitted(replace(earlier.model, predictors=predictors, usual=usual), earlier.designs, earlier.searched)


def _trained_on(design: Design, predictor: Predictor, record: Record) -> Predictor:
    learner = Learner(design, THOROUGH)
    learner.network = predictor.network
    return (len(record) >= predictor.reach and learner.fit(record)) or predictor


def _summary(trials: list[Trial], blends: list[Blend], model: ForecastModel) -> Summary:
    rows = [
        {
            "horizon": horizon,
            "rmse": rmse(each.forecast - each.truth) * model.units.scale[0],
            "designs": int(np.count_nonzero(each.shares)),
            "largest_share": each.shares.max(),
            "design": trials[int(np.argmax(each.shares))].design.label,
        }
        for horizon, each in zip(model.horizons, blends, strict=True)
    ]
    return {"candidates": len(trials), "validation": rows}


def _details(trials: list[Trial], blends: list[Blend], units: Normalisation) -> Tree:
    candidates = {
        "design": np.array([trial.design.label for trial in trials]),
        "starts": np.array([len(trial.predictors) for trial in trials]),
        "rmse": np.column_stack([each.errors for each in blends]) * units.scale[0],
        "share": np.column_stack([each.shares for each in blends]),
    }
    return {"candidates": candidates}
