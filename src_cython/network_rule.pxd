# A dense network along rows of cells. A lane is a cell.
#
# codes:   the number of tiles; then each tile's activation and number of units
# numbers: the bias of each output; then each tile's (1 + inputs, units) weights and (outputs, units) output weights

from activation cimport WEIGHTED_CUBE, activate
from projection cimport TILE_UNITS, TILE_VECTORS, project
from row cimport Rows
from vector cimport LANES, real, vec, vfma, vload, vprefetch, vsplat, vstore

cdef enum:
    STRETCH = 12 * TILE_VECTORS * LANES  # cells whose inputs stay in the first-level cache from tile to tile


cdef struct Tile:
    const real* weights
    const real* bias  # NULL after the first tile, when the outputs hold the sum so far
    int activation
    const real* upcoming  # a row that the next stretch will need, or NULL


cdef inline void add_to_output(
    const Rows* rows, const Tile* tile, Py_ssize_t at, Py_ssize_t output,
    const vec* g, int units, int vectors, bint cubes,
) noexcept nogil:
    cdef const real* weights = tile.weights + (rows.n_inputs + 1 + output) * units
    cdef real* target = rows.outputs[output] + rows.write_at + at
    cdef vec[TILE_VECTORS] total
    cdef vec value
    cdef int u, v
    if tile.bias == NULL:
        for v in range(vectors):
            total[v] = vload(target + v * LANES)
    else:
        for v in range(vectors):
            total[v] = vsplat(tile.bias[output])
    for u in range(units):
        for v in range(vectors):
            value = g[u * vectors + v]
            total[v] = vfma(value * value if cubes else vsplat(weights[u]), value, total[v])
    for v in range(vectors):
        vstore(target + v * LANES, total[v])


cdef inline void add_tile(const Rows* rows, const Tile* tile, Py_ssize_t at, int units, int vectors) noexcept nogil:
    cdef vec[TILE_UNITS * TILE_VECTORS] g
    cdef Py_ssize_t output
    cdef int v
    if tile.upcoming != NULL:
        for v in range(vectors):
            vprefetch(tile.upcoming + at + v * LANES)
    project(g, units, vectors, tile.weights, rows.inputs, rows.n_inputs, rows.read_at + at, LANES)
    if tile.activation == WEIGHTED_CUBE:  # outside the loop below, from which the compiler would hoist the squares
        add_to_output(rows, tile, at, 0, g, units, vectors, True)
        return
    activate(g, units, vectors, tile.activation)
    for output in range(rows.n_outputs):
        add_to_output(rows, tile, at, output, g, units, vectors, False)


cdef inline void add_along(const Rows* rows, const Tile* tile, Py_ssize_t at, Py_ssize_t end, int units) noexcept nogil:
    while at + TILE_VECTORS * LANES <= end:
        add_tile(rows, tile, at, units, TILE_VECTORS)
        at += TILE_VECTORS * LANES
    if at + 2 * LANES <= end:
        add_tile(rows, tile, at, units, 2)
        at += 2 * LANES
    if at < end:
        add_tile(rows, tile, at, units, 1)


cdef inline void network_stretch(const Rows* rows, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    cdef Tile tile = Tile(rows.numbers + rows.n_outputs, rows.numbers, 0, NULL)
    cdef Py_ssize_t ahead = rows.step if rows.count > 1 else STRETCH
    cdef int index, units
    for index in range(rows.codes[0]):
        tile.activation, units = rows.codes[1 + 2 * index], rows.codes[2 + 2 * index]
        # The first tile would otherwise wait for memory, and the others leave it idle.
        if index == rows.codes[0] - 1:
            tile.upcoming = rows.outputs[0] + rows.write_at + ahead
        elif index == 0:
            tile.upcoming = rows.inputs[rows.n_inputs - 1] + rows.read_at + ahead
        else:
            tile.upcoming = NULL
        # A constant size in each call lets its sums live in registers.
        if units == 1:
            add_along(rows, &tile, at, end, 1)
        elif units == 2:
            add_along(rows, &tile, at, end, 2)
        elif units == 3:
            add_along(rows, &tile, at, end, 3)
        elif units == TILE_UNITS:
            add_along(rows, &tile, at, end, TILE_UNITS)
        elif TILE_UNITS > 4 and units == 4:
            add_along(rows, &tile, at, end, 4)
        elif TILE_UNITS > 5:
            add_along(rows, &tile, at, end, 5)
        tile.weights += (rows.n_inputs + 1 + rows.n_outputs) * units
        tile.bias = NULL


cdef inline void network_rows(Rows rows) noexcept nogil:
    cdef Py_ssize_t row, at, end
    for row in range(rows.count):
        at = row * rows.step
        end = at + rows.cells
        while at < end:
            network_stretch(&rows, at, min(at + STRETCH, end))
            at += STRETCH
