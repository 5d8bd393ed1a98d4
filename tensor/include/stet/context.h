// The context: it owns memory, holds the first error, and fixes threads, kernels and random numbers.
#ifndef STET_CONTEXT_H
#define STET_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <stet/memory.h>
#include <stet/random.h>

STET_BEGIN_DECLARATIONS

// The most threads of a context.
#define STET_MAX_THREADS 1024

// A set of kernels. STET_ISA_BEST means the environment's STET_ISA, or else the best that the CPU has.
typedef enum {
    STET_ISA_BEST,
    STET_ISA_SCALAR,
    STET_ISA_AVX2,
    STET_ISA_AVXVNNI,
    STET_ISA_AVX512,
    STET_ISA_NEON,
    STET_ISA_COUNT
} stet_isa;

// What a context opens with.
typedef struct {
    uint64_t seed;
    int threads; // 0: OpenMP's default. The count never changes a result.
    stet_isa isa;
} stet_options;

// One thread at a time may use a context. Read its fields freely; change them through functions.
struct stet_context {
    int threads;
    stet_isa isa;
    stet_random random;
    char error[512];
    struct stet_allocation *allocations;
    int64_t allocation_count;      // how often memory has been asked of the system
    size_t held_bytes, peak_bytes; // how much of it the context holds now, and the most that it has held
    stet_arena temporary;          // lasts for one op; see stet_temporary
    struct stet_team *team;        // made by the first job; see stet_parallel
    struct stet_tape *tape;        // made by the first op
};

// Returns NULL only when memory is short. Bad options give a context that has already failed.
stet_context *stet_open(stet_options options);
// Frees the context and everything made from it.
void stet_close(stet_context *cx);

// The first error sticks: from then on calls do nothing, and return NULL or false.
bool stet_failed(const stet_context *cx);
// The first error's message, or "".
const char *stet_error(const stet_context *cx);
// Forgets the error, so that the context works again.
void stet_clear_error(stet_context *cx);
// Records an error unless there is one already. Returns false. Safe to call from any task.
bool stet_fail(stet_context *cx, const char *format, ...) __attribute__((format(printf, 2, 3)));

// "scalar", "avx2", "avxvnni", "avx512" or "neon".
const char *stet_isa_name(stet_isa isa);
// Whether this CPU and this build can run the kernel set.
bool stet_isa_available(stet_isa isa);

STET_END_DECLARATIONS

#endif
