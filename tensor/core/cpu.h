// What the CPU and the operating system can run.
#ifndef STET_CORE_CPU_H
#define STET_CORE_CPU_H

#include <stet/context.h>

// Whether a vector kernel set runs here.
bool stet_cpu_runs(stet_isa isa);
// Some CPUs with AVX-512 lack the bfloat16 dot product.
bool stet_cpu_has_bf16_dot(void);
// Some CPUs with NEON, such as the Raspberry Pi 3's and 4's, lack the dot product of bytes.
bool stet_cpu_has_neon_dot(void);

#endif
