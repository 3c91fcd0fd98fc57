from vector cimport real


# A rule, and the rows of cells that it is applied to. For cell i of row j, with at = j * step + i, input k is
# inputs[k][read_at + at] and output c is outputs[c][write_at + at]. A row is a whole number of vectors long.
cdef struct Rows:
    const int* codes
    const real* numbers
    const real** inputs  # with one more pointer after the last, which is fetched but not followed
    real** outputs
    Py_ssize_t n_inputs
    Py_ssize_t n_outputs
    Py_ssize_t read_at
    Py_ssize_t write_at
    Py_ssize_t cells
    Py_ssize_t count
    Py_ssize_t step
    real* slots  # room for the map rule's shared factors
    Py_ssize_t n_slots
