# The product at the heart of both the swarm and the network step: some units' linear sums over some vectors.

from vector cimport LANES, REGISTERS, real, vec, vfma, vload, vsplat

# A tile's sums, one row of its inputs and one weight fill the registers.
cdef enum:
    TILE_VECTORS = 3 + REGISTERS // 32
    TILE_UNITS = 4 + 2 * (REGISTERS // 32)


cdef inline void project(
    vec* z,
    int units,
    int vectors,
    const real* weights,
    const real** inputs,
    Py_ssize_t n_inputs,
    Py_ssize_t at,
    Py_ssize_t spacing,
) noexcept nogil:
    """z[unit, vector] = threshold + sum of weight x input, added in the order of the inputs.

    weights: (1 + n_inputs, units), thresholds first. Vector v of input k starts at inputs[k][at + v * spacing].
    """
    cdef vec[TILE_VECTORS] x
    cdef vec weight
    cdef Py_ssize_t k
    cdef int u, v
    cdef const real* row = inputs[0] + at
    for v in range(vectors):
        x[v] = vload(row + v * spacing)
    for u in range(units):
        weight = vsplat(weights[units + u])
        for v in range(vectors):
            z[u * vectors + v] = vfma(weight, x[v], vsplat(weights[u]))
    weights += 2 * units
    for k in range(1, n_inputs):
        row = inputs[k] + at
        for v in range(vectors):
            x[v] = vload(row + v * spacing)
        for u in range(units):
            weight = vsplat(weights[u])
            for v in range(vectors):
                z[u * vectors + v] = vfma(weight, x[v], z[u * vectors + v])
        weights += units
