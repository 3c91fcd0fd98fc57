"""Every threshold by which the default method decides what to try, when to stop and whom to believe."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    rows: int  # most patterns in a fit
    first: int  # iterations from a random start
    later: int  # iterations each time the data has grown


@dataclass(frozen=True)
class ForecastPolicy:
    # Validation. Refitting often matters on a record of some hundred rows; on a shorter one it only costs time.
    first_fold: float = 0.55  # share of the record that the first fit sees
    latest_start: float = 0.8  # the same, at most, of the origins from which the longest horizon can be checked
    earliest_start: float = 0.35  # and at least, of the record: a fit to less says nothing of a fit to all
    folds: tuple[tuple[int, int], ...] = ((0, 2), (150, 6), (1000, 3))  # from so many rows on, so many folds
    origins: tuple[int, int] = (200, 3000)  # fewest and most, where the record has them
    iterated_steps: int = 100_000  # over all origins, which bounds the time that a long horizon takes
    fewest_errors: int = 4  # a horizon with fewer known outcomes is validated by the errors one step ahead

    # The library.
    longest_window: int = 1024
    window_share: float = 0.45  # of the first fold, so that most of it gives patterns
    linear_lags: tuple[int, ...] = (1, 2, 3, 5, 8, 13, 26, 50, 100, 200)
    seasons: tuple[int, ...] = (1, 2, 3, 7)  # that a linear window spans; 7 days of hours make a week
    baseline_lags: int = 26
    network_lags: tuple[int, ...] = (1, 2, 4, 8, 16, 32)
    spaced_lags: int = 8
    base_steps: tuple[int, ...] = (2, 4, 8)
    averaged_lags: tuple[int, ...] = (32, 64, 128, 256, 512, 1024)  # windows that are reduced to local means
    linear_means: int = 16
    network_means: int = 12
    filter_lags: int = 64  # or `filter_seasons` seasons: after that an ARIMA filter's weights have died out
    filter_seasons: int = 16
    patterns_per_input: int = 12
    patterns_per_weight: int = 4
    fewest_patterns: int = 4
    fewest_network_rows: int = 50  # in the first fold
    most_weights: int = 420  # Levenberg-Marquardt's cost grows with their square
    log_evidence: float = 3.0  # the gain in log-likelihood that a log transform must bring
    season_evidence: float = 1.0  # the same for a common season, which does little harm where there is none
    new_levels: float = 0.1  # a series has a trend if this share of its last quarter lies outside its earlier range

    # The stages. A gain is the logarithm of a ratio of squared errors, and is weighed against its standard error.
    probed_horizons: int = 3  # candidates compete at these; the other horizons take the winners of the nearest
    probe_lags: int = 3
    probe_units: int = 3
    long_record: int = 400  # on fewer rows, choosing among many candidates does more harm than good
    short_record_gain: float = 4.5  # standard errors by which a probe must beat smoothing for that to be risked
    clear_gain: float = 1.0  # the same on a long record, and for small networks against linear terms
    floor_horizon: int = 12
    floor_growth: float = 1.05  # errors that grow less than this up to that horizon are the measurement's noise
    negligible_error: float = 1e-7  # of the series' range: rounding is all that is left
    small_units: int = 5
    large_units: int = 14
    wide_units: int = 600  # or a quarter of the first fold's rows
    wide_lags: tuple[int, ...] = (8, 16, 32, 64)
    wide_starts: int = 3
    most_network_inputs: int = 32
    promising: float = 1.5  # a candidate goes on if its error is within this many times the best
    grown: int = 4  # candidates for each probed horizon
    finalists: tuple[int, int] = (3, 3)  # candidates for each horizon, and starts for each
    nonlinear_finalists: tuple[int, int] = (6, 5)  # random starts differ most where the units do most
    clearly_nonlinear: float = 0.7  # the networks' error over the linear terms'
    growing_budget: float = 6e9  # multiplications for J'J: about a second for each 1e9
    final_budget: float = 1.4e10
    horizons_per_budget: int = 8
    linear: Effort = Effort(rows=6000, first=0, later=0)
    screening: Effort = Effort(rows=3000, first=28, later=4)
    thorough: Effort = Effort(rows=8000, first=48, later=12)
    outgrown: float = 1.5  # a series that has grown so many times longer is searched anew

    # The combination. Handicaps are in standard errors of the best squared error: a freer candidate must win by more
    # than luck would give.
    smoothing_start: float = 1.0  # a head start, as it is one candidate against the luckiest of a hundred
    regression_handicap: float = 0.3
    inputs_handicap: float = 0.2  # for each e-fold of inputs beyond an ARIMA filter's three parameters
    units_handicap: float = 0.5
    picking_handicap: float = 2.5  # picked lags were chosen with the validation rows in sight
    evenness: float = 4.0  # the price of the sum of squared shares: the less is known, the more even they are
    own_error: float = 0.25  # errors that cancel in validation seldom do so again, so each answers for its own too
    smallest_share: float = 0.02
    largest_lift: float = 0.25  # of the correction from a log-normal median to its mean, as a factor's logarithm

    # The networks across a collection.
    fewest_series: int = 8  # fewer have little in common that each does not show alone
    fewest_shared_patterns: int = 200
    most_shared_patterns: int = 200_000  # every rank holds them all
    patterns_per_series: tuple[int, int] = (8, 500)  # its latest, within these bounds
    shared_lags: tuple[int, int] = (6, 64)  # three seasons or the longest horizon, within these bounds
    shared_units: int = 48
    shared_starts: int = 4
    shared_epochs: int = 12
    shared_steps: tuple[int, int] = (2000, 6000)
    shared_decay: float = 0.5  # without it they learn the accidents of single series
    shared_training: float = 0.8  # share of each series that they are trained on, to be validated on the rest
    usual_shared_share: float = 0.6  # one stretch of time says little, so their share is drawn to what usually serves
    shared_share_price: float = 0.15  # of its squared distance from that, as a share of the validation error


POLICY = ForecastPolicy()
