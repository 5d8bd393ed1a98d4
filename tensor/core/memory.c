#include <stet/context.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/allocation.h"

// Under AddressSanitizer, the bytes of an arena that nobody holds are off limits.
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define FORBID(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define ALLOW(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
#define FORBID(memory, bytes) ((void)(memory), (void)(bytes))
#define ALLOW(memory, bytes) ((void)(memory), (void)(bytes))
#endif

#define LARGEST_ALLOCATION ((size_t)1 << (sizeof(size_t) > 4 ? 40 : 30))
enum { SMALLEST_BLOCK = 1 << 16, LARGE_PAGE = 1 << 21 };

// Stands just before the bytes that stet_alloc returns.
struct stet_allocation {
    struct stet_allocation *next, *previous;
    void *start;
    size_t bytes;
    void (*release)(void *memory);
};

struct stet_arena_block {
    struct stet_arena_block *next;
    size_t capacity;
    _Alignas(STET_ALIGNMENT) char bytes[];
};

// A training step sweeps many megabytes, and with small pages it waits on address translation. So a block
// starts on a large page if it fills three quarters of one, and gets each that it fills so far.
#ifdef MADV_HUGEPAGE
static size_t bytes_in_large_pages(size_t bytes) {
    return (bytes + LARGE_PAGE / 4) / LARGE_PAGE * LARGE_PAGE;
}
static void ask_for_large_pages(void *start, size_t bytes) { (void)madvise(start, bytes, MADV_HUGEPAGE); }
#else
static size_t bytes_in_large_pages(size_t bytes) { return (void)bytes, 0; }
static void ask_for_large_pages(void *start, size_t bytes) { (void)start, (void)bytes; }
#endif

void *stet_alloc(stet_context *cx, size_t bytes) {
    if (stet_failed(cx)) return NULL;
    // calloc leaves large blocks untouched until they are used, which aligned_alloc and memset would not.
    size_t header = sizeof(struct stet_allocation), large = bytes_in_large_pages(bytes);
    size_t alignment = large ? LARGE_PAGE : STET_ALIGNMENT, room = large > bytes ? large : bytes;
    char *start = bytes <= LARGEST_ALLOCATION ? calloc(1, header + alignment + room) : NULL;
    if (!start) {
        stet_fail(cx, "out of memory: %zu bytes were needed", bytes);
        return NULL;
    }
    size_t gap = -(uintptr_t)(start + header) % alignment;
    if (large) ask_for_large_pages(start + gap + header, large);
    struct stet_allocation *allocation = (struct stet_allocation *)(start + gap);
    *allocation = (struct stet_allocation){.next = cx->allocations, .start = start, .bytes = bytes};
    if (cx->allocations) cx->allocations->previous = allocation;
    cx->allocations = allocation;
    cx->allocation_count++;
    cx->held_bytes += bytes;
    if (cx->held_bytes > cx->peak_bytes) cx->peak_bytes = cx->held_bytes;
    FORBID((char *)(allocation + 1) + bytes, alignment - gap + room - bytes);
    return allocation + 1;
}

void stet_on_free(void *memory, void (*release)(void *memory)) {
    if (memory) ((struct stet_allocation *)memory - 1)->release = release;
}

static void give_back(struct stet_allocation *allocation) {
    if (allocation->release) allocation->release(allocation + 1);
    free(allocation->start);
}

void stet_free(stet_context *cx, void *memory) {
    if (!memory) return;
    struct stet_allocation *allocation = (struct stet_allocation *)memory - 1;
    if (allocation->next) allocation->next->previous = allocation->previous;
    *(allocation->previous ? &allocation->previous->next : &cx->allocations) = allocation->next;
    cx->held_bytes -= allocation->bytes;
    give_back(allocation);
}

void stet_free_all(stet_context *cx) {
    for (struct stet_allocation *allocation = cx->allocations, *next; allocation; allocation = next) {
        next = allocation->next;
        give_back(allocation);
    }
    cx->allocations = NULL;
}

// Moves on to the next block, replacing it if it is too small.
static bool advance(stet_arena *arena, size_t bytes) {
    struct stet_arena_block **link = arena->current ? &arena->current->next : &arena->first;
    if (!*link || (*link)->capacity < bytes) {
        size_t capacity = bytes > SMALLEST_BLOCK ? bytes : SMALLEST_BLOCK;
        struct stet_arena_block *block = stet_alloc(arena->context, sizeof *block + capacity);
        if (!block) return false;
        block->next = *link ? (*link)->next : NULL;
        block->capacity = capacity;
        FORBID(block->bytes, capacity);
        stet_free(arena->context, *link);
        *link = block;
    }
    arena->current = *link;
    arena->used = 0;
    return true;
}

void *stet_arena_take(stet_arena *arena, size_t bytes) {
    if (stet_failed(arena->context)) return NULL;
    if (bytes > LARGEST_ALLOCATION) return stet_alloc(arena->context, bytes); // which reports it
    size_t rounded = (size_t)stet_round_up((int64_t)bytes, STET_ALIGNMENT);
    bool fits = arena->current && arena->used + rounded <= arena->current->capacity;
    if (!fits && !advance(arena, rounded)) return NULL;
    char *memory = arena->current->bytes + arena->used;
    arena->used += rounded;
    ALLOW(memory, bytes);
    return memory;
}

void *stet_arena_alloc(stet_arena *arena, size_t bytes) {
    void *memory = stet_arena_take(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *stet_arena_copy(stet_arena *arena, const void *source, size_t bytes) {
    void *memory = stet_arena_take(arena, bytes);
    return memory && bytes ? memcpy(memory, source, bytes) : memory;
}

char *stet_arena_print(stet_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = stet_arena_take(arena, bytes);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void stet_arena_rewind(stet_arena *arena, stet_arena mark) {
    size_t kept = mark.used;
    for (struct stet_arena_block *block = mark.current ? mark.current : arena->first; block && arena->current;
         block = block->next, kept = 0) {
        FORBID(block->bytes + kept, (block == arena->current ? arena->used : block->capacity) - kept);
        if (block == arena->current) break;
    }
    arena->current = mark.current;
    arena->used = mark.used;
}

void stet_arena_free(stet_arena *arena) {
    stet_arena ended = *arena; // the arena may lie in one of its own blocks
    *arena = (stet_arena){.context = ended.context};
    for (struct stet_arena_block *block = ended.first, *next; block; block = next) {
        next = block->next;
        stet_free(ended.context, block);
    }
}

void *stet_temporary(stet_context *cx, size_t bytes) {
    return cx ? stet_arena_take(&cx->temporary, bytes) : NULL;
}
