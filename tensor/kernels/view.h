// A view picks elements of a source, and says where each goes in a destination:
//     destination[sum of i * pitch] = source[start + sum of index(i) * stride], with one i for each axis.
// Transposing, slicing, gathering, padding, concatenating and nearest resampling are all views.
#ifndef STET_KERNELS_VIEW_H
#define STET_KERNELS_VIEW_H

#include <stet/parallel.h>
#include <stet/shape.h>

#include "kernels/dispatch.h"

typedef struct {
    int64_t count, stride, pitch;
    const int32_t *indices; // NULL: index(i) = i. At an index of -1 the destination is left alone.
} stet_view_axis;

typedef struct {
    int rank;
    stet_view_axis axes[STET_MAX_RANK + 1];
    int64_t start;
    int64_t run;        // each pick takes this many consecutive elements
    stet_span straight; // once simplified: picks on the last axis that follow each other, as inside padding
} stet_view;

// Every element of a dense array, each to its own place.
stet_view stet_view_of(stet_shape shape);
// Sets the pitches so that the destination is dense.
void stet_view_pack(stet_view *view);
// `rows` runs of `run` elements of a dense source, put `pitch` apart.
stet_view stet_view_of_rows(int64_t rows, int64_t run, int64_t pitch);
// The same view with the longest runs and the fewest axes (but at least two), as the kernels want it.
stet_view stet_view_simplified(const stet_view *view);

typedef struct {
    void (*copy_codes)(const stet_view *view, const uint8_t *source, uint8_t *destination);
    void (*copy_floats)(const stet_view *view, stet_isa isa, const float *source, float *destination);
    // The other way, for gradients: source += destination.
    void (*add_back)(const stet_view *view, stet_isa isa, float *source, const float *destination);
} stet_view_kernels;

STET_DECLARE_KERNELS(stet_view_kernels)

#endif
