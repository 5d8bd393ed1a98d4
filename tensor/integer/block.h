// Plain C that keeps a short run of channels in vector registers. Freestanding C99.
#ifndef STET_INTEGER_BLOCK_H
#define STET_INTEGER_BLOCK_H

enum { STET_WIDEST_BLOCK = 64 };

// Cuts [0, count) into blocks, and runs the statement on each with its first index and a constant `width`.
// The last block may overlap the one before it, so the statement must give the same result when repeated.
#define STET_FOR_EACH_BLOCK(first, width, count, ...)            \
    do {                                                         \
        if ((count) >= 64)                                       \
            STET_BLOCKS_OF(64, first, width, count, __VA_ARGS__) \
        else if ((count) >= 32)                                  \
            STET_BLOCKS_OF(32, first, width, count, __VA_ARGS__) \
        else if ((count) >= 16)                                  \
            STET_BLOCKS_OF(16, first, width, count, __VA_ARGS__) \
        else if ((count) >= 8)                                   \
            STET_BLOCKS_OF(8, first, width, count, __VA_ARGS__)  \
        else                                                     \
            STET_BLOCKS_OF(1, first, width, count, __VA_ARGS__)  \
    } while (0)

#define STET_BLOCKS_OF(size, first, width, count, ...)                              \
    for (int64_t next_ = 0; next_ < (count); next_ += (size)) {                     \
        const int width = (size);                                                   \
        const int64_t first = next_ + (size) <= (count) ? next_ : (count) - (size); \
        __VA_ARGS__;                                                                \
    }

// A loop over a block. It must reach the vectoriser as a loop: unrolled first, it would stay scalar.
#define STET_FOR_EACH_LANE(lane, width) \
    _Pragma("GCC unroll 1") for (int64_t lane = 0; (lane) < (width); (lane)++)

#endif
