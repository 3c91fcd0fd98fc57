"""Every number that steers the default search, with its reason.

Errors are shares of the field's standard deviation, and a score is the mean logarithm of errors. So a price of 0.01
is 1% of the error. The protocol of validation is in validation/, and the solvers' numerical tolerances are beside them.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    # Precision
    exact: float = 1e-12  # smaller errors are rounding, and all equal
    quantum: float = 2.0**-22  # samples are rounded to this, so that the last bits of other units select no other terms
    ample: float = 1e-6  # at every horizon: a larger law could do better, but no user would notice

    # Evidence
    significance: float = 14.0  # error variances by which a term must lower the cost: 3.7 standard errors
    decisive: float = 4.5  # standard errors, where the term was picked out of many for looking significant
    clear: float = 2.5  # standard errors, for one comparison that was planned

    # Samples. Each fit takes as many of the drawn cells as it has use for.
    drawn: int = 60_000
    drawn_of_automata: int = 200_000  # whose rarest patterns matter as much as the rest
    least_samples: int = 20
    probe_samples: int = 4000  # for the boundary, the symmetries and the growth of units
    samples: int = 12_000  # for a candidate
    final_samples: int = 40_000  # in a noisy film, weak terms show only in many

    # Validation
    holdout: float = 0.2  # validates where fit.holdout is 0
    horizons: tuple[int, ...] = (1, 2, 3, 5, 8, 12, 16, 20)
    validated_cells: tuple[int, int] = (12_000, 2**16)  # in one frame of all the cases, for small and large lattices
    fitted_weight: float = 0.01  # of the error on fitted samples: a film that settles lets many a wrong law through
    beyond_climatology: float = 0.2  # the weight of an error's excess over the mean's, where all skill is lost

    # Prices, so that the simpler law wins a tie
    size_price: float = 0.002  # of e times as many parameters
    reach_price: float = 0.001  # of one more lag, or one more cell of radius
    precise: float = -3.0  # below this score, digits come cheaper than a short law, and those prices rise
    lag_price: float = 0.01  # of a second lag, with which a law can no longer start from one frame by itself
    precise_lag_price: float = 0.25  # more, for each unit of score below `precise`: there lags only buy digits
    most_lag_price: float = math.log(10)  # a whole digit is a clear win, short of an ample law with one lag
    noisy_lag_price: float = 0.1  # more, where one lag misses only measurement noise: there lags only filter it
    asymmetry_price: float = 0.01  # of giving up symmetries that the data bear out
    nonlinear_price: float = 0.08  # times the error: a law that explains little is least trusted outside the data
    growth_price: float = math.log(3)  # of leaving the data's range in a long run
    divergence_price: float = math.log(5)  # of diverging late in one; to diverge early rules a law out
    repair_price: float = 0.3  # of either, for a starting point: more regularisation or training may well cure it

    # Neighbourhoods
    radii: tuple[int, ...] = (0, 1, 2, 3, 4, 6, 8, 12)
    lags: tuple[int, ...] = (1, 2, 3, 4, 6)
    farthest: tuple[int, ...] = (12, 6, 3)  # the radius that is tried once for a fast drift, in 1, 2 and 3 dimensions
    far_gain: float = 0.7  # of the one-step error. So wide a law is kept only for a clear gain: it can win by luck
    most_taps: int = 260
    climbs: int = 5  # from one neighbourhood to a larger one

    # Polynomial laws
    library_terms: int = 600  # the Gram matrix costs their square
    probe_terms: int = 150
    most_terms: int = 240  # of a law, shared among its channels
    mixed_cubic_forms: int = 48  # the simplest, which may meet each other in a product of three
    lag_order: float = 1.5  # how far a step back in time is from the cell, beside one of a cell in space
    symmetry_tolerance: float = 1.005  # a symmetry is proposed if it raises the probe's error by no more
    near_zero: float = 10.0  # standard deviations from the mean, within which zero may be the law's natural origin
    # Noise on the inputs that a fit is to withstand. Half a decade apart, from half the residual up.
    regularisations: tuple[float, ...] = tuple(10.0 ** (half / 2) for half in range(-14, 0))
    fine_regularisations: tuple[float, ...] = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10)  # for unrounded samples
    most_regularisations: int = 8
    smaller_laws: tuple[float, ...] = (0.6, 0.3)  # shares of the significant terms
    noisy: float = 0.02  # with a larger residual, many weak linear terms may together be worth keeping

    # Units
    first_units: int = 3  # with which each family and activation is tried
    first_samples: int = 1500
    swarm_samples: int = 512
    unit_lags: int = 2  # older frames enter through the polynomial terms
    mirrored_weights: int = 150  # in all the images of a unit with free weights; beyond it, narrower families serve
    most_weights: int = 400  # that are refitted together
    largest_base: int = 150  # parameters of a polynomial law that units are added to
    # Each round: how many pursuits go on, the units that each may add, and how far it may trail the best law.
    rounds: tuple[tuple[int, int, float], ...] = ((5, 4, math.inf), (2, 6, 2.5), (1, 8, 1.0), (1, 8, 0.3))
    least_gain: float = 0.003  # for a pursuit to go on
    unit_patience: int = 2  # units in a row that may fail to pay for their parameters
    steepnesses: tuple[float, ...] = (0.5, 1.0, 2.5)  # a swarm likes sharp units, but a refit starts better from soft
    # Shares of the first units' gain. So few cannot yet show that a function is smooth, or that it is simple.
    kink_price: float = 0.1
    weight_price: float = 0.04
    kink_gain: float = 0.05  # in information, for saturating units to be kept instead of tanh

    # Flaws
    flaw_gap: float = 4.0  # times the probe's largest miss elsewhere
    flawed_frames: float = 0.25  # the largest shares that may be flawed: one bad frame spoils three predictions
    flawed_values: float = 0.005
    flaw_rounds: int = 4
    trimmings: int = 2  # of the probe's steps, while the worst is `uneven` times the median
    uneven: float = 1.5

    # Automata
    automaton_reaches: tuple[tuple[int, int], ...] = ((1, 1), (1, 2), (2, 1), (3, 1), (2, 2))  # radius and lags
    least_repeats: int = 2  # of a pattern on average, without which the lack of contradictions shows nothing
    clearly_nearer: float = 0.45  # of the gap between the levels, so that rounding cannot flip a cell

    # Measurement noise
    noise_cells: int = 16_000
    explained: tuple[float, float] = (0.85, 1.15)  # the share of a law's squared error that noise must account for
    short_law: int = 16  # parameters for each channel, of a law that may be the one that made the film
    faint_noise: float = 0.025  # above it, a law that also filters the noise forecasts much better
    noise_tie: float = 0.03  # of the one-step error, between laws that differ by less than the noise lets us see

    # Training through rollouts
    finalists: int = 3
    rollout_steps: tuple[int, int] = (3, 12)
    nudged_steps: int = 8  # before those, for a law that assimilates: by then its filter has settled
    rollout_work: float = 4e9  # multiply-adds for one Gauss-Newton step
    rollout_cells: int = 30_000
    lost_track: float = 0.6  # of the mean's error: later steps would only teach the law to give up
    refit_tolerance: float = 0.05  # a refit that scores this much worse on frames that it has seen has gone wrong

    # Differential equations: which films may have one
    least_side: int = 10  # cells or frames of a patch: fewer hold too few test functions
    most_noise: float = 0.8  # of the standard deviation. A chaotic map is all noise by this measure
    most_change: float = 1.0  # in one step, of the variance without the noise: faster, and frames show no derivative
    # Their library. Prices are in terms
    rare_term_price: float = 1.4  # a sine or a plain product must clearly beat the polynomial that mimics it
    intricacy_price: float = 0.03  # for each further factor, times one more than the derivatives
    angle_spread: tuple[float, float] = (0.2, 20.0)  # within which a channel may be the argument of sin or exp
    forcing_waves: int = 8  # across the lattice
    # The weak form
    weak_values: int = 2**20  # of the film, which bound the cost
    most_patches: int = 64
    transient: float = 10.0  # times the usual roughness in time, of first frames that are left out
    weak_rows: int = 6000
    least_rows: int = 16
    # Times the noise's, for a test function to count, and for one in its cluster: noise can reach the first.
    clear_power: tuple[float, float] = (5.0, 20.0)
    pde_terms: int = 12  # at most, for each channel
    term_price: float = 0.1  # the share of the squared error that a term must remove
    term_floor: float = 5e-3  # of the rate of change: the frames' own solver leaves errors of about this size
    noise_removed: float = 0.8  # of its part in the Gram matrix: more would leave the choice to chance
    reweightings: int = 3
    least_variance: float = 0.01  # of the rows' median, so that none counts for too much
    quiet_rows: float = 0.1  # the quantile of the noise above which rows count less, while no term is known
    probes: int = 3  # films with more noise, for the weights
    replicates: int = 32  # and for the standard errors
    # Matching trajectories
    clean: tuple[float, float] = (1e-5, 1e-2)  # noise that a start may keep: always, and if it is not the main error
    window_frames: tuple[int, int] = (64, 320)  # at most, from such a start and from a fitted one
    amplification: float = 20.0  # of a disturbance within a window: more, and Gauss-Newton loses its way
    start_frames: int = 8  # whose spectrum shows which waves a window's start has
    faintest_wave: float = 0.01  # of the noise's power, in a start: a whole window still shows it
    most_turning: float = 60.0  # radians in a window, of a faint wave that is still compared with the film
    matching_work: float = 1e8  # values x trajectories x sub-steps, for one Gauss-Newton step
    matching_steps: int = 5  # on whole windows
    most_substeps: int = 48
    # Whether the equation is the film's
    least_explained: float = 0.5  # the share of the squared rate of change that may be left, noise included
    near_pde: float = 0.1  # of the rate of change, beyond the noise: a PDE that misses more is not run at all
    noise_excess: float = 1.35  # times the squared error that noise alone would leave
    order_gain: float = 0.3  # of what a first-order equation misses, for one of second order to be preferred
    precise_map_price: float = 0.6  # more, for each unit of score below `precise`: there a map learns the film's solver
    ample_pde: float = 1e-5  # at every horizon: the rounding of float32 frames grows to this
    as_well: float = math.log(1.25)  # by which a PDE may forecast worse than the best map

    @property
    def nearly_exact(self) -> float:
        """The error that rounding the samples leaves."""
        return 4 * self.quantum


POLICY = Policy()
