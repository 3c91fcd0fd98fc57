# Boxes of cells in a plane of memory, and what lies beyond a boundary. Coordinates are the whole lattice's (z, y, x).

from libc.string cimport memcpy

from vector cimport real

# The first four are the boundaries in the order of hpcgcnn.lattice.boundary.KINDS. Along an OPEN axis the plane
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


cdef inline void copy_box(
    const real* source, Layout source_layout, real* target, Layout target_layout, Box box, Borders borders
) noexcept nogil:
    """Give `target` the box's values, with those beyond a boundary. Within one plane, only those are written."""
    cdef bint is_open = borders.kinds[2] == OPEN
    cdef Py_ssize_t start = box.start[2] if is_open else max(box.start[2], 0)
    cdef Py_ssize_t stop = box.stop[2] if is_open else min(box.stop[2], borders.shape[2])
    cdef Py_ssize_t z, y, x, x_source
    cdef const real* read
    cdef real* write
    for z in range(box.start[0], box.stop[0]):
        for y in range(box.start[1], box.stop[1]):
            write = target + row_at(&target_layout, z, y)
            if is_fixed(&borders, 0, z) or is_fixed(&borders, 1, y):
                for x in range(box.start[2], box.stop[2]):
                    write[x] = borders.fixed_value
                continue
            read = source + row_at(&source_layout, source_of(&borders, 0, z), source_of(&borders, 1, y))
            if read != write:
                memcpy(write + start, read + start, (stop - start) * sizeof(real))
            for x in range(box.start[2], start):
                x_source = source_of(&borders, 2, x)
                write[x] = borders.fixed_value if borders.kinds[2] == FIXED else read[x_source]
            for x in range(stop, box.stop[2]):
                x_source = source_of(&borders, 2, x)
                write[x] = borders.fixed_value if borders.kinds[2] == FIXED else read[x_source]
