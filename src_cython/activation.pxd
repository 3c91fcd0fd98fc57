from vector cimport (
    EXPONENT_BIAS, MANTISSA_BITS, REAL_BITS, real, vclamp, vec, vfma, vshift_into_exponent, vsplat
)

# The first four are the codes of hpcgcnn.model.network.Activation.
cdef enum:
    SATURATING
    TANH
    SQUARE
    CUBE
    IDENTITY
    WEIGHTED_CUBE  # a cube whose output weight is already in its weights


cdef inline vec vtanh(vec x) noexcept nogil:
    """tanh to within 4 ulp, with one division.

    Write x = n ln(2) / 2 + r. Then tanh(n ln(2) / 2) = (2^n - 1) / (2^n + 1), tanh(r) = odd / even by its
    continued fraction, and the addition formula joins the two.
    """
    # Adding this rounds to a whole number, and leaves that number, biased, in the low bits.
    cdef vec rounder = vsplat(<real>(3LL << (MANTISSA_BITS - 1)) + EXPONENT_BIAS)
    cdef vec one = vsplat(1)
    cdef vec shifted, r, r2, odd, even, power
    x = vclamp(x, vsplat(20))
    shifted = vfma(x, vsplat(2.8853900817779268), rounder)
    r = vfma(shifted - rounder, vsplat(-0.34657359027997264), x)
    r2 = r * r
    if REAL_BITS == 32:
        odd = r * (r2 + vsplat(15))
        even = vfma(r2, vsplat(6), vsplat(15))
    else:
        odd = r * vfma(vfma(r2, vsplat(21), vsplat(1260)), r2, vsplat(10395))
        even = vfma(vfma(r2 + vsplat(210), r2, vsplat(4725)), r2, vsplat(10395))
    power = vshift_into_exponent(shifted)
    return vfma(power - one, even, (power + one) * odd) / vfma(power + one, even, (power - one) * odd)


cdef inline void activate(vec* z, int units, int vectors, int activation) noexcept nogil:
    """Apply an activation, in place, to a tile held in registers. One long loop would not be unrolled."""
    cdef int u, i
    if activation == SATURATING:
        for u in range(units):
            for i in range(vectors):
                z[u * vectors + i] = vclamp(z[u * vectors + i], vsplat(1))
    elif activation == TANH:
        for u in range(units):
            for i in range(vectors):
                z[u * vectors + i] = vtanh(z[u * vectors + i])
    elif activation == SQUARE:
        for u in range(units):
            for i in range(vectors):
                z[u * vectors + i] = z[u * vectors + i] * z[u * vectors + i]
    elif activation == CUBE:
        for u in range(units):
            for i in range(vectors):
                z[u * vectors + i] = z[u * vectors + i] * z[u * vectors + i] * z[u * vectors + i]
