// Where the windows of a pool lie on an image [rows, columns, channels]. Freestanding C99.
#ifndef STET_KERNELS_WINDOW_H
#define STET_KERNELS_WINDOW_H

#include <stdint.h>

typedef struct {
    int32_t size, count;             // pixels in, and windows out
    int32_t kernel, stride, padding; // a kernel of 0 means adaptive windows; the padding is that before
} stet_window_axis;

typedef struct {
    stet_window_axis rows, columns;
    int32_t channels;
} stet_windows;

// The real pixels of a window along one axis.
typedef struct {
    int32_t first, length;
} stet_extent;

// Adaptive window i is [floor(i * size / count), ceil((i + 1) * size / count)).
static inline stet_extent stet_window_extent(stet_window_axis axis, int64_t i) {
    int64_t first = axis.kernel ? i * axis.stride - axis.padding : i * axis.size / axis.count;
    int64_t end = axis.kernel ? first + axis.kernel : ((i + 1) * axis.size + axis.count - 1) / axis.count;
    if (first < 0) first = 0;
    if (end > axis.size) end = axis.size;
    return (stet_extent){(int32_t)first, (int32_t)(end - first)};
}

// One window, in elements from the start of the first image.
typedef struct {
    int64_t input, output; // its first real pixel, and its result
    int32_t height, width; // of its real pixels
} stet_window;

static inline int64_t stet_windows_row_size(const stet_windows *all) {
    return (int64_t)all->columns.size * all->channels;
}
static inline int64_t stet_windows_input_size(const stet_windows *all) {
    return all->rows.size * stet_windows_row_size(all);
}
static inline int64_t stet_windows_output_size(const stet_windows *all) {
    return (int64_t)all->rows.count * all->columns.count * all->channels;
}

// Runs the body for each window of each image, in the order of their results.
#define STET_FOR_EACH_WINDOW(window, all, images, ...)                                           \
    for (int64_t image_ = 0, output_ = 0; image_ < (images); image_++)                           \
        for (int32_t y_ = 0; y_ < (all)->rows.count; y_++) {                                     \
            stet_extent rows_ = stet_window_extent((all)->rows, y_);                             \
            int64_t line_ = (image_ * (all)->rows.size + rows_.first) * (all)->columns.size;     \
            for (int32_t x_ = 0; x_ < (all)->columns.count; x_++, output_ += (all)->channels) {  \
                stet_extent columns_ = stet_window_extent((all)->columns, x_);                   \
                const stet_window window = {(line_ + columns_.first) * (all)->channels, output_, \
                                            rows_.length, columns_.length};                      \
                __VA_ARGS__                                                                      \
            }                                                                                    \
        }

// Runs the statement that follows for each real pixel of a window, in reading order, with `at` as its index.
#define STET_FOR_EACH_PIXEL(at, window, all)                                                                 \
    for (int64_t row_ = 0; row_ < (window).height; row_++)                                                   \
        for (int64_t at = (window).input + row_ * stet_windows_row_size(all), left_ = (window).width; left_; \
             left_--, (at) += (all)->channels)

#endif
