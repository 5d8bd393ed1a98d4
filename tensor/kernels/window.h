// Where the windows of a pool lie on an image [rows, columns, channels]. Freestanding C99.
#ifndef STET_KERNELS_WINDOW_H
#define STET_KERNELS_WINDOW_H

#include <stdbool.h>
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

// Consecutive windows of one size, evenly spaced, which a kernel can work on side by side.
typedef struct {
    stet_window first;
    int64_t count, step; // their results are `channels` apart
    int64_t image;       // these three say where the next strip starts
    int32_t row, column;
} stet_strip;

// for (stet_strip strip = {0}; stet_next_strip(all, images, &strip);) visits every window in order.
static inline bool stet_next_strip(const stet_windows *all, int64_t images, stet_strip *strip) {
    if (strip->image == images) return false;
    stet_window_axis across = all->columns;
    stet_extent rows = stet_window_extent(all->rows, strip->row),
                columns = stet_window_extent(across, strip->column);
    strip->first = (stet_window){
        ((strip->image * all->rows.size + rows.first) * across.size + columns.first) * all->channels,
        strip->first.output + strip->count * all->channels, rows.length, columns.length};
    if (all->rows.count == 1 && across.count == 1) { // one window to an image: the strip crosses images
        strip->count = strip->image = images;
        strip->step = stet_windows_input_size(all);
        return true;
    }
    strip->count = columns.length == across.kernel
                       ? (across.size - across.kernel - columns.first) / across.stride + 1
                       : 1;
    if (strip->count > across.count - strip->column) strip->count = across.count - strip->column;
    strip->step = (int64_t)across.stride * all->channels;
    strip->column += (int32_t)strip->count;
    if (strip->column < across.count) return true;
    strip->column = 0;
    strip->row = strip->row + 1 < all->rows.count ? strip->row + 1 : 0;
    strip->image += strip->row == 0;
    return true;
}

static inline stet_window stet_strip_window(const stet_windows *all, const stet_strip *strip, int64_t i) {
    stet_window window = strip->first;
    window.input += i * strip->step;
    window.output += i * all->channels;
    return window;
}

// Runs the statement that follows for each real pixel of a window, in reading order, with `at` as its index.
#define STET_FOR_EACH_PIXEL(at, window, all)                                                                 \
    for (int64_t row_ = 0; row_ < (window).height; row_++)                                                   \
        for (int64_t at = (window).input + row_ * stet_windows_row_size(all), left_ = (window).width; left_; \
             left_--, (at) += (all)->channels)

#endif
