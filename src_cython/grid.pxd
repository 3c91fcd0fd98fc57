# Boxes of cells in a plane of memory, and what lies beyond a boundary. Coordinates are the whole lattice's (z, y, x).

from libc.string cimport memcpy

from vector cimport real

# The first four are the boundaries in the order of hpcgcnn.model.boundary.KINDS. Along an OPEN axis the plane
# itself holds the cells on both sides of the lattice's ends.
cdef enum:
    PERIODIC
    REFLECT
    EDGE
    FIXED
    OPEN

cdef struct Box:
    Py_ssize_t[3] start
    Py_ssize_t[3] stop

# Cell (z, y, x) is at plane[zero + z * z_step + y * y_step + x].
cdef struct Layout:
    Py_ssize_t zero
    Py_ssize_t z_step
    Py_ssize_t y_step

cdef struct Borders:
    Py_ssize_t[3] shape
    int[3] kinds
    real fixed_value


cdef inline Py_ssize_t row_at(const Layout* layout, Py_ssize_t z, Py_ssize_t y) noexcept nogil:
    return layout.zero + z * layout.z_step + y * layout.y_step


cdef inline bint is_fixed(const Borders* borders, int axis, Py_ssize_t i) noexcept nogil:
    return borders.kinds[axis] == FIXED and not 0 <= i < borders.shape[axis]


cdef inline bint crosses_border(const Box* box, const Borders* borders) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if borders.kinds[axis] != OPEN and (box.start[axis] < 0 or box.stop[axis] > borders.shape[axis]):
            return True
    return False


cdef inline Box clipped(Box box, const Borders* borders) noexcept nogil:
    """The part of the box that does not lie beyond a boundary."""
    cdef int axis
    for axis in range(3):
        if borders.kinds[axis] != OPEN:
            box.start[axis], box.stop[axis] = max(box.start[axis], 0), min(box.stop[axis], borders.shape[axis])
    return box


cdef inline Py_ssize_t source_of(const Borders* borders, int axis, Py_ssize_t i) noexcept nogil:
    """The cell whose value position `i` has, as numpy.pad gives it."""
    cdef Py_ssize_t last = borders.shape[axis] - 1
    cdef int kind = borders.kinds[axis]
    while kind != OPEN and not 0 <= i <= last:
        if kind == PERIODIC:
            i += last + 1 if i < 0 else -last - 1
        elif kind == REFLECT and last:
            i = -i if i < 0 else 2 * last - i
        else:
            i = 0 if i < 0 else last
    return i


cdef struct Run:
    const real* read
    real* write
    Py_ssize_t read_step
    Py_ssize_t write_step
    Py_ssize_t rows


cdef inline void copy_beyond(const Run* run, const Borders* borders, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t x, x_source, y
    for x in range(start, stop):
        x_source = source_of(borders, 2, x)
        if borders.kinds[2] == FIXED:
            for y in range(run.rows):
                run.write[y * run.write_step + x] = borders.fixed_value
        else:
            for y in range(run.rows):
                run.write[y * run.write_step + x] = run.read[y * run.read_step + x_source]


cdef inline void copy_box(
    const real* source, Layout source_layout, real* target, Layout target_layout, Box box, Borders borders
) noexcept nogil:
    """Give `target` the box's values, with those beyond a boundary. Within one plane, only those are written."""
    cdef Box inside = clipped(box, &borders)
    cdef Py_ssize_t start = inside.start[2], stop = inside.stop[2], z, y, x, row
    cdef Run run = Run(NULL, NULL, source_layout.y_step, target_layout.y_step, 0)
    for z in range(box.start[0], box.stop[0]):
        y = box.start[1]
        while y < box.stop[1]:  # the rows inside are one run, and each row beyond is a run of its own
            run.rows = inside.stop[1] - y if y == inside.start[1] else 1
            run.write = target + row_at(&target_layout, z, y)
            run.read = source + row_at(&source_layout, source_of(&borders, 0, z), source_of(&borders, 1, y))
            if is_fixed(&borders, 0, z) or is_fixed(&borders, 1, y):
                for row in range(run.rows):
                    for x in range(box.start[2], box.stop[2]):
                        run.write[row * run.write_step + x] = borders.fixed_value
            else:
                for row in range(run.rows if run.read != run.write else 0):
                    memcpy(
                        run.write + row * run.write_step + start, run.read + row * run.read_step + start,
                        (stop - start) * sizeof(real),
                    )
                copy_beyond(&run, &borders, box.start[2], start)
                copy_beyond(&run, &borders, stop, box.stop[2])
            y += run.rows
