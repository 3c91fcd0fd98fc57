"""Steps a differential equation from frame to frame, in the sub-steps that its tolerance needs."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.model.boundary import PERIODIC, Boundary
from hpcgcnn.model.law import Function, Law
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.transposes import transposed
from hpcgcnn.simulation.rates.differences import Differences
from hpcgcnn.simulation.rates.scheme import Scheme
from hpcgcnn.simulation.rates.spectral import Spectral
from hpcgcnn.simulation.stepper import DriveReader, Stepper

MOST_EVALUATIONS, TRIAL_EVALUATIONS = 2**18, 2**13  # of the rates in one step: in a user's run, and in a fit's
ATTEMPT = 11  # the fewest evaluations in a sub-step
MOST_HALVINGS = 48  # of a step, to give a sub-step
PATIENCE = 4  # the factor by which the good sub-steps before a longer one grow, each time that a longer one fails
REVIEW = 16  # sub-steps between estimates of the longest that is stable
ROUNDING, OTHER_FIELDS = 1e-13, 1e-9  # of a field's size and of any field's range: errors below these count as none
STEP_COST = 1e5  # of a cell, in multiply-adds: a guess, since the sub-steps are not known beforehand
LOOSENING = 16  # doublings of a trial's tolerance over all of its work, which begin after a quarter of it
EMPTY, NODES = 1e-9, 4  # of a channel's size; and the sections of a lattice on which a wave may happen to be as small
LARGEST_EXPONENT = 150
SHOOTINGS = 6  # runs from the frame before the start, each of which corrects the rate


class Integrator(Stepper):
    """A stepper whose levels are the channels and, for u_tt, their rates.

    A step follows from those alone, its choice of sub-steps too, so a restart gives the same bits.
    """

    def __init__(
        self, law: Law, decomposition: Decomposition, precision: str = "float64", halo: int = 0, is_trial: bool = False
    ) -> None:
        assert law.rate is not None
        stencil = law.stencil
        cells = Stencil.box((0,) * stencil.dimensions, law.rate.order, stencil.channels, stencil.drive_channels)
        held = replace(Law.last_frame(stencil.channels, Boundary.periodic(stencil.dimensions)), stencil=cells)
        super().__init__(held.under(law.boundary), decomposition, precision, depth=1, halo=halo)
        self.law, self.rate, self.program = law, law.rate, replace(self.program, cost=STEP_COST)
        self._is_trial, self._most_evaluations = is_trial, TRIAL_EVALUATIONS if is_trial else MOST_EVALUATIONS
        self._needs_transform = any(unit.function == Function.INVERSE_LAPLACIAN for unit in law.units)
        orders = np.sum(stencil.array[:, 2:], 1)
        if orders.max() * math.log10(math.pi / min(law.rate.dx)) > LARGEST_EXPONENT:
            raise InputError(f"data.dx = {min(law.rate.dx):g} is too small for these derivatives: use other units")
        self._is_reacting = orders.max() <= 2 and law.rate.order == 1 and law.n_units > 0 and not self._needs_transform
        self._schemes: dict[type[Scheme], Scheme] = {}
        self.bytes += self._usual_scheme(masked=False)(law, decomposition).bytes

    def _usual_scheme(self, masked: bool) -> type[Spectral | Differences]:
        is_periodic = set(self.law.boundary.kinds) == {PERIODIC} and not masked
        if self._needs_transform and not is_periodic:
            raise InputError("inverse_laplacian needs a lattice that is periodic along every axis, and has no mask")
        return Spectral if is_periodic and (self._needs_transform or any(self.law.stencil.reach)) else Differences

    def begin(self, step: int = 0, drive: DriveReader | None = None, drive_moves: bool = False) -> None:
        super().begin(step, drive, drive_moves)
        self._mask = np.isnan(self.field()[0]) if self.masked_cells else None
        self._usual = self._usual_scheme(self._mask is not None)
        self._schemes.pop(Differences, None)  # which knows the mask

    def _use(self, kind: type[Spectral | Differences]) -> np.ndarray:
        """Give the scheme the drive of this step, and return the fields as it takes them."""
        if kind not in self._schemes:
            self._schemes[kind] = scheme = kind(self.law, self.decomposition)
            scheme.allocate()
            if isinstance(scheme, Differences) and self._mask is not None:
                scheme.set_mask(self._mask)
        self._scheme = self._schemes[kind]
        if self.law.stencil.drive_channels:
            self._scheme.set_drive(self._for_scheme([self._drive(1)]))
        return self._for_scheme([self.field(lag) for lag in range(1, self.rate.order + 1)])

    def _is_invading(self) -> bool:
        """Whether a channel is all but 0 over a region where it would grow, as it is ahead of a front.

        Fourier's series would seed all of that region with its rounding errors. Differences leave it empty.
        """
        if self._usual is Differences or not self._is_reacting:
            return False
        sizes, shape = np.abs(self.field()), self.decomposition.shape
        space = tuple(range(1, sizes.ndim))
        empty = sizes <= EMPTY * self.world.maximum(sizes.max(space, initial=0, keepdims=True))
        section = math.prod(shape) / min(shape[-self.law.stencil.dimensions :])
        if self.world.total(empty.sum(space)).max() <= NODES * section:
            return False
        fields = self._use(Differences)
        assert isinstance(self._scheme, Differences)
        return self._scheme.growth(fields, self.step * self.rate.dt, empty) * self.rate.dt > self.rate.tolerance

    def _for_scheme(self, levels: list[np.ndarray]) -> np.ndarray:
        planes = np.concatenate(levels, dtype=float)
        if self._mask is not None:
            np.copyto(planes, 0.0, where=self._mask)
        return transposed(planes, self.decomposition, self._scheme.cells)

    def _from_scheme(self, fields: np.ndarray) -> list[np.ndarray]:
        fields = transposed(fields, self._scheme.cells, self.decomposition)
        return np.split(fields if self._mask is None else np.where(self._mask, np.nan, fields), self.rate.order)

    def _sweep(self, depth: int, record: np.ndarray | None, every: int) -> bool:
        start = self._use(Differences if self._is_invading() else self._usual)
        if (fields := self._after_step(start, self.step)) is None:
            return False
        newest, *rates = self._from_scheme(fields)
        self.spare()[...] = newest
        for rate in rates:  # the newest level is about to become the second
            self.field()[...] = rate
        if record is not None and (self.step + 1) % every == 0:
            record[0] = newest.reshape(record.shape[1:])
        return True

    def find_rates(self) -> None:
        """Replace the second level, the frame before the newest, by the rate with which the one leads to the other."""
        (last, before), dt = np.split(self._use(self._usual), 2), self.rate.dt
        rate = found = (last - before) / dt
        for _ in range(SHOOTINGS):
            fields = None
            with suppress(DivergenceError):  # the first step will tell
                fields = self._after_step(np.concatenate([before, rate]), self.step - 1)
            if fields is None:
                break
            reached, found = np.split(fields, 2)
            rate, found = rate + (last - reached) / dt, found + (last - reached) / dt
        self.field(2)[...] = self._from_scheme(np.concatenate([last, found]))[1]

    @np.errstate(all="ignore")
    def _after_step(self, fields: np.ndarray, step: int) -> np.ndarray | None:
        """None if they stop being finite. Sub-steps are halves of halves of the step, so few lengths occur."""
        scheme, dt, whole = self._scheme, self.rate.dt, 2**MOST_HALVINGS
        budget, done, halvings, good, longest = scheme.evaluations + self._most_evaluations, 0, 0, 0, 0.0
        wait, has_lengthened = 2, False
        while done < whole:
            time = (step + done / whole) * dt
            if good % REVIEW == 0:
                longest = scheme.longest(fields, time)
            while math.ldexp(dt, -halvings) > longest and halvings <= MOST_HALVINGS:
                halvings += 1
            if halvings > MOST_HALVINGS:
                return None
            if scheme.evaluations > budget or longest * self._most_evaluations / ATTEMPT < dt * (1 - done / whole):
                error = DivergenceError(
                    f"the simulation diverged, or is too stiff for data.dt = {dt:g}: step {step + 1} needs more than "
                    f"{self._most_evaluations} evaluations of the equation"
                )
                error.step = step + 1
                raise error
            following, excess = scheme.attempt(fields, time, math.ldexp(dt, -halvings))
            size, growth = self._error(fields, following, excess), 2 ** (scheme.order + 1)
            if self._is_trial:  # following every ripple of a noisy start must not pass for a divergence
                size /= max(2 ** (LOOSENING * (0.75 - (budget - scheme.evaluations) / self._most_evaluations)), 1)
            if size > 1:
                halvings, good = halvings + math.ceil(min(math.log(size, growth), 3)), 0
                wait, has_lengthened = wait * PATIENCE**has_lengthened, False
                continue
            fields = following + excess / 15 if scheme.extrapolates else following
            done, good = done + (whole >> halvings), good + 1
            has_lengthened = halvings > 0 and size * growth < 1 and good >= wait and not done % (2 * whole >> halvings)
            halvings -= has_lengthened
        return fields

    def _error(self, fields: np.ndarray, following: np.ndarray, excess: np.ndarray) -> float:
        """A sub-step's, as a share of what is allowed. Maxima, unlike sums, are the same on any number of ranks."""
        space, known = tuple(range(1, fields.ndim)), True if self._mask is None else ~self._mask
        parts = following, -following, np.abs(following - fields), np.abs(excess)
        largest = np.array([part.max(space, initial=-np.inf, where=known) for part in parts])
        largest = self.world.maximum(np.where(np.isnan(largest), np.inf, largest))
        if not np.abs(largest).max() < np.finfo(self.precision).max / 2:
            return math.inf
        high, below, change, error = largest
        ranges = np.maximum(high + below, change)
        allowed = self.rate.tolerance * (ranges + OTHER_FIELDS * ranges.max()) + ROUNDING * np.maximum(high, below)
        return float(np.max(error / allowed, initial=0, where=error > 0))


def stepper_of(
    law: Law,
    decomposition: Decomposition,
    precision: str = "float64",
    stride: int = 1,
    depth: int | None = None,
    halo: int = 0,
    warm_up: int = 0,
    is_trial: bool = False,
) -> Stepper:
    """The stepper of a map or of a differential equation. In a trial, one that needs much work counts as diverging."""
    if law.rate:
        return Integrator(law, decomposition, precision, halo, is_trial)
    return Stepper(law, decomposition, precision, stride, depth, halo, warm_up)
