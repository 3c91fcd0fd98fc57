/* Which vector extensions this CPU and its operating system run. */
#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) 0
#endif
#define RUNS_AVX2 (HAS("avx2") && HAS("fma"))
#define RUNS_AVX512 (HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512bw"))
