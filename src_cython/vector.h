/* Vector primitives. The compiler's flags choose the width, and REAL_BITS the precision. */
#ifndef HPCGCNN_VECTOR_H
#define HPCGCNN_VECTOR_H
#include <stdint.h>

#if REAL_BITS == 32
typedef float real;
typedef uint32_t word;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define X86(name) name##_ps
#define ARM(name) name##_f32
#else
typedef double real;
typedef uint64_t word;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define X86(name) name##_pd
#define ARM(name) name##_f64
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif
#define LANES (VECTOR_BYTES * 8 / REAL_BITS)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
typedef word vec_bits __attribute__((vector_size(VECTOR_BYTES)));
#define PRIMITIVE static inline __attribute__((always_inline))

PRIMITIVE vec vload(const real *from) { return *(const unaligned_vec *)from; }
PRIMITIVE void vstore(real *to, vec a) { *(unaligned_vec *)to = a; }
PRIMITIVE void vprefetch(const real *soon) { __builtin_prefetch(soon, 0, 2); }
PRIMITIVE vec vsplat(real a) { return a - (vec){0}; }
PRIMITIVE real vlane(vec a, int lane) { return a[lane]; }
PRIMITIVE vec vshift_into_exponent(vec a) { return (vec)((vec_bits)a << MANTISSA_BITS); }
PRIMITIVE vec vshift_out_of_exponent(vec a, vec onto) { return (vec)((vec_bits)a >> MANTISSA_BITS | (vec_bits)onto); }
PRIMITIVE vec vwhere_le(vec a, vec b, vec yes, vec no) {
    vec_bits chosen = (vec_bits)(a <= b);
    return (vec)(((vec_bits)yes & chosen) | ((vec_bits)no & ~chosen));
}

#if defined(__AVX512F__)
#include <immintrin.h>
#define vfma X86(_mm512_fmadd)
#define vmin X86(_mm512_min)
#define vmax X86(_mm512_max)
#define vsqrt X86(_mm512_sqrt)
#elif defined(__AVX2__)
#include <immintrin.h>
#define vfma X86(_mm256_fmadd)
#define vmin X86(_mm256_min)
#define vmax X86(_mm256_max)
#define vsqrt X86(_mm256_sqrt)
#elif defined(__SSE2__)
#include <emmintrin.h>
#define vfma(a, b, c) ((a) * (b) + (c))
#define vmin X86(_mm_min)
#define vmax X86(_mm_max)
#define vsqrt X86(_mm_sqrt)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define vfma(a, b, c) ARM(vfmaq)(c, a, b)
#define vmin ARM(vminq)
#define vmax ARM(vmaxq)
#define vsqrt ARM(vsqrtq)
#else
#define vfma(a, b, c) ((a) * (b) + (c))
#define vmin(a, b) vwhere_le(a, b, a, b)
#define vmax(a, b) vwhere_le(b, a, a, b)
PRIMITIVE vec vsqrt(vec a) {
    for (int lane = 0; lane < LANES; lane++) a[lane] = __builtin_sqrt(a[lane]);
    return a;
}
#endif

#if defined(__AVX512F__)
PRIMITIVE vec vclamp(vec a, vec limit) { return X86(_mm512_range)(a, limit, 2); }
#else
PRIMITIVE vec vclamp(vec a, vec limit) { return vmin(limit, vmax(-limit, a)); }
#endif

#endif
