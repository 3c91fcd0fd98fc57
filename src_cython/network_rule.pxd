# A dense network along a row of cells. A lane is a cell.
#
# codes:   the number of tiles; then each tile's activation and number of units
# numbers: the bias of each output; then each tile's (1 + inputs, units) weights and (outputs, units) output weights

from activation cimport activate
from ridge cimport TILE_UNITS, TILE_VECTORS, project
from row cimport Row
from vector cimport LANES, real, vec, vfma, vload, vsplat, vstore


cdef inline void add_units(
    const Row* row, Py_ssize_t cell, const real* weights, int activation, int units, int vectors
) noexcept nogil:
    cdef vec[TILE_UNITS * TILE_VECTORS] g
    cdef vec[TILE_VECTORS] total
    cdef real* target
    cdef Py_ssize_t output
    cdef int u, v
    project(g, units, vectors, weights, row.inputs, row.n_inputs, row.read_at + cell, LANES)
    activate(g, units * vectors, activation)
    weights += (row.n_inputs + 1) * units
    for output in range(row.n_outputs):
        target = row.outputs[output] + row.write_at + cell
        for v in range(vectors):
            total[v] = vload(target + v * LANES)
        for u in range(units):
            for v in range(vectors):
                total[v] = vfma(vsplat(weights[u]), g[u * vectors + v], total[v])
        for v in range(vectors):
            vstore(target + v * LANES, total[v])
        weights += units


cdef inline void network_vectors(const Row* row, Py_ssize_t cell, int vectors) noexcept nogil:
    cdef const real* weights = row.numbers + row.n_outputs
    cdef Py_ssize_t output, tile
    cdef int activation, units, v
    for output in range(row.n_outputs):
        for v in range(vectors):
            vstore(row.outputs[output] + row.write_at + cell + v * LANES, vsplat(row.numbers[output]))
    for tile in range(row.codes[0]):
        activation, units = row.codes[1 + 2 * tile], row.codes[2 + 2 * tile]
        # A constant size in each call lets its sums live in registers.
        if units == 1:
            add_units(row, cell, weights, activation, 1, vectors)
        elif units == 2:
            add_units(row, cell, weights, activation, 2, vectors)
        elif units == 3:
            add_units(row, cell, weights, activation, 3, vectors)
        elif units == TILE_UNITS:
            add_units(row, cell, weights, activation, TILE_UNITS, vectors)
        elif TILE_UNITS > 4 and units == 4:
            add_units(row, cell, weights, activation, 4, vectors)
        elif TILE_UNITS > 5:
            add_units(row, cell, weights, activation, 5, vectors)
        weights += (row.n_inputs + 1 + row.n_outputs) * units


cdef inline void network_row(Row row, Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t cell = 0
    while cell + TILE_VECTORS * LANES <= cells:
        network_vectors(&row, cell, TILE_VECTORS)
        cell += TILE_VECTORS * LANES
    while cell < cells:
        network_vectors(&row, cell, 1)
        cell += LANES
