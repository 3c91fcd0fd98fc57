# Cython takes `vec` for a double, so its arithmetic passes through to the C compiler's vector type.
# Mix it with scalars only through vsplat.

cdef extern from "vector.h" nogil:
    ctypedef double real
    ctypedef double vec

    enum:
        LANES
        REGISTERS
        REAL_BITS
        MANTISSA_BITS
        EXPONENT_BIAS

    vec vload(const real* source)
    void vstore(real* target, vec a)
    void vprefetch(const real* soon)  # into the second-level cache; any address is safe
    vec vsplat(real a)
    real vlane(vec a, int lane)
    vec vfma(vec a, vec b, vec c)  # a * b + c
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vsqrt(vec a)
    vec vclamp(vec a, vec limit)  # into [-limit, limit]; what becomes of NaN depends on the variant
    vec vwhere_le(vec a, vec b, vec yes, vec no)  # yes where a <= b; no elsewhere, and for NaN
    vec vshift_into_exponent(vec a)  # the number whose exponent field is the low bits of a's mantissa
    vec vshift_out_of_exponent(vec a, vec onto)  # `onto`, with a's exponent field in the low bits of its mantissa
