# A coupled map along rows of cells: each output is a constant plus a few terms, and each term has its own
# few inputs. A lane is a cell, and the cost of reading the rule is shared by a tile of vectors.
#
# codes:   for each output, its number of terms; then each term's form + 16 activation + 256 number of inputs
# numbers: for each output, its constant; then each term's coefficient and parameter and, if WEIGHTED, its weights

from activation cimport IDENTITY, activate
from row cimport Rows
from vector cimport LANES, REGISTERS, real, vclamp, vec, vfma, vload, vsplat, vstore

# The codes of hpcgcnn.model.law.Form.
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


# Each input's address is fetched one input early. Fetched when needed, it would queue behind the vector loads
# before it, and the loads after it would wait.
cdef struct Reader:
    const real** inputs
    const real* upcoming
    Py_ssize_t at


cdef inline const real* next_input(Reader* reader) noexcept nogil:
    cdef const real* x = reader.upcoming
    reader.inputs += 1
    reader.upcoming = reader.inputs[0] + reader.at
    return x


cdef inline void combine(
    vec* term, int form, int count, const real* numbers, Reader* reader, int vectors
) noexcept nogil:
    cdef const real* x = next_input(reader)
    cdef vec value
    cdef int _, k, v
    if form == SQUARES:
        for v in range(vectors):
            value = vload(x + v * LANES)
            term[v] = value * value
        for _ in range(1, count):
            x = next_input(reader)
            for v in range(vectors):
                value = vload(x + v * LANES)
                term[v] = vfma(value, value, term[v])
    elif form == POOLED:
        for v in range(vectors):
            term[v] = vload(x + v * LANES)
        for _ in range(1, count):
            x = next_input(reader)
            for v in range(vectors):
                term[v] = term[v] + vload(x + v * LANES)
    elif form == WEIGHTED:
        for v in range(vectors):
            term[v] = vfma(vsplat(numbers[2]), vload(x + v * LANES), vsplat(numbers[1]))
        for k in range(1, count):
            x = next_input(reader)
            for v in range(vectors):
                term[v] = vfma(vsplat(numbers[2 + k]), vload(x + v * LANES), term[v])
    elif form == PRODUCT:
        for v in range(vectors):
            term[v] = vload(x + v * LANES)
        for _ in range(1, count):
            x = next_input(reader)
            for v in range(vectors):
                term[v] = term[v] * vload(x + v * LANES)
    else:
        for v in range(vectors):
            term[v] = fold(vload(x + v * LANES), vsplat(numbers[1]))
        for _ in range(1, count):
            x = next_input(reader)
            for v in range(vectors):
                term[v] = term[v] + fold(vload(x + v * LANES), vsplat(numbers[1]))


cdef inline void map_tile(const Rows* rows, Py_ssize_t at, int vectors) noexcept nogil:
    cdef vec[MAP_VECTORS] total, term
    cdef const int* codes = rows.codes
    cdef const real* numbers = rows.numbers
    cdef Reader reader = Reader(rows.inputs, rows.inputs[0] + rows.read_at + at, rows.read_at + at)
    cdef real* target
    cdef Py_ssize_t output
    cdef int terms, code, v
    for output in range(rows.n_outputs):
        for v in range(vectors):
            total[v] = vsplat(numbers[0])
        terms = codes[0]
        codes += 1
        numbers += 1
        while terms:
            code = codes[0]  # one load: each takes a turn from the vector loads
            combine(term, code & 15, code >> 8, numbers, &reader, vectors)
            if code >> 4 & 15 != IDENTITY:
                activate(term, 1, vectors, code >> 4 & 15)
            for v in range(vectors):
                total[v] = vfma(vsplat(numbers[0]), term[v], total[v])
            numbers += 2 + (code >> 8 if code & 15 == WEIGHTED else 0)
            codes += 1
            terms -= 1
        target = rows.outputs[output] + rows.write_at + at
        for v in range(vectors):
            vstore(target, total[v])
            target += LANES


cdef inline void map_rows(Rows rows) noexcept nogil:
    cdef Py_ssize_t row, at, end
    for row in range(rows.count):
        at = row * rows.step
        end = at + rows.cells
        while at + MAP_VECTORS * LANES <= end:
            map_tile(&rows, at, MAP_VECTORS)
            at += MAP_VECTORS * LANES
        if at + 4 * LANES <= end:
            map_tile(&rows, at, 4)
            at += 4 * LANES
        if at + 2 * LANES <= end:
            map_tile(&rows, at, 2)
            at += 2 * LANES
        if at < end:
            map_tile(&rows, at, 1)
