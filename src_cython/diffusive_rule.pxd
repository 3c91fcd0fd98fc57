# The classic coupled map, in which one local map f of each cell spreads to its nearest neighbours:
#
#     constant + own f(cell) + coupling sum f(nearest) [+ pooling (sum of the corners)^2, in 2-D]
#
# It reads the numbers of map_rule.pxd, and gives the same law. Knowing where the neighbours lie, it steps several
# rows at once, so that a value is loaded and mapped once for all the cells that need it.

from map_rule cimport FOLDED, SQUARES, fold
from row cimport Rows
from vector cimport LANES, real, vec, vfma, vload, vsplat, vstore

cdef enum:
    ROWS_AT_ONCE = 4


cdef struct Diffusion:
    vec constant
    vec own
    vec coupling
    vec pooling
    vec limit
    Py_ssize_t y_step
    Py_ssize_t z_step


cdef inline vec mapped(vec x, int form, vec limit) noexcept nogil:
    return x * x if form == SQUARES else fold(x, limit)


cdef inline vec plus_mapped(vec total, vec x, int form, vec limit) noexcept nogil:
    return vfma(x, x, total) if form == SQUARES else total + fold(x, limit)


cdef inline void diffuse_column(
    const Diffusion* law, const real* cells, real* targets, int rows, int form, int dimensions, bint corners
) noexcept nogil:
    cdef vec[ROWS_AT_ONCE] results
    cdef vec around, pooled
    cdef const real* cell
    cdef const real* above
    cdef const real* below
    cdef int row
    for row in range(rows):
        above, cell, below = cells + (row - 1) * law.y_step, cells + row * law.y_step, cells + (row + 1) * law.y_step
        if dimensions == 1:
            around = mapped(vload(cell - 1), form, law.limit)
        else:
            around = mapped(vload(above), form, law.limit) + mapped(vload(below), form, law.limit)
            around = plus_mapped(around, vload(cell - 1), form, law.limit)
        around = plus_mapped(around, vload(cell + 1), form, law.limit)
        if dimensions == 3:
            around = plus_mapped(around, vload(cell - law.z_step), form, law.limit)
            around = plus_mapped(around, vload(cell + law.z_step), form, law.limit)
        results[row] = vfma(law.coupling, around, vfma(law.own, mapped(vload(cell), form, law.limit), law.constant))
        if corners:
            pooled = (vload(above - 1) + vload(above + 1)) + (vload(below - 1) + vload(below + 1))
            results[row] = vfma(law.pooling, pooled * pooled, results[row])
    for row in range(rows):  # after all the loads, which the compiler can then share between rows
        vstore(targets + row * law.y_step, results[row])


cdef inline void diffuse(const Rows* rows, Py_ssize_t z_step, int form, int dimensions, bint corners) noexcept nogil:
    cdef const real* numbers = rows.numbers
    cdef Diffusion law = Diffusion(
        vsplat(numbers[0]), vsplat(numbers[1]), vsplat(numbers[3]), vsplat(numbers[5] if corners else 0),
        vsplat(numbers[2]), rows.step, z_step,
    )
    cdef Py_ssize_t row = 0
    cdef const real* cell
    cdef const real* end
    cdef real* target
    while row < rows.count:
        cell = rows.inputs[0] + rows.read_at + row * rows.step
        end = cell + rows.cells
        target = rows.outputs[0] + rows.write_at + row * rows.step
        if dimensions > 1 and row + ROWS_AT_ONCE <= rows.count:
            while cell < end:
                diffuse_column(&law, cell, target, ROWS_AT_ONCE, form, dimensions, corners)
                cell += LANES
                target += LANES
            row += ROWS_AT_ONCE
        else:
            while cell < end:
                diffuse_column(&law, cell, target, 1, form, dimensions, corners)
                cell += LANES
                target += LANES
            row += 1


cdef inline void diffuse_in(const Rows* rows, Py_ssize_t z_step, int form) noexcept nogil:
    if rows.n_inputs == 3:
        diffuse(rows, z_step, form, 1, False)
    elif rows.n_inputs == 5:
        diffuse(rows, z_step, form, 2, False)
    elif rows.n_inputs == 7:
        diffuse(rows, z_step, form, 3, False)
    else:
        diffuse(rows, z_step, form, 2, True)


cdef inline void diffusive_rows(Rows rows, Py_ssize_t z_step) noexcept nogil:
    if rows.codes[1] & 7 == SQUARES:
        diffuse_in(&rows, z_step, SQUARES)
    else:
        diffuse_in(&rows, z_step, FOLDED)
