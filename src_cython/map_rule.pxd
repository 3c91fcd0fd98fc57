# A list of sums along rows of cells. A sum is a constant plus a few terms, and each term has its own few inputs.
# The first sums are factors that several terms share, and go to slots; the rest are the outputs. A lane is a cell, and
# the cost of reading the rule is shared by a tile of vectors.
#
# codes:   for each sum, its number of terms; then each term's form + 8 function + 128 multipliers + 8192 inputs,
#          followed by the slots that are its inputs, if it is STORED, and by those that multiply it
# numbers: for each sum, its constant; then each term's coefficient, its parameter, and any weights

from activation cimport CUBE, IDENTITY, activate
from elementary cimport elementary
from row cimport Rows
from vector cimport LANES, REGISTERS, real, vclamp, vec, vfma, vload, vsplat, vstore

# The codes of hpcgcnn.simulation.compiler.Form.
cdef enum:
    SQUARES
    POOLED
    PRODUCT
    FOLDED
    WEIGHTED
    STORED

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


cdef inline const real* slot(const Rows* rows, int index) noexcept nogil:
    return rows.slots + index * (MAP_VECTORS * LANES)


cdef inline void combine_stored(
    vec* term, const Rows* rows, int count, const int* slots, const real* numbers, int vectors
) noexcept nogil:
    cdef const real* x = slot(rows, slots[0])
    cdef int k, v
    for v in range(vectors):
        term[v] = vsplat(numbers[2]) * vload(x + v * LANES)
    for k in range(1, count):
        x = slot(rows, slots[k])
        for v in range(vectors):
            term[v] = vfma(vsplat(numbers[2 + k]), vload(x + v * LANES), term[v])


cdef inline void map_tile(const Rows* rows, Py_ssize_t at, int vectors) noexcept nogil:
    cdef vec[MAP_VECTORS] total, term
    cdef const int* codes = rows.codes
    cdef const real* numbers = rows.numbers
    cdef Reader reader = Reader(rows.inputs, rows.inputs[0] + rows.read_at + at, rows.read_at + at)
    cdef const real* x
    cdef real* target
    cdef Py_ssize_t output
    cdef int _, terms, code, count, function, v
    for output in range(-rows.n_slots, rows.n_outputs):
        for v in range(vectors):
            total[v] = vsplat(numbers[0])
        terms = codes[0]
        codes += 1
        numbers += 1
        while terms:
            code = codes[0]  # one load: each takes a turn from the vector loads
            count, function = code >> 13, code >> 3 & 15
            codes += 1
            if code & 7 == STORED:
                combine_stored(term, rows, count, codes, numbers, vectors)
                codes += count
            else:
                combine(term, code & 7, count, numbers, &reader, vectors)
            if function <= CUBE:
                activate(term, 1, vectors, function)
            elif function != IDENTITY:
                elementary(term, vectors, function)
            for _ in range(code >> 7 & 63):
                x = slot(rows, codes[0])
                codes += 1
                for v in range(vectors):
                    term[v] = term[v] * vload(x + v * LANES)
            for v in range(vectors):
                total[v] = vfma(vsplat(numbers[0]), term[v], total[v])
            numbers += 2 + (count if code & 7 >= WEIGHTED else 0)
            terms -= 1
        if output < 0:
            target = <real*>slot(rows, output + rows.n_slots)
        else:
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
