// Memory that a context owns. All of it is aligned to 64 bytes; a shortage fails the context and gives NULL.
#ifndef STET_MEMORY_H
#define STET_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#include <stet/linkage.h>

STET_BEGIN_DECLARATIONS

// In bytes.
#define STET_ALIGNMENT 64

// See stet/context.h.
typedef struct stet_context stet_context;

// Zeroed bytes that last until stet_free or stet_close.
void *stet_alloc(stet_context *cx, size_t bytes);
// Frees early what stet_alloc gave. NULL is allowed.
void stet_free(stet_context *cx, void *memory);
// Has `release` called with what stet_alloc gave, just before that is freed. It must not use the context.
void stet_on_free(void *memory, void (*release)(void *memory));

// A stack of allocations that end together. Start one as `(stet_arena){.context = cx}`.
typedef struct {
    stet_context *context;
    struct stet_arena_block *first, *current;
    size_t used; // bytes of the current block
} stet_arena;

// Bytes with arbitrary contents.
void *stet_arena_take(stet_arena *arena, size_t bytes);
// Zeroed bytes.
void *stet_arena_alloc(stet_arena *arena, size_t bytes);
// A copy of `bytes` bytes.
void *stet_arena_copy(stet_arena *arena, const void *source, size_t bytes);
// Formatted text.
char *stet_arena_print(stet_arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Ends what was taken since `mark`, an earlier copy of *arena. The memory is kept for reuse, so a loop that
// repeats its requests stops allocating.
void stet_arena_rewind(stet_arena *arena, stet_arena mark);
// Ends everything and frees the memory.
void stet_arena_free(stet_arena *arena);

// Bytes with arbitrary contents that last until the running op returns. Not for use inside a task.
void *stet_temporary(stet_context *cx, size_t bytes);

// A buffer that is in use from time `first` to time `last`, both included.
typedef struct {
    size_t bytes;
    int first, last;
    size_t offset; // the result
} stet_lifetime;

// Lays buffers out in one workspace so that those in use together do not overlap. Returns its size.
size_t stet_place_buffers(stet_context *cx, stet_lifetime *buffers, int count, size_t alignment);

// The lesser and the greater.
static inline int64_t stet_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t stet_max(int64_t a, int64_t b) { return a > b ? a : b; }
// How many groups of `size` hold `count` things.
static inline int64_t stet_groups_of(int64_t count, int64_t size) { return (count + size - 1) / size; }
static inline int64_t stet_round_up(int64_t count, int64_t size) {
    return stet_groups_of(count, size) * size;
}

STET_END_DECLARATIONS

#endif
