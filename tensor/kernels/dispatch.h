// A family of kernels is a struct of functions, defined once for each instruction set. The file's name tells
// the build how to compile it:
//
//   *_loops.c       plain C, for every instruction set: it is the reference, and the compiler vectorises it
//   *_reference.c   plain C, for the scalar set alone, beside...
//   *_vector.c      ...the same family written over vector/vector.h, for each vector set
#ifndef STET_KERNELS_DISPATCH_H
#define STET_KERNELS_DISPATCH_H

#include <stet/context.h>

#include "core/cpu.h"

// The build defines STET_HAS_AVX2 and so on for the sets that it compiles.
#ifdef STET_HAS_AVX2
#define STET_IF_AVX2(...) __VA_ARGS__
#else
#define STET_IF_AVX2(...)
#endif
#ifdef STET_HAS_AVXVNNI
#define STET_IF_AVXVNNI(...) __VA_ARGS__
#else
#define STET_IF_AVXVNNI(...)
#endif
#ifdef STET_HAS_AVX512
#define STET_IF_AVX512(...) __VA_ARGS__
#else
#define STET_IF_AVX512(...)
#endif
#ifdef STET_HAS_NEON
#define STET_IF_NEON(...) __VA_ARGS__
#else
#define STET_IF_NEON(...)
#endif

// In the family's header: declares its tables, and `family_for(isa)`, which picks one.
#define STET_DECLARE_KERNELS(family)                                                                      \
    extern const family family##_scalar, family##_avx2, family##_avxvnni, family##_avx512, family##_neon, \
        family##_neondot;                                                                                 \
    static inline const family *family##_for(stet_isa isa) {                                              \
        STET_IF_AVX2(if (isa == STET_ISA_AVX2) return &family##_avx2;)                                    \
        STET_IF_AVXVNNI(if (isa == STET_ISA_AVXVNNI) return &family##_avxvnni;)                           \
        STET_IF_AVX512(if (isa == STET_ISA_AVX512) return &family##_avx512;)                              \
        STET_IF_NEON(if (isa == STET_ISA_NEON) return stet_cpu_has_neon_dot() ? &family##_neondot         \
                                                                              : &family##_neon;)          \
        (void)isa;                                                                                        \
        return &family##_scalar;                                                                          \
    }

#ifndef STET_ISA_SUFFIX
#define STET_ISA_SUFFIX _scalar
#endif
#define STET_JOIN_EXPANDED(a, b) a##b
#define STET_JOIN(a, b) STET_JOIN_EXPANDED(a, b)

// In the family's source: `STET_DEFINE_KERNELS(family) = {...};`
#define STET_DEFINE_KERNELS(family) const family STET_JOIN(family, STET_ISA_SUFFIX)

// For a body that its callers specialise by passing constants. With the sanitizers' checks in every copy, the
// kernels would take minutes to compile.
#ifdef STET_SANITIZE
#define STET_INLINE static inline
#else
#define STET_INLINE static inline __attribute__((always_inline))
#endif

#endif
