# cython: initializedcheck=False
"""Boiko's gradient descent (chapter 4): pattern by pattern, with momentum, on a tanh network with direct links.

A lane is a trajectory, and takes the next one in the queue when its own ends. When too few are left to be worth a
vector, each is traced alone, with a unit in each lane. Both layouts do the same arithmetic in the same order: sums
over units or patterns are kept as PARTS partial sums. So layout, lane and vector width never change a result.
"""

cimport cython
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from activation cimport vtanh
from hashing cimport random_bits
from vector cimport LANES, real, vec, vfma, vlane, vload, vsplat, vstore

import numpy as np

from hpcgcnn.kernels import aligned_zeros

cdef enum:
    PARTS = 8
    TILE = 4  # vectors of patterns whose errors are evaluated together
    PANEL = TILE * PARTS  # patterns are padded to a multiple of this
    LINK = 2 * LANES  # a vector of weights, then their last moves
    DRAWN_VALUES = 192  # patterns are drawn this many values ahead, so that their cache misses overlap
    IDLE = -1

# The groups of links, each with its own rate and momentum.
cdef enum:
    INPUT_HIDDEN
    HIDDEN_OUTPUT
    INPUT_OUTPUT
    GROUPS

VECTOR_LANES = LANES


cdef struct Rule:
    double[GROUPS] rates
    double[GROUPS] momenta
    bint direct_links


# The networks being traced. `links` holds the bias and the direct links; then, for each vector of units, its
# output weight, threshold and weights.
cdef struct Bank:
    real* links
    real* units  # their sums, and then their outputs
    Py_ssize_t unit_vectors


cdef inline vec value(const real* pattern, Py_ssize_t k, bint alone) noexcept nogil:
    return vsplat(pattern[k]) if alone else vload(pattern + k * LANES)


cdef inline vec moved(real* link, vec pull, vec signal, vec momentum, bint learning) noexcept nogil:
    """The link's weight; after a move of pull * signal + momentum * its last move, if it is learning."""
    cdef vec weight = vload(link), move
    if learning:
        move = vfma(pull, signal, momentum * vload(link + LANES))
        weight = weight + move
        vstore(link + LANES, move)
        vstore(link, weight)
    return weight


cdef inline vec neuron(
    real* links, Py_ssize_t inputs, const real* last, const real* coming, vec pull, vec momentum, bint learning,
    bint alone,
) noexcept nogil:
    """Learn from the last pattern and sum the coming one, in one pass over a neuron's weights."""
    cdef vec total = moved(links, pull, vsplat(1), momentum, learning), weight
    cdef Py_ssize_t k
    for k in range(inputs):
        weight = moved(links + (1 + k) * LINK, pull, value(last, k, alone), momentum, learning)
        total = vfma(weight, value(coming, k, alone), total)
    return total


cdef inline vec sweep(
    Bank bank, Rule rule, Py_ssize_t inputs, const real* last, const real* coming, vec error, bint learning, bint alone
) noexcept nogil:
    """Pass through every neuron. Leaves the units' sums in the bank, and returns the direct term."""
    cdef real* links = bank.links + (1 + inputs) * LINK
    cdef vec inner_pull = vsplat(rule.rates[INPUT_HIDDEN]) * error
    cdef vec outer_pull = vsplat(rule.rates[HIDDEN_OUTPUT]) * error
    cdef vec output, pull
    cdef Py_ssize_t u
    for u in range(bank.unit_vectors):
        output = vload(bank.units + u * LANES)
        pull = inner_pull * (vload(links) * vfma(-output, output, vsplat(1)))
        moved(links, outer_pull, output, vsplat(rule.momenta[HIDDEN_OUTPUT]), learning)
        vstore(
            bank.units + u * LANES,
            neuron(links + LINK, inputs, last, coming, pull, vsplat(rule.momenta[INPUT_HIDDEN]), learning, alone),
        )
        links += (2 + inputs) * LINK
    pull = vsplat(rule.rates[INPUT_OUTPUT]) * error
    inputs = inputs if rule.direct_links else 0
    return neuron(bank.links, inputs, last, coming, pull, vsplat(rule.momenta[INPUT_OUTPUT]), learning, alone)


cdef inline vec fire(Bank bank, Py_ssize_t inputs, bint alone) noexcept nogil:
    """Turn the units' sums into their outputs, and return the weighted total of those."""
    cdef const real* output_weights = bank.links + (1 + inputs) * LINK
    cdef int held = PARTS // LANES if alone else PARTS, part
    cdef vec[PARTS] sums, parts
    cdef vec output
    cdef Py_ssize_t u = 0
    for part in range(held):
        sums[part] = vsplat(0)
    while u < bank.unit_vectors:
        for part in range(held):
            if u < bank.unit_vectors:
                output = vtanh(vload(bank.units + u * LANES))
                vstore(bank.units + u * LANES, output)
                sums[part] = vfma(vload(output_weights + u * (2 + inputs) * LINK), output, sums[part])
                u += 1
    for part in range(PARTS):
        parts[part] = vsplat(vlane(sums[part // LANES], part % LANES)) if alone else sums[part]
    return ((parts[0] + parts[1]) + (parts[2] + parts[3])) + ((parts[4] + parts[5]) + (parts[6] + parts[7]))


cdef inline void learn(
    Bank bank, Rule rule, Py_ssize_t inputs, const real* drawn, Py_ssize_t count, bint alone
) noexcept nogil:
    """Present `count` patterns, each its inputs and then its target. One more is read, and has no effect."""
    cdef Py_ssize_t stride = (inputs + 1) * (1 if alone else LANES), _pattern
    cdef vec direct = sweep(bank, rule, inputs, drawn, drawn, vsplat(0), False, alone), error
    for _pattern in range(count):
        error = value(drawn, inputs, alone) - (vsplat(vlane(direct, 0)) if alone else direct)
        error = error - fire(bank, inputs, alone)
        direct = sweep(bank, rule, inputs, drawn, drawn + stride, error, True, alone)
        drawn += stride


cdef inline double rmse(
    const real* panels, Py_ssize_t count, Py_ssize_t inputs, Py_ssize_t units, const double* weights
) noexcept nogil:
    """Of one network, with a pattern in each lane."""
    cdef real[PARTS] squares
    cdef vec[TILE] errors, sums
    cdef const real* tile
    cdef const double* unit
    cdef real* part
    cdef double total = 0
    cdef Py_ssize_t first = 0, k, u, v
    memset(squares, 0, sizeof(squares))
    while first < count:
        tile = panels + first // PANEL * PANEL * (inputs + 2) + first % PANEL
        for v in range(TILE):
            errors[v] = vsplat(weights[0]) - vload(tile + inputs * PANEL + v * LANES)
        for k in range(inputs):
            for v in range(TILE):
                errors[v] = vfma(vsplat(weights[1 + k]), vload(tile + k * PANEL + v * LANES), errors[v])
        unit = weights + 1 + inputs + units
        for u in range(units):
            for v in range(TILE):
                sums[v] = vsplat(unit[0])
            for k in range(inputs):
                for v in range(TILE):
                    sums[v] = vfma(vsplat(unit[1 + k]), vload(tile + k * PANEL + v * LANES), sums[v])
            for v in range(TILE):
                errors[v] = vfma(vsplat(weights[1 + inputs + u]), vtanh(sums[v]), errors[v])
            unit += 1 + inputs
        for v in range(TILE):
            errors[v] = errors[v] * vload(tile + (inputs + 1) * PANEL + v * LANES)
            part = squares + v * LANES % PARTS
            vstore(part, vfma(errors[v], errors[v], vload(part)))
        first += TILE * LANES
    for k in range(PARTS):
        total += squares[k]
    return sqrt(total / count) if total < INFINITY else INFINITY


@cython.final
cdef class Patterns:
    """The training patterns: in rows, to be drawn from, and in panels of columns, to be evaluated."""

    cdef const real[:, ::1] rows
    cdef const real[:, :, ::1] panels  # the inputs, the target, and 1 for a pattern or 0 for padding
    cdef Py_ssize_t count, inputs

    def __init__(self, x, y):
        self.count, self.inputs = x.shape
        padded = np.zeros(((self.count + PANEL - 1) // PANEL * PANEL, self.inputs + 2))
        padded[:self.count, :-2], padded[:self.count, -2], padded[:self.count, -1] = x, y, 1
        panels = aligned_zeros((len(padded) // PANEL, self.inputs + 2, PANEL))
        panels[...] = padded.reshape(-1, PANEL, self.inputs + 2).transpose(0, 2, 1)
        self.rows, self.panels = np.ascontiguousarray(padded[:self.count, :-1]), panels

    cdef double error(self, const double* weights, Py_ssize_t units) noexcept nogil:
        if self.inputs == 2:
            return rmse(&self.panels[0, 0, 0], self.count, 2, units, weights)
        return rmse(&self.panels[0, 0, 0], self.count, self.inputs, units, weights)

    def errors(self, const double[:, ::1] weights):
        """The RMSE of each row of flat weights: infinite where it is not a number."""
        cdef Py_ssize_t units = self.units_in(weights.shape[1]), t
        cdef double[::1] errors = np.empty(weights.shape[0])
        for t in range(weights.shape[0]):
            errors[t] = self.error(&weights[t, 0], units)
        return np.asarray(errors)

    cdef Py_ssize_t units_in(self, Py_ssize_t weights) noexcept:
        return (weights - 1 - self.inputs) // (2 + self.inputs)


@cython.final
cdef class Tracer:
    """Advances trajectories of one size, in place, until each ends or has had `until` epochs.

    `weights` and `moves` are (trajectory, flat weight). `curves[t, i]` gets the RMSE after epoch `marks[i]`.
    """

    cdef Patterns patterns
    cdef Rule rule
    cdef double[:, ::1] weights, moves, curves
    cdef const uint64_t[::1] keys
    cdef int64_t[::1] epochs, next_marks
    cdef const int64_t[::1] marks
    cdef double[::1] errors
    cdef double target
    cdef int64_t until
    cdef Py_ssize_t units, batch
    cdef real[::1] drawn
    cdef Bank bank
    cdef const int64_t[::1] places  # of each flat weight in the bank's links, for lane 0
    cdef Py_ssize_t[LANES] riders  # the trajectory in each lane

    def __init__(self, Patterns patterns, trajectories, rates, momenta, direct_links, target, until, marks, curves):
        self.patterns, self.target, self.until, self.marks, self.curves = patterns, target, until, marks, curves
        self.rule.rates, self.rule.momenta, self.rule.direct_links = rates, momenta, direct_links
        self.weights, self.moves, self.keys = trajectories.weights, trajectories.moves, trajectories.keys
        self.epochs, self.errors = trajectories.epochs, trajectories.errors
        self.next_marks = np.searchsorted(marks, trajectories.epochs, "right")
        self.units = patterns.units_in(self.weights.shape[1])
        self.batch = max(DRAWN_VALUES // (patterns.inputs + 1), 8)
        self.drawn = aligned_zeros(((self.batch + 1) * (patterns.inputs + 1) * LANES,))

    def run(self, bint alone, int fewest):
        """Trace in one of the two layouts, for as long as `fewest` trajectories remain."""
        cdef Py_ssize_t inputs = self.patterns.inputs, abreast = LANES if alone else 1
        self.bank.unit_vectors = (self.units + abreast - 1) // abreast
        cdef real[::1] links = aligned_zeros(((1 + inputs + self.bank.unit_vectors * (2 + inputs)) * LINK,))
        cdef real[::1] units = aligned_zeros(((self.bank.unit_vectors + 1) * LANES,))
        self.bank.links, self.bank.units = &links[0], &units[0]
        vector, lane = np.divmod(np.arange(self.units), abreast)
        outer = (1 + inputs + vector * (2 + inputs)) * LINK + lane
        inner = outer[:, None] + np.arange(1, 2 + inputs) * LINK
        self.places = np.concatenate([np.arange(1 + inputs) * LINK, outer, inner.ravel()])
        with nogil:
            self.work_through_queue(alone, fewest)

    cdef void work_through_queue(self, bint alone, int fewest) noexcept nogil:
        cdef int lanes = 1 if alone else LANES, lane, busy
        cdef Py_ssize_t waiting = 0
        for lane in range(LANES):
            self.riders[lane] = IDLE
        while True:
            busy = 0
            for lane in range(lanes):
                while self.riders[lane] == IDLE and waiting < self.weights.shape[0]:
                    if self.goes_on(waiting):
                        self.board(lane, waiting, alone)
                    waiting += 1
                busy += self.riders[lane] != IDLE
            if busy < fewest:
                break
            self.train_epoch(alone)
            for lane in range(lanes):
                if self.riders[lane] != IDLE:
                    self.end_epoch(lane)
        for lane in range(lanes):
            if self.riders[lane] != IDLE:
                self.alight(lane)

    cdef inline bint goes_on(self, Py_ssize_t t) noexcept nogil:
        return self.epochs[t] < self.until and self.target < self.errors[t] < INFINITY

    cdef void board(self, int lane, Py_ssize_t t, bint alone) noexcept nogil:
        cdef Py_ssize_t p, inputs = self.patterns.inputs
        if alone:  # the lanes past the last unit must hold zeros, and a divergence leaves NaN there
            memset(self.bank.links, 0, (1 + inputs + self.bank.unit_vectors * (2 + inputs)) * LINK * sizeof(real))
        self.riders[lane] = t
        for p in range(self.weights.shape[1]):
            self.bank.links[self.places[p] + lane] = self.weights[t, p]
            self.bank.links[self.places[p] + lane + LANES] = self.moves[t, p]

    cdef void alight(self, int lane) noexcept nogil:
        cdef Py_ssize_t t = self.riders[lane], p
        self.riders[lane] = IDLE
        for p in range(self.weights.shape[1]):
            self.moves[t, p] = self.bank.links[self.places[p] + lane + LANES]
            if self.errors[t] == INFINITY:  # what an overflow leaves behind depends on the variant
                self.weights[t, p] = self.moves[t, p] = NAN

    cdef void end_epoch(self, int lane) noexcept nogil:
        cdef Py_ssize_t t = self.riders[lane], p
        cdef double* weights = &self.weights[t, 0]
        for p in range(self.weights.shape[1]):
            weights[p] = self.bank.links[self.places[p] + lane]
        self.errors[t] = self.patterns.error(weights, self.units)
        self.epochs[t] += 1
        if self.next_marks[t] < self.marks.shape[0] and self.marks[self.next_marks[t]] == self.epochs[t]:
            self.curves[t, self.next_marks[t]] = self.errors[t]
            self.next_marks[t] += 1
        if not self.goes_on(t):
            self.alight(lane)

    cdef void train_epoch(self, bint alone) noexcept nogil:
        # Each case is compiled by itself; surfaces, with their two inputs, get unrolled loops.
        cdef Py_ssize_t inputs = self.patterns.inputs
        if alone and inputs == 2:
            self.draw_and_learn(2, True)
        elif alone:
            self.draw_and_learn(inputs, True)
        elif inputs == 2:
            self.draw_and_learn(2, False)
        else:
            self.draw_and_learn(inputs, False)

    cdef inline void draw_and_learn(self, Py_ssize_t inputs, bint alone) noexcept nogil:
        """An epoch draws as many patterns as there are, with replacement, from the trajectory's own stream."""
        cdef Py_ssize_t total = self.patterns.count, first = 0, count, t, i, k
        cdef int lanes = 1 if alone else LANES, lane
        cdef const real* rows = &self.patterns.rows[0, 0]
        cdef const real* row
        cdef real* drawn = &self.drawn[0]
        cdef uint64_t key, counter
        while first < total:
            count = min(self.batch, total - first)
            for lane in range(lanes):
                t = self.riders[lane]
                if t != IDLE:
                    key, counter = self.keys[t], self.epochs[t] * total + first
                    for i in range(count):
                        row = rows + ((random_bits(key, counter + i) >> 32) * total >> 32) * (inputs + 1)
                        for k in range(inputs + 1):
                            drawn[(i * (inputs + 1) + k) * lanes + lane] = row[k]
            learn(self.bank, self.rule, inputs, drawn, count, alone)
            first += count
