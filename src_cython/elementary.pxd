# The elementary functions that a law's units may have, each to within a few ulp.

from libc.math cimport INFINITY, NAN

from vector cimport (
    EXPONENT_BIAS, MANTISSA_BITS, REAL_BITS, real, vclamp, vec, vfma, vmax, vshift_into_exponent,
    vshift_out_of_exponent, vsplat, vsqrt, vwhere_le
)

# The codes of hpcgcnn.model.law.Function that are not in activation.pxd.
cdef enum:
    FOLD = 6
    ABS
    RECIPROCAL
    SQRT
    EXP
    LOG
    SIN
    COS


cdef inline vec rounder() noexcept nogil:
    """Adding this rounds to a whole number, and leaves that number, biased, in the low bits."""
    return vsplat(<real>(3LL << (MANTISSA_BITS - 1)) + EXPONENT_BIAS)


cdef inline vec nearest(vec x) noexcept nogil:
    return (x + rounder()) - rounder()


cdef inline vec times_power_of_two(vec x, vec n) noexcept nogil:
    """In two halves, so that the result may overflow or underflow."""
    cdef vec half = nearest(n * vsplat(0.5))
    return x * vshift_into_exponent(half + rounder()) * vshift_into_exponent(n - half + rounder())


cdef inline vec vexp(vec x) noexcept nogil:
    """2^n exp(r), with Taylor's series for |r| below ln(2) / 2."""
    cdef vec kept = vclamp(x, vsplat(1.1 * EXPONENT_BIAS))
    cdef vec n = nearest(kept * vsplat(1.4426950408889634))
    cdef vec r = vfma(n, vsplat(2.1219444005469057e-4), vfma(n, vsplat(-0.693359375), kept))
    cdef vec series = vsplat(1)
    cdef int k
    for k in range(13 if REAL_BITS == 64 else 7, 0, -1):
        series = vfma(series, r * vsplat(<real>1 / k), vsplat(1))
    return vwhere_le(x, x, times_power_of_two(series, n), x)


cdef inline vec vlog(vec x) noexcept nogil:
    """n ln(2) + 2 artanh((m - 1) / (m + 1)), where x = 2^n m with m between the roots of 1/2 and 2."""
    cdef vec whole = vsplat(<real>(1LL << MANTISSA_BITS)), one = vsplat(1)
    cdef vec n = vshift_out_of_exponent(x * vsplat(1.4142135623730951), whole) - whole - vsplat(EXPONENT_BIAS)
    cdef vec m = times_power_of_two(x, -n)
    cdef vec s = (m - one) / (m + one), series = vsplat(0)
    cdef int k
    for k in range(21 if REAL_BITS == 64 else 9, 0, -2):
        series = vfma(series, s * s, vsplat(<real>2 / k))
    series = vfma(n, vsplat(0.693359375), vfma(n, vsplat(-2.1219444005469057e-4), s * series))
    return vwhere_le(x, vsplat(0), vwhere_le(vsplat(0), x, vsplat(-INFINITY), vsplat(NAN)), series)


cdef inline vec vsine(vec x, real lead) noexcept nogil:
    """sin(x + lead pi) = (-1)^n sin(r), with Taylor's series for |r| up to pi / 2."""
    cdef vec n = nearest(vfma(x, vsplat(0.3183098861837907), vsplat(lead)))
    cdef vec turns = n - vsplat(lead), odd = n - vsplat(2) * nearest(n * vsplat(0.5))
    # Pi in parts, of which the first have so few digits that their multiples are exact.
    cdef vec r = vfma(turns, vsplat(-9.67502593994140625e-4), vfma(turns, vsplat(-3.140625), x))
    r = vfma(turns, vsplat(-1.2246467991473532e-16), vfma(turns, vsplat(-1.5099579897537296e-07), r))
    cdef vec series = vsplat(1)
    cdef int k
    for k in range(20 if REAL_BITS == 64 else 12, 0, -2):
        series = vfma(series, r * r * vsplat(<real>-1 / (k * (k + 1))), vsplat(1))
    return vfma(odd * odd, vsplat(-2), vsplat(1)) * r * series


cdef inline vec apply(vec x, int function) noexcept nogil:
    if function == FOLD:
        return vfma(vclamp(x, vsplat(1)), vsplat(2), -x)
    if function == ABS:
        return vmax(x, -x)
    if function == RECIPROCAL:
        return vsplat(1) / x
    if function == SQRT:
        return vsqrt(x)
    if function == EXP:
        return vexp(x)
    return vlog(x) if function == LOG else vsine(x, 0.5 if function == COS else 0)


cdef inline void elementary(vec* z, int vectors, int function) noexcept nogil:
    """In place. The loop works on a copy, so that the caller's tile can stay in registers."""
    cdef vec[8] copy
    cdef int v
    for v in range(vectors):
        copy[v] = z[v]
    for v in range(vectors):
        copy[v] = apply(copy[v], function)
    for v in range(vectors):
        z[v] = copy[v]
