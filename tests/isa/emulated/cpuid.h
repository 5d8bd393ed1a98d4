// Stands in for <cpuid.h> in core/cpu.c: the CPU claims every feature.
#ifndef STET_TESTS_EMULATED_CPUID_H
#define STET_TESTS_EMULATED_CPUID_H

#define __builtin_cpu_supports(feature) 1
#define __get_cpuid_count(leaf, subleaf, eax, ebx, ecx, edx) (*(eax) = *(ebx) = *(ecx) = *(edx) = ~0U)

#endif
