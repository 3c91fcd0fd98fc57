# A coupled map along a row of cells: each output is a constant plus a few terms, and each term has its own
# few inputs. A lane is a cell, and the cost of reading the rule is shared by a tile of vectors.
#
# codes:   for each output, its number of terms; then each term's form, activation and number of inputs
# numbers: for each output, its constant; then each term's coefficient and parameter and, if WEIGHTED, its weights

from activation cimport activate
from row cimport Row
from vector cimport LANES, REGISTERS, real, vclamp, vec, vfma, vload, vsplat, vstore

# The codes of hpcgcnn.lattice.law.Form.
cdef enum:
    SQUARES
    POOLED
    WEIGHTED
    PRODUCT
    FOLDED

cdef enum:
    MAP_VECTORS = 6 + 2 * (REGISTERS // 32)


cdef inline vec fold(vec x, vec limit) noexcept nogil:
    """x, mirrored at -limit and at limit."""
    return vfma(vclamp(x, limit), vsplat(2), -x)


cdef inline void combine(
    vec* term, int form, const real** inputs, int count, const real* numbers, Py_ssize_t at, int vectors
) noexcept nogil:
    cdef const real* x = inputs[0] + at
    cdef vec parameter = vsplat(numbers[1])
    cdef vec value
    cdef int k, v
    if form == SQUARES:
        for v in range(vectors):
            value = vload(x + v * LANES)
            term[v] = value * value
        for k in range(1, count):
            x = inputs[k] + at
            for v in range(vectors):
                value = vload(x + v * LANES)
                term[v] = vfma(value, value, term[v])
    elif form == POOLED:
        for v in range(vectors):
            term[v] = vload(x + v * LANES)
        for k in range(1, count):
            x = inputs[k] + at
            for v in range(vectors):
                term[v] = term[v] + vload(x + v * LANES)
    elif form == WEIGHTED:
        for v in range(vectors):
            term[v] = vfma(vsplat(numbers[2]), vload(x + v * LANES), parameter)
        for k in range(1, count):
            x = inputs[k] + at
            for v in range(vectors):
                term[v] = vfma(vsplat(numbers[2 + k]), vload(x + v * LANES), term[v])
    elif form == PRODUCT:
        for v in range(vectors):
            term[v] = vload(x + v * LANES)
        for k in range(1, count):
            x = inputs[k] + at
            for v in range(vectors):
                term[v] = term[v] * vload(x + v * LANES)
    else:
        for v in range(vectors):
            term[v] = fold(vload(x + v * LANES), parameter)
        for k in range(1, count):
            x = inputs[k] + at
            for v in range(vectors):
                term[v] = term[v] + fold(vload(x + v * LANES), parameter)


cdef inline void map_vectors(const Row* row, Py_ssize_t cell, int vectors) noexcept nogil:
    cdef vec[MAP_VECTORS] total, term
    cdef const int* codes = row.codes
    cdef const real* numbers = row.numbers
    cdef const real** inputs = row.inputs
    cdef real* target
    cdef Py_ssize_t output
    cdef int terms, v
    for output in range(row.n_outputs):
        for v in range(vectors):
            total[v] = vsplat(numbers[0])
        terms = codes[0]
        codes += 1
        numbers += 1
        while terms:
            combine(term, codes[0], inputs, codes[2], numbers, row.read_at + cell, vectors)
            activate(term, vectors, codes[1])
            for v in range(vectors):
                total[v] = vfma(vsplat(numbers[0]), term[v], total[v])
            numbers += 2 + (codes[2] if codes[0] == WEIGHTED else 0)
            inputs += codes[2]
            codes += 3
            terms -= 1
        target = row.outputs[output] + row.write_at + cell
        for v in range(vectors):
            vstore(target + v * LANES, total[v])


cdef inline void map_row(Row row, Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t cell = 0
    while cell + MAP_VECTORS * LANES <= cells:
        map_vectors(&row, cell, MAP_VECTORS)
        cell += MAP_VECTORS * LANES
    if cell + 4 * LANES <= cells:
        map_vectors(&row, cell, 4)
        cell += 4 * LANES
    if cell + 2 * LANES <= cells:
        map_vectors(&row, cell, 2)
        cell += 2 * LANES
    if cell < cells:
        map_vectors(&row, cell, 1)
