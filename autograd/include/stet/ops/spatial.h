// Pooling, reducing and resampling.
#ifndef STET_OPS_SPATIAL_H
#define STET_OPS_SPATIAL_H

#include <stet/ops/weighted.h>

STET_BEGIN_DECLARATIONS

// In each pair the height comes first, and a width of 0 repeats it.
typedef struct {
    int kernel[2];
    int stride[2];        // default: the kernel
    stet_padding padding; // each side less than the kernel
    bool count_padding;   // an average divides by the whole window, not only by its real pixels
} stet_pool;

// x [batch, height, width, channels]. A maximum never picks padding; its gradient goes to the first of
// equals.
stet_tensor *stet_max_pool(stet_tensor *x, stet_pool options);
stet_tensor *stet_average_pool(stet_tensor *x, stet_pool options);
// Windows chosen to give an output of this size.
stet_tensor *stet_adaptive_max_pool(stet_tensor *x, int height, int width);
stet_tensor *stet_adaptive_average_pool(stet_tensor *x, int height, int width);
// [batch, ..., channels] -> [batch, channels]
stet_tensor *stet_global_max_pool(stet_tensor *x);
stet_tensor *stet_global_average_pool(stet_tensor *x);

// The mean over the axes from `first` to `last`, which are removed.
stet_tensor *stet_mean(stet_tensor *x, int first, int last);
// The index of the first maximum along an axis, which is removed.
stet_tensor *stet_argmax(stet_tensor *x, int axis);

// How an element between two others is found.
typedef enum { STET_NEAREST, STET_LINEAR } stet_resampling;

// The size of a resampled tensor, and how its elements are found.
typedef struct {
    int size[3];            // of the output's 1, 2 or 3 spatial axes
    stet_resampling method; // linear over two axes is bilinear, and over three trilinear
    bool align_corners;     // the first and last pixels' centres coincide, not the images' edges
} stet_resize;

// x [batch, spatial axes..., channels]
stet_tensor *stet_interpolate(stet_tensor *x, stet_resize options);

STET_END_DECLARATIONS

#endif
