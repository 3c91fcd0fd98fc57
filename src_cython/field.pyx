"""Draws a field, and measures one. Fields are (frame, channel, z, y, x) views whose rows are contiguous.

No result depends on how the lattice is cut: a cell's random value is keyed by its place in the whole lattice, and
sums are kept as whole numbers, whose order of addition does not matter.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from hashing cimport random_bits
from vector cimport LANES, real, vec, vlane, vload, vsplat, vwhere_le

cdef enum:
    FRACTION_BITS = 50  # of each term of a sum
    RUN = 4096  # terms whose sum fits in 64 bits
    LOW_BITS = 25

SUM_SCALE = 2 ** FRACTION_BITS
HIGH_SCALE = 2 ** LOW_BITS


def draw(real[:, :, :, :, :] field, uint64_t key, start, shape):
    """Fill a box that begins at `start`, in a lattice of `shape`, with values uniform in [0, 1)."""
    cdef Py_ssize_t[3] first = start, size = shape
    cdef Py_ssize_t c, z, y, x, cell
    cdef real* row
    for c in range(field.shape[1]):
        for z in range(field.shape[2]):
            for y in range(field.shape[3]):
                cell = ((c * size[0] + first[0] + z) * size[1] + first[1] + y) * size[2] + first[2]
                row = &field[0, c, z, y, 0]
                for x in range(field.shape[4]):
                    row[x] = <real>(<int64_t>(random_bits(key, cell + x) >> 11) * (1.0 / 9007199254740992.0))


cdef inline void widen(double* limits, const real* row, Py_ssize_t count) noexcept nogil:
    cdef vec[4] low, high  # several, so that comparisons do not wait on each other
    cdef vec value
    cdef Py_ssize_t i, whole = count // (4 * LANES)
    cdef int v, lane
    if whole:
        for v in range(4):
            low[v], high[v] = vsplat(INFINITY), vsplat(-INFINITY)
        for i in range(whole):
            for v in range(4):
                value = vload(row + (4 * i + v) * LANES)
                low[v] = vwhere_le(value, low[v], value, low[v])
                high[v] = vwhere_le(high[v], value, value, high[v])
        for v in range(1, 4):
            low[0] = vwhere_le(low[v], low[0], low[v], low[0])
            high[0] = vwhere_le(high[0], high[v], high[v], high[0])
        for lane in range(LANES):
            limits[0], limits[1] = min(limits[0], vlane(low[0], lane)), max(limits[1], vlane(high[0], lane))
    for i in range(whole * 4 * LANES, count):
        if row[i] < limits[0]:
            limits[0] = row[i]
        if row[i] > limits[1]:
            limits[1] = row[i]


def extremes(const real[:, :, :, :, :] field, double[:, :, ::1] limits):
    """Widen `limits`, (frame, channel, least or greatest), to hold every value but NaN."""
    cdef Py_ssize_t t, c, z, y
    for t in range(field.shape[0]):
        for c in range(field.shape[1]):
            for z in range(field.shape[2]):
                for y in range(field.shape[3]):
                    widen(&limits[t, c, 0], &field[t, c, z, y, 0], field.shape[4])


cdef inline int64_t fixed_point(double value) noexcept nogil:
    """A value in [-1, 1] as a whole number of 2^-FRACTION_BITS: added to 6, that is what its mantissa holds."""
    cdef double shifted = value + 6.0
    cdef int64_t bits
    memcpy(&bits, &shifted, sizeof(bits))
    return bits - 0x4018000000000000LL


cdef inline void add_run(
    int64_t* sums, const real* a, const real* b, Py_ssize_t count, double centre, double scale
) noexcept nogil:
    cdef int64_t pairs = 0, total = 0, products = 0, present
    cdef double left, product
    cdef Py_ssize_t i
    for i in range(count):
        left = (a[i] - centre) * scale
        product = left * ((b[i] - centre) * scale)
        present = -<int64_t>(product == product)
        pairs -= present
        total += fixed_point(left) & present
        products += fixed_point(product) & present
    sums[0] += pairs
    sums[1] += total >> LOW_BITS
    sums[2] += total & ((1 << LOW_BITS) - 1)
    sums[3] += products >> LOW_BITS
    sums[4] += products & ((1 << LOW_BITS) - 1)


def add_products(
    const real[:, :, :, :, :] a,
    const real[:, :, :, :, :] b,
    const double[:, ::1] centres,
    const double[:, ::1] scales,
    int64_t[:, :, ::1] sums,
):
    """Add to `sums`, (frame, channel, 5): the pairs without NaN, and the high and low words of sum(a) and sum(a b).

    Each value is first centred and scaled, which must bring it into [-1, 1].
    """
    cdef Py_ssize_t t, c, z, y, run, x
    for t in range(a.shape[0]):
        for c in range(a.shape[1]):
            for z in range(a.shape[2]):
                for y in range(a.shape[3]):
                    for run in range((a.shape[4] + RUN - 1) // RUN):
                        x = run * RUN
                        add_run(
                            &sums[t, c, 0], &a[t, c, z, y, x], &b[t, c, z, y, x],
                            min(a.shape[4] - x, <Py_ssize_t>RUN), centres[t, c], scales[t, c],
                        )


cdef inline void add_to_bins(
    int64_t* counts, const double* edges, Py_ssize_t bins, const real* row, Py_ssize_t count
) noexcept nogil:
    cdef double per_unit = bins / (edges[bins] - edges[0]), place
    cdef Py_ssize_t i, found
    for i in range(count):
        if edges[0] <= row[i] <= edges[bins]:
            place = (row[i] - edges[0]) * per_unit
            found = <Py_ssize_t>place if place < bins else bins - 1
            # Rounding can leave the guess one bin off.
            found -= row[i] < edges[found]
            found += found < bins - 1 and row[i] >= edges[found + 1]
            counts[found] += 1


def add_histogram(const real[:, :, :, :, :] field, const double[:, :, ::1] edges, int64_t[:, :, ::1] counts):
    """Count each frame's and channel's values between its evenly spaced `edges`, as numpy.histogram does."""
    cdef Py_ssize_t t, c, z, y
    for t in range(field.shape[0]):
        for c in range(field.shape[1]):
            for z in range(field.shape[2]):
                for y in range(field.shape[3]):
                    add_to_bins(
                        &counts[t, c, 0], &edges[t, c, 0], counts.shape[2], &field[t, c, z, y, 0], field.shape[4]
                    )
