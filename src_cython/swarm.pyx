"""The constriction swarm of Wei & Billings (eqs. 17-21), searching for one unit.

A lane is a sample. Each sum is kept as GROUP partial sums, whatever the vector width, and these are added in
order: so every variant with FMA gives the same bits, and any number of particles fills the vectors.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from activation cimport CUBE, SATURATING, SQUARE, TANH, activate
from hashing cimport random_bits
from projection cimport TILE_UNITS, TILE_VECTORS, project
from vector cimport LANES, REAL_BITS, real, vec, vfma, vload, vstore

import numpy as np

from hpcgcnn.kernels import aligned_zeros

cdef enum:
    GROUP = 512 // REAL_BITS
    PANEL = GROUP * TILE_VECTORS  # samples in a tile
    BATCH = 20 * TILE_UNITS  # particles whose sums stay in the first-level cache

# A particle's sums over the samples, of its unit's output g and the residual r.
cdef enum:
    SUM_RG
    SUM_GG
    SUM_G
    SUMS

# The columns of a report on one swarm.
cdef enum:
    SWARM
    COST
    LARGEST_MOVE
    LEADER

cdef double CONSTRICTION = 0.7298
cdef double ACCELERATION = 2.05
cdef double POSITION_LIMIT = 1e9  # keeps every sum finite
cdef double FLAT = 1e-4 if REAL_BITS == 32 else 1e-10  # a g whose variance is this share of its square is constant
DTYPE = f"float{REAL_BITS}"


cdef struct Panels:
    const real** inputs  # the first panel's row for each input
    const real* residual
    const real* present  # the last panel's 1 for a sample and 0 for padding
    Py_ssize_t n_inputs
    Py_ssize_t count
    Py_ssize_t stride


cdef inline void add_tile(
    const Panels* panels,
    Py_ssize_t at,
    const real* present,
    const real* weights,
    real* sums,
    int activation,
    bint centred,
) noexcept nogil:
    cdef vec[TILE_UNITS * TILE_VECTORS] g
    cdef vec rg, gg, total
    cdef int u, v
    project(g, TILE_UNITS, TILE_VECTORS, weights, panels.inputs, panels.n_inputs, at, GROUP)
    for u in range(TILE_UNITS):
        activate(g + u * TILE_VECTORS, 1, TILE_VECTORS, activation)
        if present != NULL:
            for v in range(TILE_VECTORS):
                g[u * TILE_VECTORS + v] = g[u * TILE_VECTORS + v] * vload(present + v * GROUP)
        rg = vload(sums + SUM_RG * GROUP)
        gg = vload(sums + SUM_GG * GROUP)
        for v in range(TILE_VECTORS):
            rg = vfma(vload(panels.residual + at + v * GROUP), g[u * TILE_VECTORS + v], rg)
            gg = vfma(g[u * TILE_VECTORS + v], g[u * TILE_VECTORS + v], gg)
        vstore(sums + SUM_RG * GROUP, rg)
        vstore(sums + SUM_GG * GROUP, gg)
        if centred:
            total = vload(sums + SUM_G * GROUP)
            for v in range(TILE_VECTORS):
                total = total + g[u * TILE_VECTORS + v]
            vstore(sums + SUM_G * GROUP, total)
        sums += SUMS * GROUP


cdef inline void add_panels(
    Panels panels, const real* weights, real* sums, Py_ssize_t particles, int activation, bint centred
) noexcept nogil:
    cdef Py_ssize_t panel, tile, first, at
    cdef int part
    for panel in range(panels.count):
        for tile in range((particles + TILE_UNITS - 1) // TILE_UNITS):
            first = tile * TILE_UNITS
            for part in range(GROUP // LANES):
                at = panel * panels.stride + part * LANES
                if panel < panels.count - 1:
                    add_tile(
                        &panels, at, NULL, weights + first * (panels.n_inputs + 1),
                        sums + first * SUMS * GROUP + part * LANES, activation, centred,
                    )
                else:
                    add_tile(
                        &panels, at, panels.present + part * LANES, weights + first * (panels.n_inputs + 1),
                        sums + first * SUMS * GROUP + part * LANES, activation, centred,
                    )


cdef inline double lane_total(const real* lanes) noexcept nogil:
    cdef double total = 0
    cdef int lane
    for lane in range(GROUP // 2):
        total += <double>lanes[lane] + <double>lanes[lane + GROUP // 2]
    return total


cdef class Objective:
    """The squared error that a unit leaves of a residual, less the residual's own.

    A position is (threshold, weights, output weight), as in eq. 21. If `centred`, it has no output weight: that,
    and a constant, are given their best values.
    """

    cdef real[:, :, ::1] table  # (panel, inputs and then the residual, sample)
    cdef real[::1] present, weights, sums
    cdef size_t[::1] rows
    cdef Panels panels
    cdef Py_ssize_t samples
    cdef double residual_mean
    cdef int activation
    cdef bint centred

    def __init__(self, x, int activation, bint centred):
        cdef Py_ssize_t k, n_inputs = x.shape[1]
        cdef Py_ssize_t count = (len(x) + PANEL - 1) // PANEL
        self.samples, self.activation, self.centred = len(x), activation, centred
        self.table = aligned_zeros((count, n_inputs + 1, PANEL), DTYPE)
        self.present = (np.arange((count - 1) * PANEL, count * PANEL) < len(x)).astype(DTYPE)
        self.weights = aligned_zeros((BATCH * (n_inputs + 1),), DTYPE)
        self.sums = aligned_zeros((BATCH * SUMS * GROUP,), DTYPE)
        self.rows = np.empty(n_inputs, np.uintp)
        for k in range(n_inputs):
            self.rows[k] = <size_t>&self.table[0, k, 0]
            self.set_row(k, x[:, k])
        self.panels = Panels(
            <const real**>&self.rows[0], &self.table[0, n_inputs, 0], &self.present[0],
            n_inputs, count, (n_inputs + 1) * PANEL,
        )

    cdef void set_row(self, Py_ssize_t row, const double[:] values):
        cdef Py_ssize_t n
        for n in range(self.samples):
            self.table[n // PANEL, row, n % PANEL] = <real>values[n]

    def aim_at(self, residual):
        self.set_row(self.panels.n_inputs, residual)
        self.residual_mean = residual.mean()

    def costs(self, const double[:, ::1] positions):
        cdef double[::1] costs = np.empty(positions.shape[0])
        self.evaluate(&positions[0, 0], positions.shape[0], &costs[0])
        return np.asarray(costs)

    cdef void evaluate(self, const double* positions, Py_ssize_t count, double* costs) noexcept nogil:
        cdef Py_ssize_t n_weights = self.panels.n_inputs + 1
        cdef Py_ssize_t dimensions = n_weights + (not self.centred)
        cdef Py_ssize_t batch, first, size, p, k
        cdef real* packed
        for batch in range((count + BATCH - 1) // BATCH):
            first = batch * BATCH
            size = min(<Py_ssize_t>BATCH, count - first)
            for p in range(size):
                packed = &self.weights[(p - p % TILE_UNITS) * n_weights + p % TILE_UNITS]
                for k in range(n_weights):
                    packed[k * TILE_UNITS] = <real>positions[(first + p) * dimensions + k]
            memset(&self.sums[0], 0, size * SUMS * GROUP * sizeof(real))
            self.add_samples(size)
            for p in range(size):
                costs[first + p] = self.cost(&self.sums[p * SUMS * GROUP], positions[(first + p + 1) * dimensions - 1])

    cdef void add_samples(self, Py_ssize_t particles) noexcept nogil:
        # Each call has constants of its own, and so compiles to a loop with no branch on them.
        cdef real* weights = &self.weights[0]
        cdef real* sums = &self.sums[0]
        if self.activation == SATURATING and not self.centred:
            add_panels(self.panels, weights, sums, particles, SATURATING, False)
        elif self.activation == SATURATING:
            add_panels(self.panels, weights, sums, particles, SATURATING, True)
        elif self.activation == TANH:
            add_panels(self.panels, weights, sums, particles, TANH, True)
        elif self.activation == SQUARE:
            add_panels(self.panels, weights, sums, particles, SQUARE, True)
        else:
            add_panels(self.panels, weights, sums, particles, CUBE, True)

    cdef inline double cost(self, const real* sums, double output_weight) noexcept nogil:
        cdef double rg = lane_total(sums + SUM_RG * GROUP)
        cdef double gg = lane_total(sums + SUM_GG * GROUP)
        cdef double g, spread, cost
        if self.centred:
            g = lane_total(sums + SUM_G * GROUP)
            spread = gg - g * g / self.samples
            rg -= g * self.residual_mean
            cost = -rg * rg / spread if spread > FLAT * gg else 0
        else:
            cost = output_weight * (output_weight * gg - 2 * rg)
        return cost if -INFINITY < cost < INFINITY else INFINITY


cdef inline double move(
    double* position,
    double* velocity,
    const double* own_best,
    const double* leader,
    Py_ssize_t dimensions,
    uint64_t key,
    uint64_t iteration,
) noexcept nogil:
    """Move one particle by eqs. 17 and 18, with an r1 and an r2 for each coordinate. Returns the squared move."""
    cdef double squared = 0, r1, r2, pull
    cdef uint64_t bits
    cdef Py_ssize_t k
    for k in range(dimensions):
        bits = random_bits(key, iteration * dimensions + k)
        r1 = <int32_t>(bits >> 33)
        r2 = <int32_t>(bits & 0x7FFFFFFFULL)
        pull = r1 * (own_best[k] - position[k]) + r2 * (leader[k] - position[k])
        velocity[k] = CONSTRICTION * (velocity[k] + ACCELERATION / 2147483648.0 * pull)
        position[k] = min(max(position[k] + velocity[k], -POSITION_LIMIT), POSITION_LIMIT)
        squared += velocity[k] * velocity[k]
    return squared


def fly(
    Objective objective,
    double[:, ::1] positions,
    double[:, ::1] velocities,
    double[:, ::1] best_positions,
    double[::1] best_costs,
    const uint64_t[::1] keys,
    Py_ssize_t first_particle,
    Py_ssize_t swarm_size,
    const double[:, ::1] leaders,
    double[:, ::1] reports,
    Py_ssize_t first_iteration,
    Py_ssize_t end_iteration,
    double tolerance,
):
    """Advance this rank's particles, which are those from `first_particle` on among all the swarms' particles.

    Iteration 0 evaluates the starts. `leaders` has a row for every swarm, and `reports` gets one for each swarm
    with particles here: (swarm, best cost, largest squared move, best position). A swarm whose largest move is
    below `tolerance` is at rest. A swarm that other ranks share must be advanced one iteration at a time.
    """
    cdef Py_ssize_t count = positions.shape[0], dimensions = positions.shape[1]
    cdef double[::1] costs = np.empty(swarm_size)
    cdef Py_ssize_t start = 0, row = 0, end, swarm, iteration, p, best
    cdef double* report
    cdef double largest
    with nogil:
        while start < count:
            swarm = (first_particle + start) // swarm_size
            end = min(count, (swarm + 1) * swarm_size - first_particle)
            report = &reports[row, 0]
            memcpy(report, &leaders[swarm, 0], (LEADER + dimensions) * sizeof(double))
            for iteration in range(first_iteration, end_iteration):
                if report[LARGEST_MOVE] < tolerance:
                    break
                if iteration:
                    largest = 0
                    for p in range(start, end):
                        largest = max(largest, move(
                            &positions[p, 0], &velocities[p, 0], &best_positions[p, 0], report + LEADER,
                            dimensions, keys[p], iteration,
                        ))
                    report[LARGEST_MOVE] = largest
                objective.evaluate(&positions[start, 0], end - start, &costs[0])
                best = start
                for p in range(start, end):
                    if costs[p - start] < best_costs[p]:  # eq. 19
                        best_costs[p] = costs[p - start]
                        memcpy(&best_positions[p, 0], &positions[p, 0], dimensions * sizeof(double))
                    if best_costs[p] < best_costs[best]:  # eq. 20
                        best = p
                report[COST] = best_costs[best]
                memcpy(report + LEADER, &best_positions[best, 0], dimensions * sizeof(double))
            start = end
            row += 1


def elect(const double[:, :, ::1] reports, double[:, ::1] leaders, double tolerance):
    """Merge every rank's reports, (rank, row, column), into `leaders`. Returns how many swarms still move.

    Rows with a negative swarm are unused. Ranks hold particles in order, so a tie goes to the first particle.
    """
    cdef Py_ssize_t rank, row, swarm, previous = -1, moving = 0
    cdef double largest
    for rank in range(reports.shape[0]):
        for row in range(reports.shape[1]):
            swarm = <Py_ssize_t>reports[rank, row, SWARM]
            if swarm < 0:
                continue
            largest = reports[rank, row, LARGEST_MOVE]
            if swarm == previous:
                largest = max(largest, leaders[swarm, LARGEST_MOVE])
            if swarm != previous or reports[rank, row, COST] < leaders[swarm, COST]:
                memcpy(&leaders[swarm, 0], &reports[rank, row, 0], leaders.shape[1] * sizeof(double))
            leaders[swarm, LARGEST_MOVE] = largest
            previous = swarm
    for swarm in range(leaders.shape[0]):
        moving += not leaders[swarm, LARGEST_MOVE] < tolerance
    return moving
