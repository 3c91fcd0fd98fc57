from vector cimport real


# A rule and the cells that it is applied to. Input k of cell i is inputs[k][read_at + i], and its
# output c is outputs[c][write_at + i]. A row is a whole number of vectors long.
cdef struct Row:
    const int* codes
    const real* numbers
    const real** inputs
    real** outputs
    Py_ssize_t n_inputs
    Py_ssize_t n_outputs
    Py_ssize_t read_at
    Py_ssize_t write_at
