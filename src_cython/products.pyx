"""Products of three factors at many samples: the columns of a polynomial library, and their derivatives.

`values` is (factor, sample), and `factors` has the three rows of it that each product multiplies. A run of samples
stays in cache while all the products pass over it.
"""

cdef enum:
    RUN = 256


def add_columns(
    const double[:, ::1] values,
    const Py_ssize_t[:, ::1] factors,
    const double[::1] signs,
    const Py_ssize_t[::1] owners,
    double[:, ::1] columns,
):
    """Add each product, times its sign, to the row of `columns` that owns it."""
    cdef Py_ssize_t run, start, count, p, i
    cdef const double* a
    cdef const double* b
    cdef const double* c
    cdef double* column
    cdef double sign
    for run in range((values.shape[1] + RUN - 1) // RUN):
        start = run * RUN
        count = min(<Py_ssize_t>RUN, values.shape[1] - start)
        for p in range(factors.shape[0]):
            a, b, c = &values[factors[p, 0], start], &values[factors[p, 1], start], &values[factors[p, 2], start]
            column, sign = &columns[owners[p], start], signs[p]
            for i in range(count):
                column[i] += sign * a[i] * b[i] * c[i]


def add_slopes(
    const double[:, ::1] values, const Py_ssize_t[:, ::1] factors, const double[::1] weights, double[:, ::1] slopes
):
    """Add the derivative of the weighted sum of the products, by each factor, to that factor's row of `slopes`."""
    cdef Py_ssize_t run, start, count, p, k, i
    cdef const double* a
    cdef const double* b
    cdef double* slope
    cdef double weight
    for run in range((values.shape[1] + RUN - 1) // RUN):
        start = run * RUN
        count = min(<Py_ssize_t>RUN, values.shape[1] - start)
        for p in range(factors.shape[0]):
            weight = weights[p]
            for k in range(3 if weight else 0):
                a, b = &values[factors[p, (k + 1) % 3], start], &values[factors[p, (k + 2) % 3], start]
                slope = &slopes[factors[p, k], start]
                for i in range(count):
                    slope[i] += weight * a[i] * b[i]
