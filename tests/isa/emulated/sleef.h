// Stands in for <sleef.h>: each AVX-512 function is two calls of its AVX2 twin.
#ifndef STET_TESTS_EMULATED_SLEEF_H
#define STET_TESTS_EMULATED_SLEEF_H

#include <immintrin.h>

#pragma push_macro("__AVX512F__")
#undef __AVX512F__
#include_next <sleef.h>
#pragma pop_macro("__AVX512F__")

#define SLEEF_BY_HALVES(function, x) BY_HALVES(__m512, __m256, __m256, x, function)
#define Sleef_expf16_u10avx512f(x) SLEEF_BY_HALVES(Sleef_expf8_u10avx2, x)
#define Sleef_logf16_u35avx512f(x) SLEEF_BY_HALVES(Sleef_logf8_u35avx2, x)
#define Sleef_tanhf16_u35avx512f(x) SLEEF_BY_HALVES(Sleef_tanhf8_u35avx2, x)

#endif
