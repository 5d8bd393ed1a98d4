#include "core/cpu.h"

#if defined __x86_64__
#include <cpuid.h>

// Older compilers have no name for this feature: it is leaf 7, subleaf 1, EAX bit 4.
static bool has_avx_vnni(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & (1U << 4));
}

bool stet_cpu_runs(stet_isa isa) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return false;
    if (isa == STET_ISA_AVX512)
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return isa == STET_ISA_AVX2 || (isa == STET_ISA_AVXVNNI && has_avx_vnni());
}

bool stet_cpu_has_bf16_dot(void) { return __builtin_cpu_supports("avx512bf16"); }
bool stet_cpu_has_neon_dot(void) { return false; }

#elif defined __aarch64__

bool stet_cpu_runs(stet_isa isa) { return isa == STET_ISA_NEON; }
bool stet_cpu_has_bf16_dot(void) { return false; }

#if defined __ARM_FEATURE_DOTPROD // the compiler's baseline has it, as on Apple's computers
bool stet_cpu_has_neon_dot(void) { return true; }
#elif defined __linux__
#include <sys/auxv.h>
bool stet_cpu_has_neon_dot(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#else
bool stet_cpu_has_neon_dot(void) { return false; }
#endif

#else

bool stet_cpu_runs(stet_isa isa) {
    (void)isa;
    return false;
}

bool stet_cpu_has_bf16_dot(void) { return false; }
bool stet_cpu_has_neon_dot(void) { return false; }

#endif
